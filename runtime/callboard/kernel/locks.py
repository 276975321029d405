"""Taking turns between processes. These calls block, so make them in a thread."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from callboard.kernel import forks
from callboard.kernel.errors import CallboardError

_PATIENCE_S = 120


def poll(done: Callable[[], bool], seconds: float) -> bool:
    """Whether `done` came true in that time."""
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


@contextmanager
def locked(path: Path, guards: Path) -> Iterator[int]:
    """Hold the file `path`, and give its descriptor. The system lets go if the process dies.

    It waits for up to two minutes.
    """
    descriptor = -1

    def take() -> bool:
        nonlocal descriptor
        # Opened anew each time, since the holder may delete the folder.
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(BlockingIOError, FileNotFoundError), ExitStack() as attempt:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            attempt.callback(os.close, descriptor)
            attempt.enter_context(forks.private(descriptor))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Closing would not do, as a program that inherited it may live on.
            attempt.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                held.push(attempt.pop_all())
                return True
        return False

    with ExitStack() as held:
        if not poll(take, _PATIENCE_S):
            raise CallboardError(f"Another process has been writing {guards} for two minutes.")
        yield descriptor
