"""Spawns one command: in a POSIX session of its own, with no terminal and default signals."""

from __future__ import annotations

import errno
import json
import os
import signal
import sys
from contextlib import suppress
from functools import cache, lru_cache

from callboard.keeper import plain, processes, resources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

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
    variables, wanted = _surroundings(order["env_file"])
    shared = {**variables, b"PWD": os.fsencode(cwd)}
    # These differ from job to job, and so are not in the file that many jobs share.
    own = {**order.get("variables", {}), "CALLBOARD_JOB": order["name"].partition(".")[0]}
    environment = _with(shared, own)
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
        if not wanted or wanted == resources.own():
            # A Python that was built for an old glibc, as conda's is, refuses `setsid`.
            with suppress(NotImplementedError):
                # With every name present, bash also tells us the order that it gives them.
                blanks = {name: value and "" for name, value in own.items()}
                if direct := plain.direct_start(argv, _with(shared, blanks)):
                    with suppress(OSError):
                        passed_on = _with(direct.environment, own)
                        return _posix_spawn(direct.argv, passed_on, pipes, direct.program)
                return _posix_spawn(argv, environment, pipes)
        return _fork(argv, environment, pipes, wanted)
    except OSError as error:
        raise LaunchError(_cannot_run(argv[0], error)) from error
    finally:
        processes.wear(own_mark)
        os.umask(own_umask)
        os.chdir("/")


def _with(variables: dict[bytes, bytes], changes: dict[str, str | None]) -> dict[bytes, bytes]:
    """A copy, in which None has unset a variable."""
    changed = variables.copy()
    for name, value in changes.items():
        if value is None:
            changed.pop(name.encode(), None)
        else:
            changed[name.encode()] = value.encode()
    return changed


def _cannot_run(program: str, error: OSError) -> str:
    hint = " An argument list is not split: pass a string to use the shell." * (" " in program)
    return f"Cannot run the program {program!r}: {error.strerror}.{hint}"


def _posix_spawn(
    argv: list[str], environment: dict[bytes, bytes], pipes: list[int], program: bytes | None = None
) -> int:
    # On macOS, the call that searches PATH would give a script with no `#!` to sh, not to bash.
    spawn = os.posix_spawn if program else os.posix_spawnp
    return spawn(
        program or argv[0],
        argv,
        environment,
        file_actions=[(os.POSIX_SPAWN_DUP2, *p) for p in zip(pipes, (1, 2, 0), strict=False)],
        setsid=True,
        setsigdef=_RESET,
        setsigmask=(),
    )


def _fork(
    argv: list[str], environment: dict[bytes, bytes], pipes: list[int], wanted: Message | None
) -> int:
    """Slower than `posix_spawn`, which cannot set resources. Nor can we: some never come back."""
    os.get_exec_path()  # It imports a module, for which the child's limits may leave no room.
    verdict, report = os.pipe()  # A successful exec closes it.
    with open(verdict, "rb") as reading:
        try:
            if not (pid := os.fork()):
                try:
                    os.setsid()
                    for pipe, descriptor in zip(pipes, (1, 2, 0), strict=False):
                        os.dup2(pipe, descriptor)
                    _become(argv, environment, wanted)
                except Exception as error:
                    os.write(report, b"%d" % (getattr(error, "errno", None) or errno.EINVAL))
                finally:
                    os._exit(127)
        finally:
            os.close(report)
        if number := int(reading.read() or 0):
            raise OSError(number, os.strerror(number))
    return pid


def _become(argv: list[str], environment: dict[bytes, bytes], wanted: Message | None) -> NoReturn:
    if wanted and (shortfalls := "; ".join(resources.take_on(wanted))):
        notice = (
            f"callboard: The system forbids this command what its caller has. It runs with "
            f"{shortfalls}. This store's keeper was started with less, and leaves when the store "
            "is closed and its commands have ended.\n"
        )
        os.write(2, notice.encode())
    for number in _RESET:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.execvpe(argv[0], argv, environment)


def main(env_file: str, *argv: str) -> None:
    """Stands between a keeper of protocol 1 and a command, to give it its caller's resources."""
    variables, wanted = _surroundings(env_file)  # Python has added to those that we were given.
    from_keeper = {name: os.environb[name] for name in (b"PWD", b"CALLBOARD_JOB")}
    try:
        _become(list(argv), variables | from_keeper, wanted)
    except OSError as error:
        print(_cannot_run(argv[0], error), file=sys.stderr)
        sys.exit(127)


@cache
def _own_mark() -> int | None:
    return processes.mark_of(0)


@lru_cache(maxsize=16)
def _surroundings(path: str) -> tuple[dict[bytes, bytes], Message | None]:
    """The variables, and the resources, which are the entry that has no name."""
    with open(path, "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0") if entry]
    if withheld := [os.fsdecode(name) for name, equals, _ in entries if not equals]:
        raise LaunchError(f"The store no longer has its {', '.join(withheld)}. Retry it.")
    variables = {name: value for name, _, value in entries}
    return variables, json.loads(variables.pop(b"", b"null"))
