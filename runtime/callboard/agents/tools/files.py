"""Reading and writing files, inside the working directory only."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field

from callboard.agents.approvals.text import visible
from callboard.agents.conversations.readings import Seen, get_reading, note_edit, note_reading
from callboard.agents.policy import Effect
from callboard.agents.tools import lines
from callboard.agents.tools.tool import (
    PAGE_BYTES,
    Arguments,
    Reply,
    ToolContext,
    broken_off,
    built_in,
    more,
    text_page,
)
from callboard.jobs.tools import Cursor
from callboard.kernel import api_keys
from callboard.kernel.errors import InvalidInputError, StaleError
from callboard.kernel.files import beside, drafted
from callboard.kernel.oserrors import explained
from callboard.kernel.store import belongs_to_a_store
from callboard.writeback import authority

PROMPT = "Files: file_read, file_write and file_edit work inside the working directory."

MAX_FILE_BYTES = 8 << 20
_CONTENT = Field(max_length=1 << 20)


def _inside(ctx: ToolContext, given: str, *, writing: bool = False) -> Path:
    with _explained(given):
        home = ctx.cwd.resolve()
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
        with explained(f"use {given!r}", InvalidInputError):
            yield
    except UnicodeError:
        raise InvalidInputError(f"{given!r} is not UTF-8 text. Use a command for it.") from None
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
    if b"\0" in (data := path.read_bytes()):  # UTF-16 with no mark would pass for UTF-8.
        raise UnicodeError
    return data.decode()


def _read_to_change(path: Path) -> str:
    if not (status := path.stat()).st_mode & stat.S_IWUSR:
        raise InvalidInputError(f"{path.name} is read-only.")
    text = _read(path)
    if status.st_nlink > 1:
        raise InvalidInputError(
            f"{path.name} has {status.st_nlink} hard links. A change would either part them, or "
            "reach names that nobody approved. Use a command for it."
        )
    return text


def _write(path: Path, before: str, text: str) -> None:
    """By replacement, so that a crash leaves it whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafted(beside(path), text.encode(), like=path) as draft:
        if (_read(path) if path.exists() else "") != before:  # The sync can take a while.
            raise StaleError(f"{path.name} changed just now. Nothing was written. Read it again.")
        draft.replace(path)


def _name_of(path: Path) -> str:
    return hashlib.sha256(bytes(path)).hexdigest()


def _version(text: str) -> str:
    return hashlib.sha256(lines.plain(text).encode()).hexdigest()


class FileRead(Arguments):
    path: str
    cursor: Cursor = Field(default=0, description="How many lines to skip.")


@built_in("files", "none", repeatable=True)
async def file_read(ctx: ToolContext, args: FileRead) -> Reply:
    """Read a text file, or list a folder."""
    path = _inside(ctx, args.path)
    with _explained(args.path):
        if path.is_dir():
            names = sorted(each.name + "/" * each.is_dir() for each in path.iterdir())
            shown, version = "\n".join(names), None
        else:
            shown, version = lines.plain(text := _read(path)), _version(text)
    page, onward = text_page(await ctx.show(shown), args.cursor, width=PAGE_BYTES // 4)
    if version:
        await ctx.client.call(
            note_reading(
                session=ctx.session,
                file=_name_of(path),
                version=version,
                cursor=args.cursor,
                onward=onward,
            )
        )
    if onward is not None:
        page = broken_off(page) + more("file_read", onward)
    elif not page.endswith("\n\n"):  # Or writing it back would lose a blank last line.
        page = page.removesuffix("\n")
    return Reply(page or "(empty)", {"path": str(path)}, file=("read", args.path))


class FileWrite(Arguments):
    path: str
    content: str = _CONTENT


def _effect(ctx: ToolContext, given: str, verb: str, change: str) -> Effect:
    relative = str(_inside(ctx, given, writing=True).relative_to(ctx.cwd.resolve()))
    rows = [f"{verb} {ctx.cwd.resolve() / relative}:", *change.split("\n")]
    summary = "\n".join(map(visible, rows))
    if authority.is_named(Path(relative).name):  # Or a model could approve its own plans.
        return Effect("authority", summary)
    return Effect("write", summary, (relative,))


def _write_effect(ctx: ToolContext, args: FileWrite) -> Effect:
    """A yes to a new file does not cover one that has appeared since."""
    exists = os.path.exists(_inside(ctx, args.path))
    return _effect(ctx, args.path, "Write over" if exists else "Write", args.content)


@built_in("files", "destroys", effect=_write_effect)
async def file_write(ctx: ToolContext, args: FileWrite) -> Reply:
    """Create or replace a text file."""
    file = _name_of(path := _inside(ctx, args.path, writing=True))
    seen = await ctx.client.call(get_reading(session=ctx.session, file=file))
    with _explained(args.path):
        before = _read_to_change(path) if path.exists() else ""
    if api_keys.MARK in args.content and await ctx.show(before) != before:
        raise InvalidInputError(
            f"{args.path} holds a secret that you see as {api_keys.MARK}, and this would destroy "
            "it. Use file_edit on the other lines."
        )
    if seen and before:
        _check_seen(args.path, seen, before)
    with _explained(args.path):
        _write(path, before, after := lines.rewritten(before, args.content))
    await ctx.client.call(note_reading(session=ctx.session, file=file, version=_version(after)))
    return Reply(f"Wrote {args.path}.", {"path": str(path)}, file=("wrote", args.path))


def _check_seen(given: str, seen: Seen, text: str) -> None:
    if seen.version != _version(text):
        raise StaleError(
            f"{given} has changed since you last read or wrote it, and this would erase that "
            "change. Nothing was written. Read it again, or use file_edit."
        )
    if seen.unread_from is not None:
        raise StaleError(
            f"You have seen only part of {given} as it is now, and this would erase the rest. "
            f"Nothing was written. Read on from cursor={seen.unread_from}, or use file_edit."
        )


class FileEdit(Arguments):
    path: str
    old: str = Field(min_length=1, max_length=1 << 20, description="Must occur exactly once.")
    new: str = _CONTENT


def _edit_effect(ctx: ToolContext, args: FileEdit) -> Effect:
    rows = [
        f"{sign} {line}"
        for sign, text in (("-", args.old), ("+", args.new))
        for line in text.split("\n")
    ]
    return _effect(ctx, args.path, "Edit", "\n".join(rows))


@built_in("files", "destroys", effect=_edit_effect)
async def file_edit(ctx: ToolContext, args: FileEdit) -> Reply:
    """Replace one passage of a text file."""
    path = _inside(ctx, args.path, writing=True)
    with _explained(args.path):
        before = _read_to_change(path)
        _write(path, before, after := lines.edited(before, args.old, args.new, args.path))
    edit = note_edit(
        session=ctx.session, file=_name_of(path), before=_version(before), after=_version(after)
    )
    await ctx.client.call(edit)
    return Reply(f"Edited {args.path}.", {"path": str(path)}, file=("wrote", args.path))
