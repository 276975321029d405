"""A run's recorded calls: their keys, the seat that they work from, and what each one commits."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from callboard.agents.conversations.notices import rest
from callboard.agents.conversations.steps import finish_request, record_messages
from callboard.agents.conversations.values import Message, Usage
from callboard.agents.driver import Turn
from callboard.agents.runner import interruption
from callboard.integrations import news
from callboard.integrations.seat import Seat
from callboard.integrations.stopping import until_stopped
from callboard.jobs.custody import IN_MEMORY
from callboard.kernel import values
from callboard.workflows.events import Kind
from callboard.workflows.handles.requests import awaited_by, outlast_faults
from callboard.workflows.host import signatures, steps
from callboard.workflows.host.beside import Beside
from callboard.workflows.host.calls import Call
from callboard.workflows.host.execution import Execution, Work


class Recorder:
    """That of one open run. It takes a seat only for a call that has no record."""

    def __init__(
        self, execution: Execution, run: str, session: str, new_seat: Callable[[], Seat]
    ) -> None:
        self.execution, self._run, self._session = execution, run, session
        self._new_seat = new_seat
        self.spent: deque[Usage] = deque()
        """By tools, and yet to be saved."""
        self._seat: Seat | None = None
        self._occupying: Beside | None = None
        self._turn, self._counts = 0, Counter[str]()

    async def aclose(self) -> None:
        if self._occupying:
            await self._occupying.stop()

    async def perform(self, kind: Kind, name: str, turn: int, part: str, work: Work) -> Any:
        """The value that `work` has stored, now or before a replay."""
        execution = self.execution
        with execution.lock:
            if turn != self._turn:
                self._turn, self._counts = turn, Counter()
            self._counts[part] = count = self._counts[part] + 1
        key = f"{self._run}/{turn}/{shown(part)}"
        key += f"/{count}" if count > 1 else ""
        outcome = await execution.perform(kind, shown(name), signatures.of_key(key), work, key=key)
        return values.load(outcome.result or "null")

    async def seated(self) -> Seat:
        """A loop that goes on after it has finished takes its seat again."""
        execution = self.execution
        with execution.lock:
            if (seat := self._seat) is None or (seat.is_over and not seat.error):
                seat = self._new_seat()
                self._seat, self._occupying = seat, Beside(execution, seat.occupy)
        if not seat.taken.done:
            await execution.loop.wait(seat.taken)
        if seat.error:
            raise seat.error
        return seat

    async def next_turn(self, call: Call, *, too_long: bool) -> Turn | None:
        """End the present turn, and wait for another. None if the request is answered.

        Falling asleep is recorded, so that a replay sleeps on before it takes a seat.
        """
        if call.begun and await self._rest(call):
            raise interruption(self._session, "interrupted")
        execution, seat = self.execution, await self.seated()
        wait = partial(seat.end_turn, too_long=too_long)
        while not await execution.on_trio(call, wait, IN_MEMORY):
            await execution.begin(call)
            await until_stopped(seat.stops, partial(self._rest, call))
            wait = partial(seat.await_turn)
        return seat.turn

    async def _rest(self, call: Call) -> bool:
        """The workflow may park meanwhile. Returns whether the agent has been interrupted."""
        request, execution = rest(session=self._session), self.execution
        resting = partial(outlast_faults, partial(execution.host.client.call, request))
        return await execution.on_trio(call, resting, awaited_by(request))

    async def attempt(
        self, call: Call, seat: Seat, function: Callable[[], Any], limits: steps.Limits
    ) -> list[Any]:
        """Its result, or nothing if the agent was interrupted meanwhile."""
        run = partial(steps.run, self.execution, function, limits, call)
        try:
            return await until_stopped(seat.stops, run)
        finally:
            with self.execution.lock:
                while self.spent:
                    arguments = {"usage": self.spent.popleft(), "aside": True}
                    call.also.append((record_messages.name, _lease(seat) | arguments))


def save(call: Call, seat: Seat, message: Message, usage: Usage | None = None) -> None:
    """Add to the transcript and the account, in the commit that records `call`."""
    prices = seat.request.prices
    messages = seat.context.as_saved([news.bounded(message)], keep_ids=True)
    cost = prices.of(usage) if prices and usage else None
    arguments = {"messages": messages, "usage": usage, "cost": cost}
    call.also.append((record_messages.name, _lease(seat) | arguments))


def end_request(call: Call, seat: Seat) -> None:
    call.also.append((finish_request.name, _lease(seat)))


@contextmanager
def waiting(execution: Execution, call: Call) -> Iterator[None]:
    """For a person, which a deploy need not wait for."""
    with execution.lock:
        call.state, call.awaited = "waiting", IN_MEMORY
    if execution.on_move:
        execution.on_move()
    try:
        yield
    finally:
        with execution.lock:
            call.state = "working" if call.state == "waiting" else call.state


def shown(name: str) -> str:
    """A model or a provider may make it anything."""
    return name if name.isprintable() and len(name) <= 200 else signatures.of_call(ascii(name))


def _lease(seat: Seat) -> dict[str, Any]:
    return {"session": seat.session, "epoch": seat.context.epoch}
