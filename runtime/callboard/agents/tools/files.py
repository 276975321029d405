"""Reading and writing files, inside the working directory only.

A write keeps the file's line ends, byte order mark, mode, owner and extended attributes, and a
symbolic link stays a link. A file that is not UTF-8, or has several hard links, is left as it is.
The store remembers what each session has seen of a file, and a subagent starts from what its parent
has seen. Only `prune --all` forgets that.
"""

import hashlib
import os
import stat
from pathlib import Path

import trio
from pydantic import Field

from callboard.agents.approvals.text import visible
from callboard.agents.conversations.readings import Seen, get_reading, note_edit, note_reading
from callboard.agents.images import image_in
from callboard.agents.policy import Effect
from callboard.agents.tools import lines
from callboard.agents.tools.numbering import has_our_numbers, numbered_page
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
from callboard.agents.tools.workspace import explained, inside, read_bytes, read_text
from callboard.jobs.tools import Cursor
from callboard.kernel import api_keys
from callboard.kernel.errors import InvalidInputError, StaleError
from callboard.kernel.files import beside, drafted, make_folder, sync_folder
from callboard.kernel.text import count
from callboard.writeback import authority

PROMPT = "Files: file_search, file_read, file_write and file_edit work in the working directory."

_CONTENT = Field(max_length=1 << 20)


def _read_to_change(path: Path) -> str:
    if not (status := path.stat()).st_mode & stat.S_IWUSR:
        raise InvalidInputError(f"{path.name} is read-only.")
    text = read_text(path)
    if status.st_nlink > 1:
        raise InvalidInputError(
            f"{path.name} has {status.st_nlink} hard links. A change would either part them, or "
            "reach names that nobody approved. Use a command for it."
        )
    return text


def _write(path: Path, before: str, text: str) -> None:
    """By replacement, so that a crash leaves it whole."""
    make_folder(path.parent)
    with drafted(beside(path), text.encode(), like=path) as draft:
        if (read_text(path) if path.exists() else "") != before:  # The sync can take a while.
            raise StaleError(f"{path.name} changed just now. Nothing was written. Read it again.")
        draft.replace(path)
    sync_folder(path.parent)


def _name_of(path: Path) -> str:
    return hashlib.sha256(bytes(path)).hexdigest()


def _version(text: str) -> str:
    return hashlib.sha256(lines.plain(text).encode()).hexdigest()


class FileRead(Arguments):
    path: str
    start_line: int = Field(default=1, ge=1)
    end_line: int | None = Field(default=None, ge=1)
    cursor: Cursor = 0


@built_in("files", "none", repeatable=True)
async def file_read(ctx: ToolContext, args: FileRead) -> Reply:
    """Read a text file or image, or list a folder. Each line comes after its number and a tab."""
    if args.end_line and args.end_line < args.start_line:
        raise InvalidInputError(f"end_line is before start_line, which is {args.start_line}.")
    path = inside(ctx.cwd, args.path)
    with explained(args.path):
        if path.is_dir():
            return await _list(ctx, path, args)
        if image := image_in(read_bytes(path)):
            said, data = f"{args.path} is an image ({image.media_type}).", {"path": str(path)}
            return Reply(said, data, file=("read", args.path), images=(image,))
        text = read_text(path)
    shown = await ctx.show(lines.plain(text))
    page = await trio.to_thread.run_sync(
        numbered_page, shown, args.cursor, args.start_line, args.end_line
    )
    await ctx.client.call(
        note_reading(
            session=ctx.session,
            file=_name_of(path),
            version=_version(text),
            cursor=page.start,
            onward=page.end,
        )
    )
    said = _ended(page.numbered, page.end if page.is_cut else None)
    return Reply(said, {"path": str(path), "text": page.plain}, file=("read", args.path))


async def _list(ctx: ToolContext, folder: Path, args: FileRead) -> Reply:
    names = sorted(each.name + "/" * each.is_dir() for each in folder.iterdir())
    if args.start_line > max(1, len(names)):
        raise InvalidInputError(
            f"That is past the end. The folder has {count(len(names), 'name')}."
        )
    shown = await ctx.show("\n".join(names[args.start_line - 1 : args.end_line]))
    said = _ended(*text_page(shown, args.cursor, width=PAGE_BYTES // 4))
    return Reply(said, {"path": str(folder)}, file=("read", args.path))


def _ended(page: str, onward: int | None) -> str:
    if onward is None:
        return page.removesuffix("\n") or "(empty)"
    return broken_off(page) + more("file_read", onward)


class FileWrite(Arguments):
    path: str
    content: str = _CONTENT


def _effect(ctx: ToolContext, given: str, verb: str, change: str) -> Effect:
    relative = str(inside(ctx.cwd, given, writing=True).relative_to(ctx.cwd.resolve()))
    rows = [f"{verb} {ctx.cwd.resolve() / relative}:", *change.split("\n")]
    summary = "\n".join(map(visible, rows))
    if authority.is_named(Path(relative).name):  # Or a model could approve its own plans.
        return Effect("authority", summary)
    return Effect("write", summary, (relative,))


def _write_effect(ctx: ToolContext, args: FileWrite) -> Effect:
    """A yes to a new file does not cover one that has appeared since."""
    exists = os.path.exists(inside(ctx.cwd, args.path))
    return _effect(ctx, args.path, "Write over" if exists else "Write", args.content)


@built_in("files", "destroys", effect=_write_effect)
async def file_write(ctx: ToolContext, args: FileWrite) -> Reply:
    """Create or replace a text file."""
    file = _name_of(path := inside(ctx.cwd, args.path, writing=True))
    seen = await ctx.client.call(get_reading(session=ctx.session, file=file))
    with explained(args.path):
        before = _read_to_change(path) if path.exists() else ""
    if api_keys.MARK in args.content and await ctx.show(before) != before:
        raise InvalidInputError(
            f"{args.path} holds a secret that you see as {api_keys.MARK}, and this would destroy "
            "it. Use file_edit on the other lines."
        )
    if seen and has_our_numbers(args.content, lines.plain(before)):
        raise InvalidInputError(
            f"This would put file_read's line numbers into {args.path}. Nothing was written. Leave "
            "them out; or, if you do mean them, use file_edit."
        )
    if seen and before:
        _check_seen(args.path, seen, before)
    with explained(args.path):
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
    path = inside(ctx.cwd, args.path, writing=True)
    with explained(args.path):
        before = _read_to_change(path)
        _write(path, before, after := lines.edited(before, args.old, args.new, args.path))
    edit = note_edit(
        session=ctx.session, file=_name_of(path), before=_version(before), after=_version(after)
    )
    await ctx.client.call(edit)
    return Reply(f"Edited {args.path}.", {"path": str(path)}, file=("wrote", args.path))
