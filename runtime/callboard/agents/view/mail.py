"""One piece of mail, whole."""

from attrs import frozen

from callboard.agents.mail.events import RUNTIME
from callboard.agents.mail.state import Mail
from callboard.agents.view.nodes import session_address
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.page.nodes import Node


@frozen
class Correspondent:
    name: str
    address: str | None = None
    """A person has none, and neither has Callboard."""


@frozen
class MailView:
    node: Node
    sender: Correspondent
    to: Correspondent
    text: str
    images: int


@operation("page.mail")
def view_mail(core: Core, *, id: Name) -> MailView:
    """A piece of mail, with all of its text."""
    mail = core.entities.get(Mail, id)
    sent, node = mail.sent, Node(mail.id, f"Mail to {mail.sent.to}", mail.status, at=mail.sent_at)
    sender, to = _correspondent(core, sent.sender), _correspondent(core, sent.to)
    return MailView(node, sender, to, sent.text, len(sent.images))


def _correspondent(core: Core, name: str | None) -> Correspondent:
    if name is None:
        return Correspondent("A person")
    if name == RUNTIME:
        return Correspondent("Callboard")
    return Correspondent(name, session_address(core, name))
