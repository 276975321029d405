"""The files that tools may touch: text, inside the working directory, and outside any store."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from callboard.kernel import oserrors
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.store import belongs_to_a_store

MAX_FILE_BYTES = 8 << 20


def inside(cwd: Path, given: str, *, writing: bool = False) -> Path:
    with explained(given):
        home = cwd.resolve()
        path = Path(os.path.realpath(home / given))
        # At a loop of links, realpath gives up and leaves the links after it unresolved.
        if not path.is_relative_to(home) or os.path.realpath(path) != str(path):
            raise InvalidInputError(f"{given!r} is, or leads, outside {home}.")
        if belongs_to_a_store(path):
            raise InvalidInputError(
                f"{given!r} is part of Callboard's store, which tools may not touch."
            )
    if writing and ".git" in (part.lower() for part in path.relative_to(home).parts):
        raise InvalidInputError(
            f"{given!r} is Git's own, and a change there can run commands. Use git."
        )
    return path


@contextmanager
def explained(given: str) -> Iterator[None]:
    try:
        with oserrors.explained(f"use {given!r}", InvalidInputError):
            yield
    except UnicodeError:
        raise InvalidInputError(f"{given!r} is not UTF-8 text. Use a command for it.") from None
    except ValueError as error:
        if isinstance(error, InvalidInputError):
            raise
        raise InvalidInputError(f"{given!r} is not a path.") from None


def read_bytes(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InvalidInputError(f"{path.name} is not a regular file.")
    if status.st_size > MAX_FILE_BYTES:
        raise InvalidInputError(
            f"{path.name} is over {MAX_FILE_BYTES >> 20} MiB. Use a command, such as grep or sed."
        )
    return path.read_bytes()


def read_text(path: Path) -> str:
    if b"\0" in (data := read_bytes(path)):  # UTF-16 with no mark would pass for UTF-8.
        raise UnicodeError
    return data.decode()
