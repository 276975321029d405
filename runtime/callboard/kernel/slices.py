"""A step over a whole fan-out pauses between slices, so that the host's other tasks can run.

Such work is a generator that yields after each item. It is still one step:

1. Nothing is committed while it is paused, so all its events are saved, or none.
2. No other step begins while it is paused. Calls wait. An actor's step cannot, and finishes it.
3. Its reactions run after it, as after any step, and no entity leaves memory meanwhile.
4. Work that fits in its first slice never pauses.
"""

import time
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import TypeVar, cast

import trio

R = TypeVar("R")
T = TypeVar("T")
Sliced = Generator[None, None, R]

_FIRST_SLICE = 1000
"""In items, so that small work is whole even on a busy machine."""
_SLICE_S = 0.01


def at_once(work: Sliced[R]) -> R:
    """Do all of it without a pause."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        return cast(R, end.value)


def listed(items: Iterable[T]) -> Sliced[list[T]]:
    """As `list`, for items that take time to make."""
    made = []
    for item in items:
        made.append(item)
        yield
    return made


async def in_turns(work: Sliced[R], checkpoint: Callable[[], Awaitable[None]]) -> R:
    """For work on the caller's side, which is no step and may be cancelled halfway."""
    try:
        while True:
            for _ in range(_FIRST_SLICE):
                next(work)
            await checkpoint()
    except StopIteration as end:
        return cast(R, end.value)


def outlasts(work: Iterator[None]) -> bool:
    """Do the first slice. Returns whether there may be more."""
    return len(list(islice(work, _FIRST_SLICE))) == _FIRST_SLICE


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
        deadline = time.monotonic() + _SLICE_S
        with self._resumed():
            for _ in work or ():
                if time.monotonic() > deadline:
                    self.paused = work
                    break
        if not self.paused:
            self._waiting.unpark_all()
