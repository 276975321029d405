"""Timers as records, served by one task that sleeps until the earliest.

An alarm that meets a bug before its first event gets an actor of its own, which rings it again
within the restart budget. So it neither delays the others, nor uses up their task's restarts.
"""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import trio
from attrs import define
from sortedcontainers import SortedDict

from callboard.kernel.actor import RestartBudget
from callboard.kernel.errors import BugError

if TYPE_CHECKING:
    from callboard.kernel.core import Core

Ring = Callable[[], None]


@define
class _Alarm:
    ring: Ring
    awaited_by: str | None
    called_off: bool = False


class Alarms:
    def __init__(self, core: "Core") -> None:
        self._core = core
        self._pending: SortedDict[tuple[float, int], _Alarm] = SortedDict()
        self._order = itertools.count()
        self._sleep = trio.CancelScope()

    def set(
        self, delay_s: float, ring: Ring, *, awaited_by: str | None = None
    ) -> Callable[[], None]:
        """Call `ring` in a step after `delay_s`. Returns a function that calls it off.

        `ring` is called again if it fails. `awaited_by` is the entity that is stuck if it keeps
        failing.
        """
        key = (trio.current_time() + delay_s, next(self._order))
        self._pending[key] = alarm = _Alarm(ring, awaited_by)
        self._aim()

        def call_off() -> None:
            alarm.called_off = True
            self._pending.pop(key, None)
            self._aim()

        return call_off

    def _aim(self) -> None:
        self._sleep.deadline = self._pending.peekitem(0)[0][0] if self._pending else math.inf

    async def run(self) -> None:
        while True:
            with trio.CancelScope() as self._sleep:
                self._aim()
                await trio.sleep_forever()
            while self._pending and self._pending.peekitem(0)[0][0] <= trio.current_time():
                _, alarm = self._pending.popitem(0)
                try:
                    await self._ring(alarm)
                except Exception as error:
                    if self._core.failure:
                        raise
                    self._supervise(alarm, error)

    async def _ring(self, alarm: _Alarm) -> None:
        await self._core.slices.until_finished()
        if not alarm.called_off:
            with self._core.step():
                alarm.ring()

    def _supervise(self, alarm: _Alarm, error: Exception) -> None:
        unreported = [error]

        async def ring_again() -> None:
            if unreported:
                raise unreported.pop()  # Its first crash, for the supervisor to record and count.
            await self._ring(alarm)

        is_barred = isinstance(error, BugError)
        self._core.supervisor.start(
            "alarm",
            ring_again,
            name=alarm.awaited_by or "",
            budget=RestartBudget(restarts=0) if is_barred else RestartBudget(),
            on_give_up=partial(self._give_up, alarm),
        )

    def _give_up(self, alarm: _Alarm, error: Exception) -> None:
        if alarm.awaited_by and not self._core.failure:
            self._core.mark_stuck(alarm.awaited_by, "in its timer", error)
