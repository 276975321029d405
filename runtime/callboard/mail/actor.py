from collections.abc import Iterable
from typing import Literal

from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.feature import Feature, Service
from callboard.mail.events import Lane, MailClosed, MailSent
from callboard.mail.state import MAX_QUEUED, Mail
from callboard.sessions.events import LineageCancelled
from callboard.sessions.state import is_within
from callboard.waits.actor import Waits
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.state import Wait


class Mailboxes(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._queued: dict[str, dict[str, MailSent]] = {}
        for mail in core.entities.live(Mail):
            self._queued.setdefault(mail.sent.to, {})[mail.id] = mail.sent
        core.service(Waits).kinds["mail:"] = MailLeaf(core)
        core.subscribe(LineageCancelled, self._drop)

    def queued(self, lineage: str) -> list[MailSent]:
        """In the order in which they were sent."""
        return list(self._queued.get(lineage, {}).values())

    def find(self, to: str, sender: str | None, key: str | None) -> Mail | None:
        own = _own_key(sender, key)
        found = self.core.entities.keyed(Mail, to, [own]).get(own) if own else None
        return found if found and found.status != "dropped" else None

    def is_full(self, to: str) -> bool:
        return len(self._queued.get(to, ())) >= MAX_QUEUED

    def check_room(self, to: str) -> None:
        if self.is_full(to):
            raise CallboardError(f"{to} has {MAX_QUEUED:,} unread messages, which is the limit.")

    def send(
        self, to: str, text: str, lane: Lane, sender: str | None, key: str | None = None
    ) -> Mail:
        sent = MailSent(
            self.core.entities.new_id(Mail), to, text, lane, sender, _own_key(sender, key)
        )
        self._queued.setdefault(to, {})[sent.id] = sent
        mail: Mail = self.core.emit(sent)
        return mail

    def close(self, mail: Iterable[MailSent], status: Literal["delivered", "dropped"]) -> None:
        for sent in mail:
            self.core.emit(MailClosed(sent.id, status))
            del self._queued[sent.to][sent.id]
            if not self._queued[sent.to]:
                del self._queued[sent.to]

    def _drop(self, event: LineageCancelled) -> None:
        for lineage in [name for name in self._queued if is_within(name, event.name)]:
            self.close(self.queued(lineage), "dropped")


class MailLeaf(LeafKind):
    """Settles once the wait's lineage has unread mail, which it leaves unread.

    Quiet mail does not count, or two agents that wait for mail would escape the wake limit.
    """

    timed = True

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._listeners: dict[str, dict[Settle, None]] = {}
        core.subscribe(MailSent, self._arrive)

    def bind(self, leaf: str) -> Binding:
        if leaf != "mail:any":
            raise InvalidInputError(f"{leaf!r} is not a leaf. To wait for mail, use 'mail:any'.")
        return Binding()

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        listeners = self._listeners.setdefault(wait.spec.lineage, {})
        listeners[settle] = None
        unread = self.core.service(Mailboxes).queued(wait.spec.lineage)
        if first := next((sent for sent in unread if sent.lane != "quiet"), None):
            settle(self._verdict(first))
        return lambda: listeners.pop(settle)

    def _arrive(self, sent: MailSent) -> None:
        if sent.lane != "quiet":
            for settle in list(self._listeners.get(sent.to, ())):
                settle(self._verdict(sent))

    def _verdict(self, sent: MailSent) -> Verdict:
        return Verdict("received", True, self.core.now, source=sent.id)


def _own_key(sender: str | None, key: str | None) -> str | None:
    """Two senders may pick the same key."""
    return key and f"{sender or ''}\n{key}"


MAIL = Feature((Mail,), (), (Mailboxes,))
"""Sending is an operation of `conversations`, which knows who may be written to."""
