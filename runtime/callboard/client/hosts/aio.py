"""Callboard for asyncio: the same handles, with coroutine jobs on the host's own loop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import Context, copy_context
from functools import partial
from typing import Any, NoReturn

import outcome
import trio

from callboard.client import opening
from callboard.client.hosts.future import Future
from callboard.client.hosts.portal import Portal, PortalClient
from callboard.client.hosts.waking import when_done
from callboard.client.runtime import Runtime
from callboard.jobs.functions.actor import HostCancelled, Work
from callboard.jobs.functions.threads import Mailslot
from callboard.jobs.handles.resuming import Resume
from callboard.kernel.retention import Retain


def open_runtime(
    store: opening.Location | None = ...,
    *,
    serve: bool | None = None,
    port: int | None = None,
    resume: Resume | None = None,
    retain: Retain | None = None,
    workflows: opening.Workflows = (),
) -> AbstractAsyncContextManager[Runtime]:
    """`callboard.open_runtime` for asyncio. Cancelling the task is leaving by an exception.

    `store`, `serve`, `port`, `resume`, `retain` and `workflows` mean the same, and it raises the
    same errors.

    A job that raises SystemExit fails, and one whose task is cancelled by other code is
    `cancelled`. A KeyboardInterrupt in a job ends the block.
    """
    return _hosted(
        partial(
            opening.open_runtime,
            store,
            serve=serve,
            port=port,
            resume=resume,
            retain=retain,
            workflows=workflows,
        )
    )


def connect(
    store_or_url: opening.Location = ...,
    *,
    resume: Resume | None = None,
    retain: Retain | None = None,
    workflows: opening.Workflows = (),
) -> AbstractAsyncContextManager[Runtime]:
    """`callboard.connect` for asyncio.

    `store_or_url`, `resume`, `retain` and `workflows` mean the same.
    """
    return _hosted(
        partial(opening.connect, store_or_url, resume=resume, retain=retain, workflows=workflows)
    )


@asynccontextmanager
async def _hosted(
    open: Callable[..., AbstractAsyncContextManager[Runtime]],
) -> AsyncIterator[Runtime]:
    host, error = _Host(), None
    portal = Portal(open(_on_host=host.run), host.interrupt)
    try:
        portal.thread.start()
        await host.wait(portal.opened)
        with portal.parent:  # A child that closed the loop would take our wake-ups off its poller.
            yield Runtime(PortalClient(portal, host.wait, partial(asyncio.sleep, 0)))
    except BaseException as leaving:
        error = leaving
        raise
    finally:
        host.leave()
        portal.leave(error)
        cancelled = None
        while not portal.closed.done:  # As a TaskGroup does: our jobs need this loop to end.
            try:
                await host.wait(portal.closed)
            except asyncio.CancelledError as again:
                cancelled = again
        portal.conclude()
        if cancelled and not isinstance(error, KeyboardInterrupt | SystemExit):
            raise cancelled


class _Host:
    """The loop and the task that opened a runtime.

    Wake-ups are batched. Besides costing time, a burst of them would fill the pipe by which
    asyncio also hears of signals, and it would lose those.
    """

    def __init__(self) -> None:
        self._loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
        self._to_loop = Mailslot(self._loop.call_soon_threadsafe)
        self._to_trio: Mailslot | None = None
        self._inside, self._interrupted = True, False

    def wait(self, future: Future[Any]) -> Awaitable[None]:
        loop = asyncio.get_running_loop()
        slot = self._to_loop if loop is self._loop else Mailslot(loop.call_soon_threadsafe)
        return when_done(future, loop, slot)

    def interrupt(self) -> None:
        """From any thread: end the block, whatever it is awaiting."""

        def cancel() -> None:
            if self._inside and self._task:
                self._interrupted = self._task.cancel()

        self._to_loop.post(cancel)

    def leave(self) -> None:
        self._inside = False
        if self._interrupted and self._task:
            self._task.uncancel()

    async def run(self, work: Work, *, shield: bool = False) -> Any:
        """On Trio's thread: do `work` as a task of the loop. A cancel waits for it to end.

        With `shield`, that task is not told of the cancel.
        """
        self._to_trio = self._to_trio or Mailslot()
        errand = _Errand(self._to_loop, self._to_trio, shield)
        self._to_loop.post(errand.start, work, copy_context())
        await trio.lowlevel.wait_task_rescheduled(errand.abort)
        try:
            return errand.task.result().unwrap()
        except asyncio.CancelledError:
            pass
        if errand.raise_cancel:
            errand.raise_cancel()
        raise HostCancelled


class _Errand:
    """A task of the loop, and the task of Trio's that sleeps until it has ended."""

    __slots__ = ("_shield", "_sleeper", "_to_loop", "_to_trio", "raise_cancel", "task")

    def __init__(self, to_loop: Mailslot, to_trio: Mailslot, shield: bool) -> None:
        self._to_loop, self._to_trio, self._shield = to_loop, to_trio, shield
        self._sleeper = trio.lowlevel.current_task()
        self.raise_cancel: Callable[[], NoReturn] | None = None

    def abort(self, raise_cancel: Callable[[], NoReturn]) -> trio.lowlevel.Abort:
        if not (self._shield or self.raise_cancel):
            self.raise_cancel = raise_cancel
            self._to_loop.post(lambda: self.task.cancel())
        return trio.lowlevel.Abort.FAILED

    # On the loop

    def start(self, work: Work, context: Context) -> None:
        # Captured, as asyncio would stop its whole loop for a job's SystemExit.
        self.task = asyncio.create_task(outcome.acapture(work), context=context)
        self.task.add_done_callback(self._end, context=context)

    def _end(self, _: object) -> None:
        self._to_trio.post(trio.lowlevel.reschedule, self._sleeper)
