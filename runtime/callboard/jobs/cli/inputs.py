"""The inputs that fill a command's placeholders, from a file or from stdin.

Braces that follow `find -exec`, `xargs -I {}`, `fd -x` or `parallel` are that program's, and do not
make `run` read stdin. With a terminal or `/dev/null` there, a command runs once as it is written. A
silent pipe is waited for. With an empty one, the command is not run if a placeholder has no quotes
around it, and otherwise runs once as it is written.
"""

import codecs
import fcntl
import os
import re
import select
import stat
import sys
import termios

from callboard.jobs.handles.starts import gather
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.oserrors import explained

MAX_BYTES = 32 << 20
_SILENCE_S = 2
_ENDED_BY_NUL = re.compile(rb"(?!\Z)([^\0]*+)\0?")
_LINE = re.compile(rb"[^\n]+")


def stdin_may_have_some() -> bool:
    """Not if it is a terminal or /dev/null, which are devices, or if it is closed."""
    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(0).st_mode)


def waits_in_a_pipe() -> bool:
    """Whether stdin is a pipe that holds some bytes. It takes none of them."""
    if sys.stdin is None or not stat.S_ISFIFO(os.fstat(0).st_mode):
        return False
    return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))


def read(path: str, *, null: bool, if_silent: str | None = None) -> list[str]:
    """`-` is stdin. A name is any bytes. A list of lines may have a BOM, CRLF and blank lines."""
    name = "stdin" if path == "-" else path
    data = bytearray()
    with (
        explained(f"read {name}", InvalidInputError),
        open(0 if path == "-" else path, "rb", buffering=0, closefd=path != "-") as file,
    ):
        while len(data) <= MAX_BYTES:
            if not select.select([file], [], [], _SILENCE_S if if_silent else None)[0]:
                print(if_silent, file=sys.stderr)
                if_silent = None
            elif piece := file.read(1 << 16):
                data += piece
            else:
                break
        else:
            raise InvalidInputError(f"{name} has over {MAX_BYTES >> 20} MiB. Use batches.")
    if null:
        return gather(os.fsdecode(bytes(each[1])) for each in _ENDED_BY_NUL.finditer(data))
    if 0 in data:
        raise InvalidInputError(
            f"{name} has a NUL. If that ends each name, add -0. If it is UTF-16, save it as UTF-8."
        )
    # Any line may have a BOM, since `cat` joins lists.
    lines = (each[0].removeprefix(codecs.BOM_UTF8) for each in _LINE.finditer(bytes(data)))
    return gather(os.fsdecode(line.removesuffix(b"\r")) for line in lines if line.strip())
