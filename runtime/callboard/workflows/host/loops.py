"""Where a workflow's code runs: on Trio, on asyncio, or in a thread of its own."""

import math
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from types import FrameType
from typing import Any, TypeVar

import trio

from callboard.client.hosts.future import Future
from callboard.jobs.functions.threads import Mailslot
from callboard.workflows.host import deadlines

T = TypeVar("T")

_SETTLING_TURNS = 12
"""Enough for an outcome to rise through a few nested waits, and for their cancels to come down."""


class Unwound(BaseException):
    """The workflow is leaving this process. Let it pass."""


class Loop:
    """A thread, which has no loop and one branch. Its coroutines block, and never suspend."""

    unwound: type[BaseException] = Unwound
    """What a closed flow raises."""
    is_ending = False
    """Whether the program is cancelling every task, so that no cancel is the workflow's own."""

    async def wait(self, future: Future[Any]) -> None:
        """Any thread may set the future."""
        future.block()

    async def checkpoint(self) -> None:
        pass

    async def heed_cancel(self) -> None:
        """Raise if the caller is cancelled already."""

    async def settle(self) -> None:
        """Let all that follows at once from the last outcome happen."""
        for _ in range(_SETTLING_TURNS):
            await self.checkpoint()

    def branch(self) -> Any:
        """The caller's task, or None if it is under a deadline that `flow` was not given."""
        return threading.current_thread()

    def coroutine_beside(self, first: Any) -> Any:
        """That of the caller's task, unless it is the workflow's first branch."""
        return None

    def watch_timers(self, first: Any) -> None:
        """A call is about to open, in the workflow that has this first branch."""

    def queued(self, first: Any) -> list[Any]:
        """The coroutines of the workflow's tasks that wait for a lock or a semaphore."""
        return []

    def shielded(self) -> AbstractContextManager[object]:
        return nullcontext()

    async def within(self, seconds: float, work: Callable[[], Awaitable[T]]) -> list[T]:
        """Its result, or nothing if it took too long and was cancelled."""
        raise NotImplementedError

    def cancel(self, branches: Iterable[Any]) -> None:
        """For a loop whose tasks no scope of Trio's reaches."""

    def onlooker(self) -> Callable[[Any, set[Any]], bool]:
        """A function that says whether a workflow can be moved only by its open calls.

        It takes the workflow's first branch and those that are in calls. It is good until the loop
        next runs.
        """
        return lambda first, in_calls: in_calls == {first}


class TrioLoop(Loop):
    def __init__(self) -> None:
        self._thread, self._mailslot = threading.get_ident(), Mailslot()

    async def wait(self, future: Future[Any]) -> None:
        done = trio.Event()

        def wake() -> None:
            if threading.get_ident() == self._thread:
                done.set()
            else:
                self._mailslot.post(done.set)

        future.when_done(wake)
        await done.wait()

    async def checkpoint(self) -> None:
        await trio.lowlevel.checkpoint()

    async def heed_cancel(self) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()

    def branch(self) -> Any:
        has_deadline = trio.current_effective_deadline() < math.inf
        return None if has_deadline else trio.lowlevel.current_task()

    def coroutine_beside(self, first: Any) -> Any:
        return None if (task := trio.lowlevel.current_task()) is first else task.coro

    def watch_timers(self, first: Any) -> None:
        deadlines.watch(first)

    def queued(self, first: Any) -> list[Any]:
        found = [each for child in deadlines.children_of(first) for each in self.queued(child)]
        is_queued = any(acquires(frame) for frame, _ in first.iter_await_frames())
        return [first.coro, *found] if is_queued else found

    def shielded(self) -> AbstractContextManager[object]:
        return trio.CancelScope(shield=True)

    async def within(self, seconds: float, work: Callable[[], Awaitable[T]]) -> list[T]:
        with trio.move_on_after(seconds):
            return [await work()]
        return []

    def onlooker(self) -> Callable[[Any, set[Any]], bool]:
        return _is_blocked


def _is_blocked(task: trio.lowlevel.Task, in_calls: set[Any]) -> bool:
    """It is in a call or at the end of a nursery, and so are all the tasks beneath it."""
    frames = (frame for frame, _ in task.iter_await_frames())
    if task not in in_calls and not any(map(_ends_a_nursery, frames)):
        return False
    return all(_is_blocked(child, in_calls) for child in deadlines.children_of(task))


def acquires(frame: FrameType) -> bool:
    """Trio, asyncio and AnyIO all name it so, for locks, semaphores and limiters."""
    return frame.f_code.co_name.startswith("acquire")


def _ends_a_nursery(frame: FrameType) -> bool:
    module: str = frame.f_globals.get("__name__", "")
    return module.startswith("trio._core") and frame.f_code.co_name == "__aexit__"
