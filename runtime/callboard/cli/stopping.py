"""Makes SIGTERM an orderly stop, like Ctrl-C."""

import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

T = TypeVar("T")


def run_until_stopped(main: Callable[[], Awaitable[T]]) -> T:
    """As `trio.run`, and SIGTERM too raises KeyboardInterrupt where Trio finds it safe.

    A shell starts a background program with SIGINT ignored, and Trio then installs no handler.
    So Trio is shown the default one, and the inherited choice is put back once we have Trio's.
    """
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)

    async def stoppable() -> T:
        interrupt = signal.getsignal(signal.SIGINT)
        assert callable(interrupt)
        signal.signal(signal.SIGTERM, lambda _, frame: interrupt(signal.SIGINT, frame))
        if inherited == signal.SIG_IGN:
            signal.signal(signal.SIGINT, inherited)
        return await main()

    try:
        return trio.run(stoppable)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
