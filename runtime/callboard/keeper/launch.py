"""Spawns one command: in a POSIX session of its own, with no terminal and default signals."""

from __future__ import annotations

import os
import signal
from functools import cache, lru_cache

from callboard.keeper import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callboard.keeper.log import Message

_RESET = (signal.SIGPIPE, signal.SIGXFSZ)  # The keeper itself must go on ignoring these.


class LaunchError(Exception):
    """The command did not start. The text is for the user."""


def stop_ignoring_signals() -> None:
    """An ignored signal is inherited: from whoever started us, and by every command."""
    for number in signal.valid_signals().difference(_RESET):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def launch(order: Message, mark: int) -> tuple[int, int, int, int | None]:
    """Returns the pid, and our ends of its stdout, stderr and stdin, all non-blocking."""
    ours: list[int] = []
    theirs: list[int] = []
    try:
        for _ in range(3 if order["stdin"] else 2):
            read, write = os.pipe()
            mine, other = (write, read) if len(ours) == 2 else (read, write)
            ours.append(mine)
            theirs.append(other)
            os.set_blocking(mine, False)
        pid = _spawn(order, mark, theirs)
    except BaseException:
        for descriptor in ours:
            os.close(descriptor)
        raise
    finally:
        for descriptor in theirs:
            os.close(descriptor)
    return pid, ours[0], ours[1], ours[2] if order["stdin"] else None


def _spawn(order: Message, mark: int, pipes: list[int]) -> int:
    argv, cwd = order["argv"], order["cwd"]
    environment = {
        **_environment(order["env_file"]),
        b"PWD": os.fsencode(cwd),
        b"CALLBOARD_JOB": order["name"].partition(".")[0].encode(),
    }
    # posix_spawn has no directory argument and searches our own PATH. We have one thread, so we
    # can take on the command's for a moment. Our stdin, which it inherits, is /dev/null.
    try:
        os.chdir(cwd)
    except OSError as error:
        raise LaunchError(f"Cannot enter the directory {cwd!r}: {error.strerror}.") from error
    os.putenv("PATH", environment.get(b"PATH", os.defpath.encode()))
    own_mark = _own_mark()
    processes.wear(mark)
    own_umask = os.umask(order["umask"])
    try:
        return os.posix_spawnp(
            argv[0],
            argv,
            environment,
            file_actions=[(os.POSIX_SPAWN_DUP2, *p) for p in zip(pipes, (1, 2, 0), strict=False)],
            setsid=True,
            setsigdef=_RESET,
            setsigmask=(),
        )
    except OSError as error:
        hint = " An argument list is not split: pass a string to use the shell." * (" " in argv[0])
        raise LaunchError(f"Cannot run the program {argv[0]!r}: {error.strerror}.{hint}") from error
    finally:
        processes.wear(own_mark)
        os.umask(own_umask)
        os.chdir("/")


@cache
def _own_mark() -> int | None:
    return processes.mark_of(0)


@lru_cache(maxsize=16)
def _environment(path: str) -> dict[bytes, bytes]:
    with open(path, "rb") as file:
        pairs = (entry.partition(b"=") for entry in file.read().split(b"\0"))
        return {name: value for name, _, value in pairs if name}
