from collections.abc import Iterator
from contextlib import contextmanager

import trio


class Batch:
    """A turn's lanes of calls. While all that remain await approval, nothing is half done."""

    def __init__(self, size: int) -> None:
        self._unfinished, self._held = size, 0
        self._changed = trio.lowlevel.ParkingLot()

    @contextmanager
    def held(self) -> Iterator[None]:
        self._held += 1
        self._changed.unpark_all()
        try:
            yield
        finally:
            self._held -= 1

    def finish_one(self) -> None:
        self._unfinished -= 1
        self._changed.unpark_all()

    async def until_all_are_held(self) -> None:
        """That is still so at the caller's next line."""
        while not 0 < self._held == self._unfinished:
            await self._changed.park()
