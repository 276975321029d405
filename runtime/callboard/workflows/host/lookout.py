"""The actor that looks at workflows whose calls are all blocked, and parks, frees or stops them.

A workflow may have branches that `flow` cannot see: a bare `await`, or the loop's own time-out.
One that has is never parked, since that branch would be lost. It is looked at ever more seldom.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Never

import trio

from callboard.jobs.custody import IN_MEMORY, Awaited
from callboard.jobs.functions.actor import HostCancelled
from callboard.kernel.actor import Actor
from callboard.workflows.exchange import HoldEnd
from callboard.workflows.host import marks
from callboard.workflows.host.calls import Call
from callboard.workflows.host.execution import Execution

if TYPE_CHECKING:
    from callboard.workflows.host.actor import WorkflowHost

PARK_AFTER_S = 1.0
_AND_FOR_EACH_CALL_S = 0.001
"""Waking replays every call, so a long workflow that often waits would take quadratic time."""
PATIENCE_S = 10.0
"""For a branch that may yet ask for the records that others are waiting on."""
_SOONEST_S, _LATEST_S = 0.05, 600.0


class Lookout(Actor[Never]):
    kind = "lookout"

    def __init__(self, host: "WorkflowHost") -> None:
        super().__init__(host.supervisor, host, host.name)
        self._host = host
        self._noticed: set[Execution] = set()
        self._due: dict[Execution, float] = {}
        self._still: dict[Execution, tuple[int, float]] = {}
        """For each, its count of moves, and when that was first seen."""
        self._sleep = trio.CancelScope()

    def notice(self, execution: Execution) -> None:
        """From any thread: it may have come to a stand."""
        if execution not in self._noticed:
            self._noticed.add(execution)
            self._host.soon(self._look_in, execution, _SOONEST_S)

    def forget(self, execution: Execution) -> None:
        self._noticed.discard(execution)
        self._due.pop(execution, None)
        self._still.pop(execution, None)

    def _look_in(self, execution: Execution, delay_s: float) -> None:
        if execution.end:
            self.forget(execution)
            return
        due = min(trio.current_time() + delay_s, self._due.get(execution, math.inf))
        self._due[execution] = due
        self._sleep.deadline = min(self._sleep.deadline, max(due, trio.current_time() + _SOONEST_S))

    async def run(self) -> None:
        while True:
            with trio.CancelScope() as self._sleep:
                soonest = trio.current_time() + _SOONEST_S
                self._sleep.deadline = max(soonest, min(self._due.values(), default=math.inf))
                await trio.sleep_forever()
            with suppress(HostCancelled):  # The program is ending.
                await self._look_at_those_due()

    async def _look_at_those_due(self) -> None:
        """Apart from `run`, whose variables would keep parked workflows in memory."""
        now, looks = trio.current_time(), list[_Look]()
        for execution in [each for each, due in self._due.items() if due <= now]:
            del self._due[execution]
            self._noticed.discard(execution)
            if self._still.get(execution, (None,))[0] != execution.moves:
                self._still[execution] = (execution.moves, now - _SOONEST_S)
            moves, since = self._still[execution]
            looks.append(_Look(execution, moves, now - since))
        if looks:
            for look, delay_s in await self._host.on_host(partial(self._look_at, looks)):
                self._look_in(look.execution, delay_s)

    async def _look_at(self, looks: list["_Look"]) -> list[tuple["_Look", float]]:
        """On the program's loop. Returns those that need another look, and when."""
        await self._host.loop.settle()  # A task that is about to run looks like one that waits.
        onlooker = cache(lambda loop: loop.onlooker())
        delays = ((look, look.take(onlooker)) for look in looks)
        return [(look, delay_s) for look, delay_s in delays if delay_s is not None]


class _Look:
    def __init__(self, execution: Execution, moves: int, still_s: float) -> None:
        self.execution, self._moves, self._still_s = execution, moves, still_s

    def take(self, onlooker: Callable[[Any], Callable[[Any, set[Any]], bool]]) -> float | None:
        """Returns the time until the next look, or None if a call will ask for that."""
        execution = self.execution
        with execution.lock:
            calls = list(execution.calls.all)
            states = {call.state for call in calls}
            if execution.end or execution.calls.is_pausing or not calls or "working" in states:
                return None
            if execution.moves != self._moves:
                return _SOONEST_S

            def is_seen() -> bool:
                if execution.timers.any_armed():
                    return False
                branches = {call.branch for call in calls}
                return onlooker(execution.loop)(execution.first_branch, branches)

            if states == {"waiting"}:
                return self._park(calls, is_seen)
            seen = is_seen()
            queued = [] if seen else execution.loop.queued(execution.first_branch)
            if queued and execution.calls.make_way(list(map(marks.of_branch, queued))):
                return _SOONEST_S
            return self._unstick(seen, others_wait="waiting" in states)

    def _later(self) -> float:
        return min(self._still_s, _LATEST_S)

    def _park(self, calls: list[Call], is_seen: Callable[[], bool]) -> float | None:
        if any(each.awaited is IN_MEMORY for each in calls):
            return None
        execution, awaited = self.execution, _any_of([each.awaited for each in calls])
        patience_s = PARK_AFTER_S + _AND_FOR_EACH_CALL_S * execution.made
        if execution.is_suspect:  # Parking clears it, and others wait for that.
            patience_s = 0
        if awaited.until is not None and awaited.until < execution.host.clock() + patience_s:
            return None
        if self._still_s < patience_s:
            return patience_s - self._still_s
        has_mail = any(map(execution.inbox.has, awaited.messages))
        if has_mail or execution.has_functions() or not is_seen():
            return self._later()
        heard = execution.inbox.heard
        execution.close(
            HoldEnd(execution.job, execution.hold, "parked", awaited=awaited, heard=heard)
        )
        return None

    def _unstick(self, is_seen: bool, *, others_wait: bool) -> float | None:
        if (others_wait or not is_seen) and self._still_s < PATIENCE_S:
            return min(self._later(), PATIENCE_S - self._still_s)
        if mismatch := self.execution.calls.unstick(sure=is_seen):
            self.execution.halt("Mismatch", mismatch)
            return None
        return _SOONEST_S if is_seen else self._later()


def _any_of(each: list[Awaited | None]) -> Awaited:
    parts = list(filter(None, each))
    return Awaited(
        min((part.until for part in parts if part.until is not None), default=None),
        tuple({name: None for part in parts for name in part.messages}),
        tuple(ids for part in parts for ids in part.settled),
        tuple(poll for part in parts for poll in part.polls),
    )
