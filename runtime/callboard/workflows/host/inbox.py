"""The messages that a workflow has been sent and has not received."""

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Iterable

import trio

from callboard.workflows.history import Message


class Inbox:
    """Trio's thread fills it, and the workflow's code takes from it under its execution's lock."""

    def __init__(self) -> None:
        self.heard = 0
        """The seq up to which the log has been read."""
        self.changes = 0
        self._unread = defaultdict[str, deque[Message]](deque)
        self._changed = trio.lowlevel.ParkingLot()

    def take(self, name: str, until: float | None) -> Message | None:
        """The oldest of that name, unless it was sent too late."""
        unread = self._unread.get(name)
        return (
            unread.popleft() if unread and (until is None or unread[0].sent_at <= until) else None
        )

    def has(self, name: str) -> bool:
        return bool(self._unread.get(name))

    # On Trio's thread

    def add(self, messages: Iterable[Message]) -> None:
        """New ones, or one that an abandoned `receive` gives back."""
        for message in messages:
            insort(self._unread[message.name], message, key=lambda each: each.seq)
            self.changes += 1
        self._changed.unpark_all()

    async def changed(self, since: int) -> None:
        while self.changes == since:
            await self._changed.park()
