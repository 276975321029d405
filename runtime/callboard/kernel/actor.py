"""Actors own effects. Each is a supervised task, most with a bounded mailbox."""

import traceback
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import trio
from attrs import frozen

from callboard.kernel.disk import lack_of_descriptors
from callboard.kernel.errors import CallboardError

M = TypeVar("M")


class Mailbox(Generic[M]):
    """Many senders, one receiver. Sending never waits, so two actors never wait on each other."""

    def __init__(self, owner: str, capacity: int) -> None:
        self._owner, self._capacity = owner, capacity
        self._messages: list[M] = []
        self._receiver = trio.lowlevel.ParkingLot()
        self._sent = self._handled = 0
        self._onlookers = trio.lowlevel.ParkingLot()
        self._closed = False

    def send(self, message: M) -> None:
        if len(self._messages) >= self._capacity:
            raise CallboardError(
                f"{self._owner} is {self._capacity:,} messages behind. Try again later."
            )
        self._messages.append(message)
        self._sent += 1
        self._receiver.unpark_all()

    async def receive(self) -> list[M]:
        """Everything that has arrived, in order, once there is something."""
        self._handled = self._sent - len(self._messages)
        self._onlookers.unpark_all()
        if self._messages:
            await trio.lowlevel.checkpoint()
        else:
            await self._receiver.park()
        messages, self._messages = self._messages, []
        return messages

    @property
    def backlog(self) -> int:
        return self._sent - self._handled

    async def drained(self) -> None:
        """Return once the receiver has dealt with all that has been sent so far, or has gone."""
        sent = self._sent
        while self._handled < sent and not self._closed:
            await self._onlookers.park()

    def close(self) -> None:
        self._closed = True
        self._onlookers.unpark_all()


@frozen
class RestartBudget:
    restarts: int = 5
    within_s: float = 60.0
    first_delay_s: float = 0.02


class Supervisor:
    """Restarts an actor that crashes, within a budget. Its siblings go on."""

    def __init__(self, nursery: trio.Nursery, record: Callable[[str, str, bool], None]) -> None:
        self._nursery = nursery
        self._record = record
        self.on_shortage: Callable[[CallboardError], None] | None = None
        """Takes the place of giving up, which fails work for good, when descriptors run out."""

    def start(
        self,
        name: str,
        actor: Callable[[], Awaitable[object]],
        *,
        budget: RestartBudget = RestartBudget(),
        on_give_up: Callable[[Exception], None] | None = None,
    ) -> trio.CancelScope:
        """Run `actor` until it returns, or the returned scope is cancelled."""
        scope = trio.CancelScope()
        self._nursery.start_soon(self._supervise, name, actor, budget, on_give_up, scope, name=name)
        return scope

    @trio.lowlevel.enable_ki_protection
    async def _supervise(
        self,
        name: str,
        actor: Callable[[], Awaitable[object]],
        budget: RestartBudget,
        on_give_up: Callable[[Exception], None] | None,
        scope: trio.CancelScope,
    ) -> None:
        crashes: deque[float] = deque()
        with scope:
            while True:
                try:
                    await actor()
                    return
                except Exception as error:
                    crashes.append(trio.current_time())
                    while crashes[0] < crashes[-1] - budget.within_s:
                        crashes.popleft()
                    gave_up = len(crashes) > budget.restarts
                    if self.on_shortage and (refusal := lack_of_descriptors(error)):
                        if gave_up:
                            self.on_shortage(refusal)
                    else:
                        self._record(name, "".join(traceback.format_exception(error)), gave_up)
                        if gave_up and on_give_up:
                            on_give_up(error)
                    if gave_up:
                        return
                await trio.sleep(budget.first_delay_s * 2 ** (len(crashes) - 1))
