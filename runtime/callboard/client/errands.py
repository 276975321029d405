"""Work that a caller has begun without an `await`, and that its later requests must not overtake.

Errands run one at a time, in order. Each deals with its own errors.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from callboard.kernel.errors import CLOSED, CallboardError

Errand = Callable[[], Awaitable[None]]


class Errands:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery, self._token = nursery, trio.lowlevel.current_trio_token()
        self._new: deque[Errand] = deque()
        self._last: trio.Event | None = None
        """Set when all that have begun are over. None if they already are."""
        self._running: trio.lowlevel.Task | None = None

    def __bool__(self) -> bool:
        return bool(self._new) or self._last is not None

    def add(self, errand: Errand) -> None:
        """From any thread. It never blocks."""
        self._new.append(errand)
        try:
            self._token.run_sync_soon(self._begin_new)
        except trio.RunFinishedError:
            raise CallboardError(CLOSED) from None

    async def wait(self, *, shield: bool) -> None:
        """Until those added so far are over. An errand's own requests do not wait."""
        self._begin_new()
        if self._last is not None and trio.lowlevel.current_task() is not self._running:
            with trio.CancelScope(shield=shield):
                await self._last.wait()

    @trio.lowlevel.enable_ki_protection
    def _begin_new(self) -> None:
        while self._new:
            errand, over = self._new.popleft(), trio.Event()
            with suppress(RuntimeError):  # The block has ended, so later requests are refused.
                self._nursery.start_soon(self._run, errand, self._last, over)
                self._last = over

    @trio.lowlevel.enable_ki_protection
    async def _run(self, errand: Errand, earlier: trio.Event | None, over: trio.Event) -> None:
        try:
            if earlier is not None:
                await earlier.wait()
            self._running = trio.lowlevel.current_task()
            await errand()
        finally:
            over.set()
            if self._last is over:
                self._last = self._running = None
