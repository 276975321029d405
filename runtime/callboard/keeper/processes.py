"""Finds the processes that belong to a command.

A process group misses a child that calls `setsid`, and an environment marker misses `env -i`.
So on Linux each command is marked with a random soft `RLIMIT_LOCKS`: a limit that the kernel no
longer enforces, that every descendant inherits, and that `prlimit` reads from outside. Elsewhere
we have the group and the parent links, and miss a child that has left both.
"""

from __future__ import annotations

import os
import resource
import signal
import sys
import time
from collections import defaultdict, namedtuple
from contextlib import suppress
from functools import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable, Iterator

GRACE_S = 2.0
"""How long a process has between SIGTERM and SIGKILL, and then to vanish."""

_LISTINGS = 16
_MARKED = 0x20
_RLIMIT_LOCKS = 10
_PR_SET_CHILD_SUBREAPER = 36

Process = namedtuple("Process", "pid parent group name birth")


if sys.platform == "linux":

    def adopt_orphans() -> None:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def mark_of(pid: int) -> int | None:
        try:
            return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
        except OSError:
            return None

    def wear(mark: int | None) -> None:
        """Give this process, and so its next child, a mark."""
        if mark is not None:
            with suppress(ValueError, OSError):  # Under a finite hard limit we do without.
                resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))

    def may_have_left_some(leader: int, mark: int, leaders: Container[int]) -> bool:
        """A quick check after `leader` has exited: whatever it left is now below this process."""
        try:
            children = _read("/proc/thread-self/children")
        except OSError:  # Not every kernel has that file, and we may have no descriptor for it.
            return True
        orphans = [pid for pid in map(int, children.split()) if pid not in leaders]
        return any(mark_of(pid) in (mark, None) or os.getpgid(pid) == leader for pid in orphans)

    def _read(path: str) -> bytes:
        """With half the system calls of `open`, since every command costs two of these."""
        descriptor, data = os.open(path, os.O_RDONLY), b""
        try:
            while more := os.read(descriptor, 4096):
                data += more
        finally:
            os.close(descriptor)
        return data

    @cache
    def _boot() -> str:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read(8)

    def _all_pids() -> Iterator[int]:
        """Lists again until nothing is new, or a process could hide by forking and exiting."""
        seen: set[str] = set()
        for _ in range(_LISTINGS):
            if not (new := [n for n in os.listdir("/proc") if n.isdigit() and n not in seen]):
                return
            seen.update(new)
            yield from map(int, new)

    def _look_up(pids: Iterable[int] | None) -> Iterator[Process]:
        for pid in pids or _all_pids():
            try:
                head, _, rest = _read(f"/proc/{pid}/stat").rpartition(b") ")
            except (FileNotFoundError, ProcessLookupError, PermissionError):
                continue
            fields = rest.split()
            # A process whose first thread has left shows as a zombie while its others run.
            if fields and (fields[0] not in b"ZX" or int(fields[17]) > 1):
                name = head.partition(b"(")[2].decode(errors="replace")
                born = f"{_boot()}:{int(fields[19])}"
                yield Process(pid, int(fields[1]), int(fields[2]), name, born)

else:

    def adopt_orphans() -> None:
        """Only Linux has subreapers."""

    def mark_of(pid: int) -> int | None:
        return None

    def wear(mark: int | None) -> None:
        """Only Linux can read another process's limits."""

    def may_have_left_some(leader: int, mark: int, leaders: Container[int]) -> bool:
        try:
            os.killpg(leader, 0)
        except OSError:
            return False
        return True

    def _look_up(pids: Iterable[int] | None) -> Iterator[Process]:
        return ask_ps(pids)


def ask_ps(pids: Iterable[int] | None) -> Iterator[Process]:
    """The process table by the POSIX tool, for systems without `/proc`."""
    import subprocess

    which = ["-p", ",".join(map(str, pids))] if pids else ["-A"]
    columns = [f"-o{column}=" for column in ("pid", "ppid", "pgid", "state", "lstart", "comm")]
    listing = subprocess.run(
        ["/bin/ps", *which, *columns], capture_output=True, env={"LC_ALL": "C", "TZ": "UTC"}
    )
    for row in listing.stdout.decode(errors="replace").splitlines():
        pid, parent, group, state, *started, name = row.split(None, 9)
        if not state.startswith("Z"):
            yield Process(int(pid), int(parent), int(group), name, " ".join(started))


def new_mark() -> int:
    return _MARKED << 56 | int.from_bytes(os.urandom(7))


def is_inside_a_job() -> bool:
    """The mark outlasts `env -i`."""
    return "CALLBOARD_JOB" in os.environ or (mark_of(os.getpid()) or 0) >> 56 == _MARKED


def birth(pid: int) -> str | None:
    """A token that tells a living process from any other that has had its pid.

    None if there is no such process. Raises OSError if we cannot look, as with no free descriptor.
    """
    return next((process.birth for process in _look_up([pid])), None)


def has_died(pid: int, born: str | None) -> bool:
    """Whether the process with that `birth` is known to be gone. False while we cannot look."""
    try:
        return birth(pid) != born
    except OSError:
        return False


class Census:
    """All living processes at one moment, taken once for however many commands need it."""

    def __init__(self) -> None:
        self._by_parent: defaultdict[int, list[Process]] = defaultdict(list)
        self._by_group: defaultdict[int | None, list[Process]] = defaultdict(list)
        self._by_mark: defaultdict[int | None, list[Process]] = defaultdict(list)
        for process in _look_up(None):
            self._by_parent[process.parent].append(process)
            self._by_group[process.group].append(process)
            self._by_mark[mark_of(process.pid)].append(process)

    def family(self, group: int | None, mark: int) -> list[Process]:
        """The processes in `group` or with `mark`, and their descendants, parents first."""
        found: dict[int, Process] = {}
        frontier = self._by_group[group] + self._by_mark[mark]
        while frontier:
            process = frontier.pop()
            if process.pid not in found:
                found[process.pid] = process
                frontier += self._by_parent[process.pid]
        # A shell that saw its child end before its own signal came would run its next statement.
        ordered = [process for process in found.values() if process.parent not in found]
        for process in ordered:
            ordered += self._by_parent[process.pid]
        return ordered


def send(processes: Iterable[Process], *signals: int) -> None:
    for process in processes:
        for number in signals:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, number)


def end_survivors(commands: Iterable[tuple[int | None, str | None, int]]) -> None:
    """End what is left of a dead keeper's commands, each given as (pid, birth, mark).

    A pid counts only if its birth matches, so a process that has reused it is never signalled.
    """
    families = [
        (pid if pid and born and birth(pid) == born else None, mark) for pid, born, mark in commands
    ]
    started, asked = time.monotonic(), False
    while (elapsed := time.monotonic() - started) < 2 * GRACE_S:
        census = Census()
        survivors = [process for family in families for process in census.family(*family)]
        survivors = [process for process in survivors if process.pid != os.getpid()]
        if not survivors:
            return
        if elapsed > GRACE_S:
            send(survivors, signal.SIGKILL)
        elif not asked:
            send(survivors, signal.SIGTERM, signal.SIGCONT)
            asked = True
        time.sleep(0.02)
