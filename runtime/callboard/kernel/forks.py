"""What a child process must not do: keep its parent's descriptors, or run its parent's script.

A worker made by `multiprocessing` can outlive a crash of its parent. With the parent's lock it
would keep the store taken, and with its sockets it would keep their peers waiting.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from weakref import WeakSet

from callboard.kernel.errors import CallboardError

_private: set[int] = set()
_private_files: WeakSet[IO[bytes]] = WeakSet()
_importing = threading.Event()
"""For all threads: a program that does not use Trio opens its runtime on another."""


@contextmanager
def importing_for_a_job() -> Iterator[None]:
    _importing.set()
    try:
        yield
    finally:
        _importing.clear()


def check_not_importing() -> None:
    if _importing.is_set():
        raise CallboardError(
            "This module opens a runtime as it is imported, so a worker process cannot take a "
            'function from it. Put that under `if __name__ == "__main__":`.'
        )


@contextmanager
def private(descriptor: int) -> Iterator[None]:
    """Leave the block before closing `descriptor`, or as soon after as you can."""
    _private.add(descriptor)
    try:
        yield
    finally:
        _private.discard(descriptor)


def private_until_closed(file: IO[bytes]) -> None:
    """For a file that other code closes, at a moment that we do not see."""
    _private_files.add(file)


def _disown() -> None:
    _private.update(file.fileno() for file in _private_files if not file.closed)
    _private_files.clear()
    # Replaced, not closed: the child still has the objects, and may close them itself.
    if _private:
        null = os.open(os.devnull, os.O_RDWR)
        for descriptor in _private:
            os.dup2(null, descriptor, inheritable=False)
        os.close(null)
        _private.clear()


os.register_at_fork(after_in_child=_disown)
