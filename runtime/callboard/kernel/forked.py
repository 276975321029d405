"""A child made by `fork` has a copy of its parent's runtime, and must never work it.

The copy has no threads, so waiting on it hangs. It shares the parent's poller and journal, so
running it would take the parent's wake-ups, and closing it would end the parent's jobs.

A child that leaves an async block or a job by an exception exits there, with no outer `finally` and
no `atexit`, since the event loop is its parent's. One that reaches the end of either, or yields to
Trio, says so and exits with 1. A child may leave a sync program's block as usual.
"""

import os
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import trio

from callboard.kernel.errors import CallboardError

_NO_HANDLES = (
    "This process was forked from the one that opened the runtime, and cannot use its handles. "
    "Start it with multiprocessing's `spawn` and have it open the store, or use `process=True`."
)
_NO_WAY_ON = (
    "A forked child cannot go back to its parent's event loop, nor on past the block or the job "
    "in which it was forked. End it with `sys.exit` or `os._exit`."
)

_blocks = Counter[int]()
"""How many runtimes are open on each thread's Trio."""


class Parent:
    """The process that made this. As a context manager, it ends a child that leaves the block."""

    def __init__(self) -> None:
        self._pid = os.getpid()

    @property
    def is_here(self) -> bool:
        return os.getpid() == self._pid

    def check(self) -> None:
        if not self.is_here:
            raise CallboardError(_NO_HANDLES)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not self.is_here:
            _end(error)


@contextmanager
def kept_from_children() -> Iterator[None]:
    """For a runtime's block on Trio. A child ends as it leaves that, or yields to the loop."""
    _blocks[thread := threading.get_ident()] += 1
    try:
        with Parent():
            yield
    finally:
        _blocks[thread] -= 1
        if not _blocks[thread]:
            del _blocks[thread]


class _EndAtTheLoop(trio.abc.Instrument):
    def after_task_step(self, task: trio.lowlevel.Task) -> None:
        _end(None)


def _guard_the_loop() -> None:
    if threading.get_ident() in _blocks:
        with suppress(RuntimeError):  # Between the steps of a guest run, there is none to guard.
            trio.lowlevel.add_instrument(_EndAtTheLoop())
    _blocks.clear()


def _end(error: BaseException | None) -> NoReturn:
    """With the code and the message that Python would give, but none of its clean-up."""
    code: object = error.code if isinstance(error, SystemExit) else 1 if error else _NO_WAY_ON
    try:
        if error and not isinstance(error, SystemExit):
            traceback.print_exception(error)
        if not isinstance(code, int | None):
            print(code, file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code or 0 if isinstance(code, int | None) else 1)


os.register_at_fork(after_in_child=_guard_the_loop)
