"""Threads for plain functions. A trip through `trio.to_thread` costs more than a short job."""

import math
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from queue import SimpleQueue
from typing import Any, TypeVar, TypeVarTuple

import trio

A = TypeVar("A")
T = TypeVar("T")
Args = TypeVarTuple("Args")

_Work = tuple[Context, Callable[[Any], Any], Any, Callable[[Any], None] | None]


class Mailslot:
    """Lets any thread have a function called on an event loop, with one wake-up for a burst.

    `soon` is that loop's thread-safe way to call a function. By default the loop is this Trio.
    """

    def __init__(self, soon: Callable[[Callable[[], None]], object] | None = None) -> None:
        self._soon = soon or trio.lowlevel.current_trio_token().run_sync_soon
        self._calls: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self._rung = False

    def post(self, call: Callable[[*Args], object], *args: *Args) -> None:
        self._calls.append((call, args))
        if not self._rung:
            try:
                self._ring()
            except BaseException:  # A Ctrl-C must not leave it marked as rung, and nobody woken.
                self._ring()
                raise

    def _ring(self) -> None:
        self._rung = True
        with suppress(RuntimeError):  # The loop has ended.
            self._soon(self._open)

    def _open(self) -> None:
        self._rung = False
        for _ in range(len(self._calls)):
            call, args = self._calls.popleft()
            call(*args)


class Threads:
    """Grows by one whenever work is waiting and every thread is busy. The owner's slots bound it,
    or else `most` does.

    The workers are Trio's threads, so a function can use `trio.from_thread`.
    """

    def __init__(
        self, start_soon: Callable[[Callable[[], Awaitable[None]]], None], most: float = math.inf
    ) -> None:
        self._start_soon, self._mailslot, self._room = start_soon, Mailslot(), most
        self._work: SimpleQueue[_Work | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._waiting = 0
        self._idle = 0  # Counts a thread from when it is asked for.
        self._closed = False
        self._unlimited = trio.CapacityLimiter(math.inf)

    def submit(
        self,
        context: Context,
        call: Callable[[A], T],
        argument: A,
        deliver: Callable[[T], None] | None,
    ) -> None:
        """Make the call in a thread, then `deliver` on the loop with what it returned."""
        with self._lock:
            self._waiting += 1
            self._grow_if_stuck()
        self._work.put((context, call, argument, deliver))

    def close(self) -> None:
        self._closed = True
        self._work.put(None)

    def _grow_if_stuck(self) -> None:
        if self._waiting and not self._idle and self._room:
            self._idle, self._room = 1, self._room - 1
            self._mailslot.post(self._add_thread)

    def _add_thread(self) -> None:
        if not self._closed:
            self._start_soon(self._host)

    async def _host(self) -> None:
        await trio.to_thread.run_sync(
            self._serve,
            thread_name="callboard job",
            abandon_on_cancel=True,
            limiter=self._unlimited,
        )

    def _serve(self) -> None:
        while work := self._work.get():
            with self._lock:
                self._waiting, self._idle = self._waiting - 1, self._idle - 1
                self._grow_if_stuck()
            self._do(*work)
            del work  # Its arguments may be large, and we may now sleep for long.
            with self._lock:
                self._idle += 1
        self._work.put(None)

    def _do(
        self,
        context: Context,
        call: Callable[[A], T],
        argument: A,
        deliver: Callable[[T], None] | None,
    ) -> None:
        result = context.run(call, argument)
        if deliver:
            self._mailslot.post(deliver, result)
