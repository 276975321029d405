"""Reading and writing files, inside the working directory only."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field

from callboard.agent.policy import Effect
from callboard.agent.tools.jobs import Cursor
from callboard.agent.tools.tool import (
    PAGE_BYTES,
    Arguments,
    Caller,
    Reply,
    broken_off,
    built_in,
    more,
    text_page,
)
from callboard.approvals.text import visible
from callboard.kernel import keys
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.store import belongs_to_a_store
from callboard.writeback import authority

PROMPT = "Files: file_read, file_write and file_edit work inside the working directory."

MAX_FILE_BYTES = 8 << 20
_CONTENT = Field(max_length=1 << 20)


def _inside(caller: Caller, given: str, *, writing: bool = False) -> Path:
    with _explained(given):
        home = caller.cwd.resolve()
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
def _explained(given: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InvalidInputError(f"{given!r} is not UTF-8 text. Use a command for it.") from None
    except OSError as error:
        raise InvalidInputError(f"Cannot use {given!r}: {error.strerror}.") from None
    except ValueError as error:
        if isinstance(error, InvalidInputError):
            raise
        raise InvalidInputError(f"{given!r} is not a path.") from None


def _read(path: Path) -> str:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InvalidInputError(f"{path.name} is not a regular file.")
    if status.st_size > MAX_FILE_BYTES:
        raise InvalidInputError(
            f"{path.name} is over {MAX_FILE_BYTES >> 20} MiB. Use a command, such as grep or sed."
        )
    return path.read_bytes().decode()


def _write(path: Path, text: str) -> None:
    """By replacement, so that a crash leaves it whole and a hard link is not written through."""
    data, existing = text.encode(), path.stat() if path.exists() else None
    if existing and not stat.S_ISREG(existing.st_mode):
        raise InvalidInputError(f"{path.name} is not a regular file.")
    if existing and not existing.st_mode & stat.S_IWUSR:
        raise InvalidInputError(f"{path.name} is read-only.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".callboard-") as folder:
        with (draft := Path(folder, "draft")).open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave an empty file in its place.
        if existing:
            draft.chmod(stat.S_IMODE(existing.st_mode))
        draft.replace(path)


def _holds_a_key(caller: Caller, path: Path) -> bool:
    return path.is_file() and caller.redact(text := _read(path)) != text


class FileRead(Arguments):
    path: str
    cursor: Cursor = Field(default=0, description="How many lines to skip.")


@built_in("files", "none", repeatable=True)
async def file_read(caller: Caller, args: FileRead) -> Reply:
    """Read a text file, or list a folder."""
    path = _inside(caller, args.path)
    with _explained(args.path):
        if path.is_dir():
            text = "\n".join(sorted(each.name + "/" * each.is_dir() for each in path.iterdir()))
        else:
            text = _read(path).removeprefix("\ufeff").replace("\r\n", "\n")
    text, onward = text_page(caller.redact(text), args.cursor, width=PAGE_BYTES // 4)
    if onward is not None:
        text = broken_off(text) + more("file_read", onward)
    return Reply(
        text.removesuffix("\n") or "(empty)", {"path": str(path)}, file=("read", args.path)
    )


class FileWrite(Arguments):
    path: str
    content: str = _CONTENT


def _effect(caller: Caller, given: str, verb: str, change: str) -> Effect:
    relative = str(_inside(caller, given, writing=True).relative_to(caller.cwd.resolve()))
    lines = [f"{verb} {caller.cwd.resolve() / relative}:", *change.split("\n")]
    summary = "\n".join(map(visible, lines))
    if authority.is_named(Path(relative).name):  # Or a model could approve its own plans.
        return Effect("authority", summary)
    return Effect("write", summary, (relative,))


@built_in(
    "files",
    "destroys",
    effect=lambda caller, args: _effect(caller, args.path, "Write", args.content),
)
async def file_write(caller: Caller, args: FileWrite) -> Reply:
    """Create or replace a text file."""
    path = _inside(caller, args.path, writing=True)
    with _explained(args.path):
        if keys.MARK in args.content and _holds_a_key(caller, path):
            raise InvalidInputError(
                f"{args.path} holds a key that you see as {keys.MARK}, and this would destroy it. "
                "Use file_edit on the other lines."
            )
        _write(path, args.content)
    return Reply(f"Wrote {args.path}.", {"path": str(path)}, file=("wrote", args.path))


class FileEdit(Arguments):
    path: str
    old: str = Field(min_length=1, max_length=1 << 20, description="Must occur exactly once.")
    new: str = _CONTENT


def _edit_effect(caller: Caller, args: FileEdit) -> Effect:
    lines = [
        f"{sign} {line}"
        for sign, text in (("-", args.old), ("+", args.new))
        for line in text.split("\n")
    ]
    return _effect(caller, args.path, "Edit", "\n".join(lines))


@built_in("files", "destroys", effect=_edit_effect)
async def file_edit(caller: Caller, args: FileEdit) -> Reply:
    """Replace one passage of a text file."""
    path = _inside(caller, args.path, writing=True)
    with _explained(args.path):
        _write(path, _edited(_read(path), args))
    return Reply(f"Edited {args.path}.", {"path": str(path)}, file=("wrote", args.path))


def _edited(text: str, args: FileEdit) -> str:
    """The model sees plain newlines, and the file keeps its own."""
    plain, old, new = (each.replace("\r\n", "\n") for each in (text, args.old, args.new))
    if (at := plain.find(old)) < 0:
        raise InvalidInputError(f"`old` is not in {args.path}. Read the file, and copy it exactly.")
    if plain.find(old, at + 1) >= 0:
        raise InvalidInputError(
            f"`old` occurs more than once in {args.path}. Give more of the text around it."
        )
    lines = text.split("\n")

    def in_the_file(offset: int) -> int:
        above = lines[: plain.count("\n", 0, offset)]
        return offset + sum(line.endswith("\r") for line in above)

    # The last line has no ending, so it goes by the one above.
    line = lines[min(plain.count("\n", 0, at), len(lines) - 2)]
    new = new.replace("\n", "\r\n") if line.endswith("\r") else new
    return text[: in_the_file(at)] + new + text[in_the_file(at + len(old)) :]
