"""A model's own look at its mail."""

from attrs import frozen

from callboard.agents.conversations import news
from callboard.agents.conversations.service import Conversations
from callboard.agents.mail.events import RUNTIME, MailSent
from callboard.agents.mail.service import Mailboxes
from callboard.agents.mail.state import Mail
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.secrets import Hidden
from callboard.kernel.text import shorten_bytes
from callboard.sessions.ops import SessionName

_LOOKED_AT, _SHOWN = 200, 10


@frozen
class Inbox:
    taken: list[str]
    unread: int
    wakes: bool
    """Whether some of what is unread is not quiet."""
    earlier: list[str]
    """The latest that have been read, newest first. Only if there is nothing new."""


@operation("mail.inbox")
async def read_inbox(
    core: Core, *, session: SessionName, run: Name | None = None, hidden: Hidden = None
) -> Inbox:
    """A session's mail as a model reads it. With `run`, unread mail is taken, as by `mail.take`."""
    await core.committed()
    return await core.decide(lambda: _read(core, session, run))


def _read(core: Core, session: str, run: str | None) -> Inbox:
    conversations, mailboxes = core.service(Conversations), core.service(Mailboxes)
    taken = []
    if run and not conversations.has_loop(conversations.peek(session)):
        conversations.begin_taking(session, run)
        mail = news.mail_that_fits(mailboxes.queued(session))
        taken = [_shown(core, sent) for sent in mail]
        mailboxes.close(mail, "delivered", run)
    if (unread := mailboxes.queued(session)) or taken:
        return Inbox(taken, len(unread), any(sent.lane != "quiet" for sent in unread), [])
    ids = core.journal.select(Mail.kind, owners=[session], statuses=["delivered"], limit=_LOOKED_AT)
    read = [each.sent for each in core.entities.scan(Mail, ids) if each.sent.sender != RUNTIME]
    return Inbox([], 0, False, [shorten_bytes(_shown(core, sent), 2000) for sent in read[:_SHOWN]])


def _shown(core: Core, sent: MailSent) -> str:
    """In a tool's result, nothing else would say that a person wrote it."""
    heading = "From a person:\n" * (sent.sender is None)
    return secrets.blank(f"[{sent.id}] {heading}{news.as_message(core, sent).text}")
