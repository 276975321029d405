"""Timers as records, served by one task that sleeps until the earliest."""

import itertools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager

import trio
from sortedcontainers import SortedDict

Ring = Callable[[], None]


class Alarms:
    def __init__(self, step: Callable[[str | None], AbstractContextManager[object]]) -> None:
        self._step = step
        self._pending: SortedDict[tuple[float, int], tuple[Ring, str | None]] = SortedDict()
        self._order = itertools.count()
        self._sleep = trio.CancelScope()

    def set(
        self, delay_s: float, ring: Ring, *, awaited_by: str | None = None
    ) -> Callable[[], None]:
        """Call `ring` in a step after `delay_s`. Returns a function that calls it off.

        `awaited_by` is the entity that is stuck if `ring` meets a bug.
        """
        key = (trio.current_time() + delay_s, next(self._order))
        self._pending[key] = (ring, awaited_by)
        self._aim()

        def call_off() -> None:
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
                key, (ring, awaited_by) = self._pending.peekitem(0)
                with self._step(awaited_by):
                    if self._pending.pop(key, None):  # A paused step may first call it off.
                        ring()
