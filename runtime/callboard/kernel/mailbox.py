"""A bounded queue of messages for one receiver."""

from collections import deque
from typing import Generic, TypeVar

import trio

from callboard.kernel.errors import CallboardError

M = TypeVar("M")


class Mailbox(Generic[M]):
    """Many senders, one receiver. Sending never waits, so two actors never wait on each other."""

    def __init__(self, owner: str, capacity: int) -> None:
        self._owner, self._capacity = owner, capacity
        self._messages: deque[M] = deque()
        self._receiver = trio.lowlevel.ParkingLot()
        self._sent = self._handled = 0
        self._draining = trio.lowlevel.ParkingLot()
        self._closed = False

    def __len__(self) -> int:
        return len(self._messages)

    def send(self, message: M) -> None:
        if len(self._messages) >= self._capacity:
            raise CallboardError(
                f"{self._owner} is {self._capacity:,} messages behind. Try again later."
            )
        self._messages.append(message)
        self._sent += 1
        self._receiver.unpark_all()

    def take(self) -> M:
        """The oldest message. There must be one."""
        return self._messages.popleft()

    async def receive(self) -> list[M]:
        """Everything that has arrived, in order, once there is something."""
        self._handled = self._sent - len(self._messages)
        self._draining.unpark_all()
        if self._messages:
            await trio.lowlevel.checkpoint()
        else:
            await self._receiver.park()
        messages = list(self._messages)
        self._messages.clear()
        return messages

    @property
    def backlog(self) -> int:
        """The messages that wait, and those of the last `receive`."""
        return self._sent - self._handled

    async def drained(self) -> None:
        """Return once the receiver has dealt with all that has been sent so far, or has gone."""
        sent = self._sent
        while self._handled < sent and not self._closed:
            await self._draining.park()

    def close(self) -> None:
        self._closed = True
        self._draining.unpark_all()
