"""asyncio has no tree of tasks and no scope with a deadline, so this has to look for both.

A workflow's tasks are those whose context has its flow. A time-out is a timer that one of their
coroutines holds. Whatever is not recognised counts as work, which only keeps a workflow in memory.
"""

import asyncio
import gc
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import Context
from functools import lru_cache
from types import CoroutineType, MethodType
from typing import Any, TypeVar

from callboard.client.hosts.future import Future
from callboard.jobs.functions.threads import Mailslot
from callboard.workflows.definition import flow_here
from callboard.workflows.host.loops import Loop, acquires

T = TypeVar("T")

_JOINING = ("asyncio.tasks", "asyncio.taskgroups")
"""The modules whose coroutines wait only for tasks, or for a timer."""


class AsyncioLoop(Loop):
    """Make it in a task that lasts as long as the block, and that only the program would cancel."""

    unwound = asyncio.CancelledError

    def __init__(self) -> None:
        self._loop, self._sentinel = asyncio.get_running_loop(), asyncio.current_task()
        self._mailslot = Mailslot(self._loop.call_soon_threadsafe)

    @property
    def is_ending(self) -> bool:  # type: ignore[override]
        return bool(self._sentinel and self._sentinel.cancelling())

    async def wait(self, future: Future[Any]) -> None:
        woken = self._loop.create_future()
        future.when_done(lambda: self._mailslot.post(_wake, woken))
        await woken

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
        tasks = defaultdict[object, list[asyncio.Task[Any]]](list)
        for task in asyncio.all_tasks():
            tasks[_flow_of(task)].append(task)

        def is_blocked(first: asyncio.Task[Any], in_calls: set[Any]) -> bool:
            return all(
                (task in in_calls or _only_joins(task)) and not _has_a_timer(task)
                for task in tasks[_flow_of(first)]
            )

        return is_blocked


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)


def _flow_of(task: asyncio.Task[Any]) -> object:
    """`Task.get_context` came with Python 3.12."""
    contexts = (each for each in gc.get_referents(task) if isinstance(each, Context))
    return next(contexts, Context()).get(flow_here)


def _coroutines(task: asyncio.Task[Any]) -> Iterator[Any]:
    awaiting: Any = task.get_coro()
    while isinstance(awaiting, CoroutineType) and awaiting.cr_frame:
        yield awaiting
        awaiting = awaiting.cr_await


def _only_joins(task: asyncio.Task[Any]) -> bool:
    """Whether it waits for other tasks, as `gather`, `wait` and a TaskGroup do."""
    if not (coroutines := list(_coroutines(task))) or coroutines[-1].cr_await is None:
        return False
    awaited = gc.get_referents(coroutines[-1].cr_await)
    return coroutines[-1].cr_frame.f_globals["__name__"] in _JOINING or any(
        isinstance(each, asyncio.Task) or type(each).__module__ in _JOINING for each in awaited
    )


def _has_a_timer(task: asyncio.Task[Any]) -> bool:
    """In a variable, as `wait_for` has, or as the `__exit__` of a block that it is in."""
    held = (each for coroutine in _coroutines(task) for each in gc.get_referents(coroutine))
    kinds: set[type] = {
        type(each.__self__ if isinstance(each, MethodType) else each) for each in held
    }
    return any(map(_is_a_timer, kinds))


@lru_cache(maxsize=1024)  # A class is slow to say that it lacks an attribute.
def _is_a_timer(kind: type) -> bool:
    return hasattr(kind, "when") or hasattr(kind, "deadline")
