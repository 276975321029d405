"""The host's process. Its session id changes at a clear, so its pid ties a hook to its server."""

import os
import select
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

_SHELLS = {"sh", "ash", "dash", "bash", "zsh", "ksh", "fish"}
_SLACK_S = 2.0
_PIDFD_OPEN = 434


class _Ancestor(NamedTuple):
    name: str
    parent: int
    started_at: float


if sys.platform == "linux":

    def _look_up(pid: int) -> _Ancestor | None:
        try:
            head, _, tail = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")
        except OSError:
            return None
        state, parent, *rest = tail.split()
        age_s = time.clock_gettime(time.CLOCK_BOOTTIME) - int(rest[17]) / os.sysconf("SC_CLK_TCK")
        name = os.fsdecode(head.partition(b"(")[2])
        return None if state == b"Z" else _Ancestor(name, int(parent), time.time() - age_s)

    def _await_exit(pid: int) -> None:
        import ctypes  # A Python that was built for an old glibc lacks `os.pidfd_open`.

        select.select([ctypes.CDLL(None).syscall(_PIDFD_OPEN, pid, 0)], [], [])

else:

    def _look_up(pid: int) -> _Ancestor | None:
        from calendar import timegm

        from callboard.keeper.processes import ask_ps

        for _, parent, _, name, started in ask_ps([pid]):
            name = os.path.basename(name).lstrip("-")
            return _Ancestor(name, parent, timegm(time.strptime(started)))
        return None

    def _await_exit(pid: int) -> None:
        exits = select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)
        select.kqueue().control([exits], 1)


def host_pid() -> int:
    """Only the nearest that is not a shell: a host further up has started ours, and is another."""
    pid = os.getppid()
    while (process := _look_up(pid)) and process.name in _SHELLS and process.parent > 1:
        pid = process.parent
    return pid


def has_lived_since(pid: int | None, moment: float) -> bool:
    """False for a process that has only been given the pid of one that has gone."""
    process = _look_up(pid) if pid else None
    return process is not None and process.started_at <= moment + _SLACK_S


def exit_with(pid: int) -> None:
    def watch() -> None:
        try:
            _await_exit(pid)
        finally:
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
