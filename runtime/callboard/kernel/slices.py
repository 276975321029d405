"""A step over a whole fan-out pauses between slices, so that the host's other tasks can run.

Such work is a generator that yields after each item. It is still one step:

1. Nothing is committed while it is paused, so all its events are saved, or none.
2. No other step begins while it is paused. Calls wait. An actor's step cannot, and finishes it.
3. Its reactions run after it, as after any step, and no entity leaves memory meanwhile.
4. Work that fits in its first slice never pauses.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import TypeVar, cast

import trio

R = TypeVar("R")
Sliced = Generator[None, None, R]

_FIRST_SLICE, _SLICE = 2000, 500


def at_once(work: Sliced[R]) -> R:
    """Do all of it without a pause."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        return cast(R, end.value)


def outlasts(work: Iterator[None], items: int = _FIRST_SLICE) -> bool:
    """Do a slice. Returns whether there may be more."""
    return len(list(islice(work, items))) == items


class Slices:
    """Holds the paused work, if any. Each slice runs inside `resumed`, which takes its errors."""

    def __init__(self, resumed: Callable[[], AbstractContextManager[None]]) -> None:
        self.paused: Iterator[None] | None = None
        self._resumed = resumed
        self._waiting = trio.lowlevel.ParkingLot()

    def finish_now(self) -> None:
        while self.paused:
            self._advance()

    async def finish(self) -> None:
        """No checkpoint if nothing is paused, and none after the last slice."""
        while self.paused:
            await self.advance()

    async def advance(self) -> None:
        await trio.lowlevel.cancel_shielded_checkpoint()
        self._advance()

    async def until_finished(self) -> None:
        while self.paused:
            await self._waiting.park()

    def drop(self) -> None:
        self.paused = None
        self._waiting.unpark_all()

    def _advance(self) -> None:
        work, self.paused = self.paused, None
        with self._resumed():
            if work and outlasts(work, _SLICE):
                self.paused = work
        if not self.paused:
            self._waiting.unpark_all()
