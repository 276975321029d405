"""Ends a worker process with all that it has started, also when its parent has died.

A thread could not watch for that death: C code may hold the GIL for ever. So a fork does, by
reading a pipe that only the parent has open for writing.

Outside Linux, a child that has left both its parent and its process group is missed.
"""

import os
import signal
import time
from contextlib import suppress

from callboard.keeper.processes import GRACE_S, Census, send, wear


def post(mark: int) -> None:
    """In a worker that has no thread yet, and has that pipe as its stdin."""
    wear(mark)
    worker = os.getpid()
    if not os.fork():
        try:
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            os.read(0, 1)
            end_family(worker, mark)
        finally:
            os._exit(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)


def end_family(worker: int, mark: int) -> None:
    """The caller is in the worker's group or has not reaped it, so that id is still its own."""
    deadline = time.monotonic() + GRACE_S
    with suppress(OSError):
        while time.monotonic() < deadline and (
            family := [each for each in Census().family(worker, mark) if each.pid != os.getpid()]
        ):
            send(family, signal.SIGKILL)
            time.sleep(0.002)
    with suppress(ProcessLookupError, PermissionError):  # A census needs a free descriptor.
        os.killpg(worker, signal.SIGKILL)
