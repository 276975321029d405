"""A Trio thread that holds a runtime open, and takes calls from any other thread.

anyio has such a portal, but submitting to it blocks until Trio is free, which would stall a
host's event loop. Off the main thread Trio installs no signal handler, so the host keeps its own.
"""

import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import Any, TypeVar, TypeVarTuple

import trio

from callboard.client.client import Client, Shield, TrioClient, finishes
from callboard.client.hosts.future import Future
from callboard.client.runtime import Runtime
from callboard.jobs.functions.threads import Mailslot
from callboard.kernel.errors import CLOSED, CallboardError
from callboard.kernel.forked import Parent
from callboard.kernel.operations import Request
from callboard.kernel.scopes import open_background

R = TypeVar("R")
Args = TypeVarTuple("Args")
Cancel = Callable[[], None]

_BUSY_S, _REST_S = 0.02, 0.0001


class _GivesWay(trio.abc.Instrument):
    """Rests a loop that is never idle, so that the host's threads get the GIL.

    Python forces a switch only after 5 ms with no release. A busy loop releases the GIL at each
    poll, which starts that count again, and has it back before the other thread has woken.
    """

    _rest_at: float | None = None

    def before_io_wait(self, timeout: float) -> None:
        if timeout:
            self._rest_at = None
        elif self._rest_at is None:
            self._rest_at = time.monotonic() + _BUSY_S
        elif time.monotonic() > self._rest_at:
            self._rest_at = None
            time.sleep(_REST_S)


class _InterruptedError(Exception):
    """Stands, on our thread, for whatever ended the host's block."""


class Portal:
    """`on_break` is called, on our thread, if the runtime ends before the host has left it."""

    def __init__(
        self,
        opening: AbstractAsyncContextManager[Runtime],
        on_break: Callable[[], None] = lambda: None,
    ) -> None:
        self.parent = Parent()
        self.opened: Future[Client] = Future()
        self.closed: Future[None] = Future()
        self.thread = threading.Thread(target=self._main, name="callboard", daemon=True)
        self._opening, self._on_break = opening, on_break
        self._lock = threading.Lock()
        self._mailslot: Mailslot | None = None
        self._leaving: bool | None = None  # Whether the host's block finished, once it has ended.
        self._stay = trio.CancelScope()
        self._opening_scope = trio.CancelScope()
        self._pending: set[Future[Any]] = set()
        self._begun = self._broken = self._ended = False
        self._failure: BaseException | None = None

    def submit(self, function: Callable[..., Awaitable[R]], *args: Any) -> tuple[Future[R], Cancel]:
        """Never blocks. The future always ends, also after a cancel or a close."""
        future: Future[R] = Future()
        scope = trio.CancelScope()
        with self._lock:
            if self._ended:
                raise CallboardError(CLOSED)
            self._pending.add(future)
        self._soon(self._start, future, scope, function, args)
        return future, lambda: self._soon(scope.cancel)

    def leave(self, error: BaseException | None) -> None:
        """End the block, as the host's ended. `closed` says when that is done."""
        with self._lock:
            self._leaving = finishes(error)
            if not self._begun:  # Our thread may never have been started.
                self.closed.set()
        self._soon(self._wake)

    def conclude(self) -> None:
        """Once closed: raise the runtime's own failure, unless it would hide the host's."""
        if self._begun:
            self.thread.join()
        failure = self._failure
        if failure and (self._leaving or self._broken or not isinstance(failure, Exception)):
            raise failure

    def _soon(self, function: Callable[..., object], *args: Any) -> None:
        if self._mailslot:
            self._mailslot.post(function, *args)

    # On our thread

    def _main(self) -> None:
        with self._lock:
            if self._leaving is not None:
                return
            self._begun = True
        try:
            trio.run(self._hold, instruments=[_GivesWay()])
        except BaseException as error:
            self._failure = error
        with self._lock:
            self._ended = True
        if not self.opened.done:
            self.opened.set(error=self._failure or CallboardError(CLOSED))
        for future in self._pending:
            future.set(error=CallboardError(CLOSED))
        self.closed.set()

    async def _hold(self) -> None:
        with self._lock:
            self._mailslot = Mailslot()
            if self._leaving is not None:
                return
        # Calls outlive the runtime's block: jobs that it cancels may make some as they clean up.
        async with open_background() as self._calls:
            with self._opening_scope, suppress(_InterruptedError):
                async with self._opening as runtime:
                    self.opened.set(runtime._client)
                    await self._until_left()

    async def _until_left(self) -> None:
        try:
            with self._stay:
                await trio.sleep_forever()
        finally:
            if self._leaving is None:
                self._broken = True
                self._on_break()
        if not self._leaving:
            raise _InterruptedError

    def _wake(self) -> None:
        (self._stay if self.opened.done else self._opening_scope).cancel()

    def _start(self, *call: Any) -> None:
        with suppress(RuntimeError):  # The nursery has closed, and `_main` will fail the future.
            self._calls.start_soon(self._answer, *call)

    async def _answer(
        self,
        future: Future[R],
        scope: trio.CancelScope,
        function: Callable[..., Awaitable[R]],
        args: tuple[Any, ...],
    ) -> None:
        try:
            with scope:
                future.set(await function(*args))
            if scope.cancelled_caught:
                future.set()
        except Exception as error:
            future.set(error=error)
        with self._lock:
            self._pending.discard(future)


class PortalClient:
    """A `Client` for another thread. `wait` returns there once a future is done.

    `give_way` lets that thread's other tasks run, if it has any.
    """

    workflow: str | None = None

    def __init__(
        self,
        portal: Portal,
        wait: Callable[[Future[Any]], Awaitable[Any]],
        give_way: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._portal, self._inner, self._wait = portal, portal.opened.result(), wait
        self._give_way = give_way

    @property
    def run(self) -> str | None:
        return self._inner.run

    @property
    def url(self) -> str | None:
        return self._inner.url

    async def call(self, request: Request[R], *, shield: Shield = None) -> R:
        send: Callable[[Request[R]], Awaitable[R]] = partial(self._inner.call, shield=shield)
        return await self._cross(send, request, cancellable=shield != "always")

    async def checkpoint(self) -> None:
        self._portal.parent.check()
        if self._give_way:
            await self._give_way()

    async def open_run(self) -> str:
        return self.run or await self._cross(self._inner.open_run)

    async def on_trio(
        self, function: Callable[[TrioClient, *Args], Awaitable[R]], *args: *Args
    ) -> R:
        return await self._cross(self._inner.on_trio, function, *args)

    def send_soon(
        self, function: Callable[[TrioClient, *Args], Awaitable[None]], *args: *Args
    ) -> None:
        self._inner.send_soon(function, *args)

    async def _cross(
        self, function: Callable[..., Awaitable[R]], *args: Any, cancellable: bool = True
    ) -> R:
        self._portal.parent.check()
        if threading.current_thread() is self._portal.thread:
            raise CallboardError(
                "These handles cannot be used on Callboard's own thread, where an `async def` job "
                "of a sync program runs. Make that job a plain `def`."
            )
        future, cancel = self._portal.submit(function, *args)
        try:
            await self._wait(future)
        except BaseException as error:
            if cancellable:
                cancel()
                # As on Trio, the call is over before its caller goes on, so no clean-up can
                # overtake the start or the wait that it is meant to undo.
                if not isinstance(error, GeneratorExit):
                    await self._wait(future)
            raise
        return future.result()
