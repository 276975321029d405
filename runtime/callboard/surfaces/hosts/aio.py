"""Callboard for asyncio: the same handles, with coroutine jobs on the host's own loop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import Any, cast

import outcome
import trio

from callboard.api.runtime import Runtime
from callboard.jobs.functions.runner import HostCancelled
from callboard.surfaces import opening
from callboard.surfaces.hosts.portal import Portal, PortalOpener


def open_runtime(
    store: opening.Location | None = ..., *, serve: bool | None = None, port: int | None = None
) -> AbstractAsyncContextManager[Runtime]:
    """`callboard.open_runtime` for asyncio. Cancelling the task is leaving by an exception."""
    return _hosted(partial(opening.open_runtime, store, serve=serve, port=port))


def connect(store_or_url: opening.Location = ...) -> AbstractAsyncContextManager[Runtime]:
    """`callboard.connect` for asyncio."""
    return _hosted(partial(opening.connect, store_or_url))


@asynccontextmanager
async def _hosted(
    open: Callable[..., AbstractAsyncContextManager[Runtime]],
) -> AsyncIterator[Runtime]:
    portal = Portal(open(_on_host=partial(_run_on, asyncio.get_running_loop())))
    try:
        await asyncio.wrap_future(portal.opened)
        yield Runtime(PortalOpener(portal, asyncio.wrap_future))
    except BaseException as error:
        portal.leave(error)
        with suppress(Exception):
            await asyncio.wrap_future(portal.closed)
        raise
    portal.leave(None)
    await asyncio.wrap_future(portal.closed)


async def _run_on(loop: asyncio.AbstractEventLoop, job: Awaitable[Any]) -> Any:
    """On Trio's thread: run `job` as a task of `loop`. A cancel waits for it to end."""
    waiter, token = trio.lowlevel.current_task(), trio.lowlevel.current_trio_token()
    coroutine = cast(Coroutine[Any, Any, Any], job)
    task: asyncio.Task[outcome.Outcome[Any]] | None = None
    raise_cancel = None

    async def run() -> outcome.Outcome[Any]:
        # Captured, as asyncio would stop its whole loop for a job's SystemExit.
        return cast(outcome.Outcome[Any], await outcome.acapture(lambda: coroutine))

    def start() -> None:
        nonlocal task
        task = loop.create_task(run(), context=context)
        task.add_done_callback(done)

    def done(ended: asyncio.Task[outcome.Outcome[Any]]) -> None:
        coroutine.close()  # It never began, if the task was cancelled at once.
        result = outcome.Error(asyncio.CancelledError()) if ended.cancelled() else ended.result()
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(trio.lowlevel.reschedule, waiter, outcome.Value(result))

    def abort(raiser: Any) -> trio.lowlevel.Abort:
        nonlocal raise_cancel
        raise_cancel = raiser
        try:
            loop.call_soon_threadsafe(lambda: task and task.cancel())
        except RuntimeError:  # The loop has closed, and took the task with it.
            return trio.lowlevel.Abort.SUCCEEDED
        return trio.lowlevel.Abort.FAILED

    context = copy_context()
    loop.call_soon_threadsafe(start)
    result = await trio.lowlevel.wait_task_rescheduled(abort)
    if isinstance(result, outcome.Error) and isinstance(result.error, asyncio.CancelledError):
        if raise_cancel:
            raise_cancel()
        raise HostCancelled
    return result.unwrap()
