"""Each lineage's unread mail, and what runs have taken and have yet to confirm.

A script may die between taking mail and acting on it. So what it takes stays live until it comes
back for more or finishes. If its run ends in any other way, that mail is unread again.

Sending is an operation of `conversations`, which knows who may be written to.
"""

from collections.abc import Callable, Iterable
from typing import Literal

from callboard.agents.conversations.values import Image
from callboard.agents.mail.events import RUNTIME, Lane, MailClosed, MailSent
from callboard.agents.mail.state import MAX_QUEUED, MAX_QUEUED_IMAGES, Mail
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.feature import Service
from callboard.kernel.ids import number_of
from callboard.sessions.events import LineageCancelled, RunEnded
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.service import Waits
from callboard.waits.state import Wait


class Mailboxes(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._queued: dict[str, dict[str, MailSent]] = {}
        self._taken: dict[str, dict[str, list[MailSent]]] = {}
        """By run, then by lineage."""
        self.when_unread: list[Callable[[MailSent], None]] = []
        """Each is told of mail that has arrived, or has come back from a run that failed."""
        for mail in core.entities.live(Mail):
            if mail.run and core.service(Sessions).is_open(mail.run):
                self._hold(mail.sent, mail.run)
            else:
                self._queued.setdefault(mail.sent.to, {})[mail.id] = mail.sent
        core.service(Waits).kinds["mail:"] = leaf = MailLeaf(core)
        self.when_unread.append(leaf.arrive)
        core.subscribe(MailSent, self._announce)
        core.subscribe(LineageCancelled, self._drop)
        core.subscribe(RunEnded, self._on_run_ended)

    def queued(self, lineage: str) -> list[MailSent]:
        """In the order in which they were sent."""
        return list(self._queued.get(lineage, {}).values())

    def find(self, to: str, sender: str | None, key: str | None) -> Mail | None:
        own = _own_key(sender, key)
        found = self.core.entities.keyed(Mail, to, [own]).get(own) if own else None
        return found if found and found.status != "dropped" else None

    def is_unread(self, lineage: str, id: str) -> bool:
        return id in self._queued.get(lineage, ())

    def is_repeat(self, unread: MailSent) -> bool:
        return self.core.entities.get(Mail, unread.id).run is not None

    def is_full(self, to: str) -> bool:
        return len(self._queued.get(to, ())) >= MAX_QUEUED

    def check_room(self, to: str, images: tuple[Image, ...] = ()) -> None:
        if self.is_full(to):
            raise CallboardError(f"{to} has {MAX_QUEUED:,} unread messages, which is the limit.")
        unread = sum(len(sent.images) for sent in self.queued(to)) if images else 0
        if unread + len(images) > MAX_QUEUED_IMAGES:
            raise CallboardError(
                f"{to} has {unread} unread images, and the limit is {MAX_QUEUED_IMAGES}."
            )

    def send(
        self,
        to: str,
        text: str,
        lane: Lane,
        sender: str | None,
        key: str | None = None,
        images: tuple[Image, ...] = (),
    ) -> Mail:
        sent = MailSent(
            self.core.entities.new_id(Mail), to, text, lane, sender, _own_key(sender, key), images
        )
        self._queued.setdefault(to, {})[sent.id] = sent
        mail: Mail = self.core.emit(sent)
        return mail

    def close(
        self,
        mail: Iterable[MailSent],
        status: Literal["delivered", "dropped"],
        run: str | None = None,
    ) -> None:
        """What is delivered to a `run` is that one's to confirm."""
        for sent in mail:
            self.core.emit(MailClosed(sent.id, status, run))
            del self._queued[sent.to][sent.id]
            if not self._queued[sent.to]:
                del self._queued[sent.to]
            if run:
                self._hold(sent, run)

    def keep_copy(self, to: str, text: str, run: str) -> None:
        """Of a notice that `run` is being handed. It is unread only if that run fails."""
        sent = MailSent(self.core.entities.new_id(Mail), to, text, "steer", RUNTIME)
        self.core.emit(sent)
        self.core.emit(MailClosed(sent.id, "delivered", run))
        self._hold(sent, run)

    def confirm(self, run: str, lineage: str) -> None:
        for sent in self._taken.get(run, {}).pop(lineage, ()):
            self.core.emit(MailClosed(sent.id, "delivered"))

    def _hold(self, sent: MailSent, run: str) -> None:
        self._taken.setdefault(run, {}).setdefault(sent.to, []).append(sent)

    def _announce(self, sent: MailSent) -> None:
        if self.is_unread(sent.to, sent.id):
            for tell in self.when_unread:
                tell(sent)

    def _on_run_ended(self, event: RunEnded) -> None:
        for lineage in list(self._taken.get(event.id, ())):
            (self.confirm if event.how == "finished" else self.put_back)(event.id, lineage)
        self._taken.pop(event.id, None)

    def put_back(self, run: str, lineage: str) -> None:
        if not (taken := self._taken.get(run, {}).pop(lineage, None)):
            return
        unread = sorted([*taken, *self.queued(lineage)], key=lambda sent: number_of(sent.id))
        self._queued[lineage] = {sent.id: sent for sent in unread}
        for sent in taken:
            self._announce(sent)

    def _drop(self, event: LineageCancelled) -> None:
        for lineage in [name for name in self._queued if is_within(name, event.name)]:
            self.close(self.queued(lineage), "dropped")
        for run, taken in self._taken.items():
            for lineage in [name for name in taken if is_within(name, event.name)]:
                self.confirm(run, lineage)


class MailLeaf(LeafKind):
    """Settles once the wait's lineage has unread mail, which it leaves unread.

    Quiet mail does not count, or two agents that wait for mail would escape the wake limit.
    """

    timed = True

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._listeners: dict[str, dict[Settle, None]] = {}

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

    def arrive(self, sent: MailSent) -> None:
        if sent.lane != "quiet":
            for settle in list(self._listeners.get(sent.to, ())):
                settle(self._verdict(sent))

    def _verdict(self, sent: MailSent) -> Verdict:
        return Verdict("received", True, self.core.now, source=sent.id)


def _own_key(sender: str | None, key: str | None) -> str | None:
    """Two senders may pick the same key."""
    return key and f"{sender or ''}\n{key}"
