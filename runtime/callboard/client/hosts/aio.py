"""Callboard for asyncio: the same handles, with coroutine jobs on the host's own loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

import outcome
import trio

from callboard.client import opening
from callboard.client.hosts.future import Future
from callboard.client.hosts.portal import Portal, PortalClient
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

    async def wait(self, future: Future[Any]) -> None:
        loop, done = asyncio.get_running_loop(), asyncio.Event()
        slot = self._to_loop if loop is self._loop else Mailslot(loop.call_soon_threadsafe)
        future.when_done(lambda: slot.post(done.set))
        await done.wait()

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

    async def run(self, work: Work) -> Any:
        """On Trio's thread: do `work` as a task of the loop. A cancel waits for it to end."""
        to_trio = self._to_trio = self._to_trio or Mailslot()
        context, ended = copy_context(), trio.Event()
        task: asyncio.Task[outcome.Outcome[Any]]

        def start() -> None:
            nonlocal task
            # Captured, as asyncio would stop its whole loop for a job's SystemExit.
            task = self._loop.create_task(outcome.acapture(work), context=context)
            task.add_done_callback(lambda _: to_trio.post(ended.set))

        self._to_loop.post(start)
        stopped = None
        try:
            await ended.wait()
        except trio.Cancelled as cancelled:
            stopped = cancelled
            self._to_loop.post(lambda: task.cancel())
            with trio.CancelScope(shield=True):
                await ended.wait()
        try:
            return task.result().unwrap()
        except asyncio.CancelledError:
            raise stopped or HostCancelled from None
        finally:
            del stopped  # Its traceback has this frame, and the cycle would keep the whole task.
