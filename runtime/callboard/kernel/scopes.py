"""Small additions to Trio."""

import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from functools import partial
from typing import TypeVar

import trio

T = TypeVar("T")


@asynccontextmanager
async def open_nursery(*, background: bool = False) -> AsyncIterator[trio.Nursery]:
    """A nursery from which a lone exception leaves unwrapped."""
    try:
        async with trio.open_nursery(strict_exception_groups=True) as nursery:
            yield nursery
            if background:
                nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        errors = [error for error in group.exceptions if not isinstance(error, trio.Cancelled)]
        if len(errors) > 1:
            raise
        lone = (errors or group.exceptions)[0]
    else:
        return
    context = lone.__context__
    try:
        raise lone
    finally:
        lone.__context__ = context


def open_background() -> AbstractAsyncContextManager[trio.Nursery, bool | None]:
    """Such a nursery, whose tasks are cancelled when its block ends."""
    return open_nursery(background=True)


async def finish_in_thread(work: Callable[[], None]) -> None:
    """As `trio.to_thread.run_sync`, without the two checkpoints that would slow each commit."""
    task, token = trio.lowlevel.current_task(), trio.lowlevel.current_trio_token()
    deliver = partial(token.run_sync_soon, trio.lowlevel.reschedule, task)
    trio.lowlevel.start_thread_soon(work, deliver)
    await trio.lowlevel.wait_task_rescheduled(lambda _: trio.lowlevel.Abort.FAILED)


def clock_is_virtual() -> bool:
    return hasattr(trio.lowlevel.current_clock(), "autojump_threshold")


async def off_loop(work: Callable[[], T], *, writes: bool = False) -> T:
    """Run `work` in a thread, unless the clock is virtual and would jump to the next time-out.

    A cancel waits for work that `writes`, and leaves any other to finish unheard.
    """
    if clock_is_virtual():
        await trio.lowlevel.checkpoint()
        return work()
    return await trio.to_thread.run_sync(work, abandon_on_cancel=not writes)


def move_on_after_real(
    seconds: float, *, shield: bool = False
) -> AbstractContextManager[trio.CancelScope, bool | None]:
    """For waits on processes and disks, which a virtual clock would cut short at once."""
    if clock_is_virtual():
        return _timed_by_thread(seconds, shield)
    return trio.move_on_after(seconds, shield=shield)


@contextmanager
def _timed_by_thread(seconds: float, shield: bool) -> Iterator[trio.CancelScope]:
    token = trio.lowlevel.current_trio_token()

    def expire() -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(scope.cancel)

    with trio.CancelScope(shield=shield) as scope:
        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            yield scope
        finally:
            timer.cancel()
