"""asyncio has no tree of tasks, so a workflow's are taken to be those whose context has its flow.

Whatever is not recognised counts as work, which only keeps a workflow in memory.
"""

import asyncio
import gc
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import Context
from types import CoroutineType
from typing import Any, TypeVar

from callboard.client.hosts.future import Future
from callboard.client.hosts.waking import when_done
from callboard.jobs.functions.threads import Mailslot
from callboard.workflows.definition import flow_here
from callboard.workflows.host import timers
from callboard.workflows.host.loops import Loop, acquires

T = TypeVar("T")


class AsyncioLoop(Loop):
    """Make it in a task that lasts as long as the block, and that only the program would cancel."""

    unwound = asyncio.CancelledError

    def __init__(self) -> None:
        self._loop, self._sentinel = asyncio.get_running_loop(), asyncio.current_task()
        self._mailslot = Mailslot(self._loop.call_soon_threadsafe)
        timers.watch(self._loop)

    @property
    def is_ending(self) -> bool:  # type: ignore[override]
        return bool(self._sentinel and self._sentinel.cancelling())

    async def wait(self, future: Future[Any]) -> None:
        await when_done(future, self._loop, self._mailslot)

    async def checkpoint(self) -> None:
        await asyncio.sleep(0)

    def branch(self) -> Any:
        return asyncio.current_task()

    def coroutine_beside(self, first: Any) -> Any:
        task = asyncio.current_task()
        return task.get_coro() if task and task is not first else None

    def queued(self, first: Any) -> list[Any]:
        flow = _flow_of(first)
        own = (task for task in asyncio.all_tasks() if _flow_of(task) is flow)
        return [
            task.get_coro()
            for task in own
            if any(acquires(each.cr_frame) for each in _coroutines(task))
        ]

    async def within(self, seconds: float, work: Callable[[], Awaitable[T]]) -> list[T]:
        try:
            async with asyncio.timeout(seconds) as limit:
                return [await work()]
        except TimeoutError:
            if not limit.expired():
                raise
        return []

    def cancel(self, branches: Iterable[Any]) -> None:
        for task in branches:
            self._mailslot.post(task.cancel)

    def onlooker(self) -> Callable[[Any, set[Any]], bool]:
        tasks = defaultdict[object, set[asyncio.Task[Any]]](set)
        for task in asyncio.all_tasks():
            tasks[_flow_of(task)].add(task)

        def is_blocked(first: asyncio.Task[Any], in_calls: set[Any]) -> bool:
            own = tasks[_flow_of(first)]
            return first in own and all(_only_joins(task, own) for task in own - in_calls)

        return is_blocked


def _flow_of(task: asyncio.Task[Any]) -> object:
    """`Task.get_context` came with Python 3.12."""
    contexts = (each for each in gc.get_referents(task) if isinstance(each, Context))
    return next(contexts, Context()).get(flow_here)


def _coroutines(task: asyncio.Task[Any]) -> Iterator[Any]:
    awaiting: Any = task.get_coro()
    while isinstance(awaiting, CoroutineType) and awaiting.cr_frame:
        yield awaiting
        awaiting = awaiting.cr_await


def _only_joins(task: asyncio.Task[Any], own: set[asyncio.Task[Any]]) -> bool:
    """Whether it waits only for tasks of `own`: in `wait`, a TaskGroup, `gather` or an `await`."""
    match [each.cr_frame for each in _coroutines(task)]:
        case [*_, frame] if frame.f_globals is vars(asyncio.taskgroups):
            return True
        case [*_, frame] if frame.f_globals is vars(asyncio.tasks) and "fs" in frame.f_locals:
            return all(each.done() or _is_of(each, own) for each in frame.f_locals["fs"])
    return _is_of(getattr(task, "_fut_waiter", None), own)


def _is_of(future: Any, own: set[asyncio.Task[Any]]) -> bool:
    """Whether only those tasks can end it. That of a `gather` has children."""
    if children := getattr(future, "_children", None):
        return all(each.done() or _is_of(each, own) for each in children)
    return future in own
