"""Two small additions to Trio's scopes."""

import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import trio


@asynccontextmanager
async def open_background() -> AsyncIterator[trio.Nursery]:
    """A nursery whose tasks end with the block. A lone exception leaves unwrapped."""
    try:
        async with trio.open_nursery(strict_exception_groups=True) as nursery:
            yield nursery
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


@contextmanager
def move_on_after_real(seconds: float, *, shield: bool = False) -> Iterator[trio.CancelScope]:
    """For waits on processes and disks, which a virtual clock would cut short at once."""
    if not hasattr(trio.lowlevel.current_clock(), "autojump_threshold"):
        with trio.move_on_after(seconds, shield=shield) as scope:
            yield scope
        return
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
