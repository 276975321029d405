"""Descriptors that a forked child must not keep.

A worker made by `multiprocessing` can outlive a crash of its parent. With the parent's lock it
would keep the store taken, and with its sockets it would keep their peers waiting.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_private: set[int] = set()


@contextmanager
def private(descriptor: int) -> Iterator[None]:
    """Leave the block before closing `descriptor`, or as soon after as you can."""
    _private.add(descriptor)
    try:
        yield
    finally:
        _private.discard(descriptor)


def _disown() -> None:
    # Replaced, not closed: the child still has the objects, and may close them itself.
    if _private:
        null = os.open(os.devnull, os.O_RDWR)
        for descriptor in _private:
            os.dup2(null, descriptor, inheritable=False)
        os.close(null)
        _private.clear()


os.register_at_fork(after_in_child=_disown)
