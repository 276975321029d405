"""Finding files by name, and lines by a pattern.

A file is read as UTF-8, or as UTF-16 if it has that byte order mark. Links and binary files are
skipped, and secrets match nothing. The reply says if a file was too large or unreadable, or if time
ran out.
"""

import codecs
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import trio
from attrs import frozen
from pydantic import Field

from callboard.agents.tools import lines, workspace
from callboard.agents.tools.globs import Glob
from callboard.agents.tools.tool import (
    PAGE_BYTES,
    Arguments,
    Reply,
    ToolContext,
    built_in,
    fitting,
    more,
)
from callboard.agents.tools.walking import Walk
from callboard.jobs.output.patterns import Pattern
from callboard.jobs.tools import Cursor
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Name
from callboard.kernel.text import figure, some_of

_PATIENCE_S = 10.0
_SHOWN_CHARS = 300


class FileSearch(Arguments):
    grep: Name | None = Field(
        default=None, description="A regular expression. Without it, files are listed."
    )
    glob: Name | None = Field(default=None, description="Such as *.py or src/**/test_*.{js,ts}.")
    path: str = Field(default=".", description="A folder or file.")
    cursor: Cursor = 0


@frozen
class Hit:
    path: str
    line: int | None = None
    text: str = ""

    def __str__(self) -> str:
        path = self.path if self.path.isprintable() else ascii(self.path)
        return path if self.line is None else f"{path}:{self.line}:{self.text}"


@built_in("files", "none", repeatable=True)
async def file_search(ctx: ToolContext, args: FileSearch) -> Reply:
    """Find files by name, or lines in them. It skips what Git ignores."""
    search = _Search(ctx, args, await ctx.blanking())
    found = await trio.to_thread.run_sync(search.run, abandon_on_cancel=True)
    rows = fitting(map(str, found))
    shown, notes = found[: len(rows)], search.notes()
    if search.is_full or len(shown) < len(found):
        notes.append(more("file_search", args.cursor + len(shown)))
    matches = [{"path": h.path, "line": h.line, "text": h.text} for h in shown]
    return Reply("\n".join([*(rows or ["Nothing matches."]), *notes]), {"matches": matches})


class _Search:
    """Its methods block, but for `notes`."""

    def __init__(self, ctx: ToolContext, args: FileSearch, blank: Callable[[str], str]) -> None:
        self._ctx, self._args, self._blank = ctx, args, blank
        self._deadline = time.monotonic() + _PATIENCE_S
        self._walk = Walk(self._check, _PATIENCE_S)
        self._pattern: Pattern | None = None
        self._skipped: list[Path] = []
        self._ran_out = self.is_full = False

    def run(self) -> list[Hit]:
        """About a page of hits, from the cursor on."""
        self._pattern = Pattern(self._args.grep) if self._args.grep else None
        found, room = list[Hit](), PAGE_BYTES
        try:
            for place, hit in enumerate(self._hits()):
                self._check()
                if place < self._args.cursor:
                    continue
                if room < 0:
                    self.is_full = True
                    break
                found.append(hit)
                room -= len(hit.path) + len(hit.text)
        except TimeoutError:
            self._ran_out = True
        if self._args.cursor and not (found or self._ran_out):
            raise InvalidInputError(f"cursor={self._args.cursor} is past the end of the matches.")
        return found

    def notes(self) -> list[str]:
        notes = []
        if missed := [*self._walk.unreadable, *self._skipped]:
            names = some_of([ascii(path.name) for path in missed], 3)
            size = workspace.MAX_FILE_BYTES >> 20
            notes.append(f"[not searched, being unreadable or over {size} MiB: {names}]")
        if self._ran_out:
            notes.append(
                f"[stopped after {figure(_PATIENCE_S)} s, unfinished: narrow path or glob]"
            )
        return notes

    def _check(self) -> None:
        trio.from_thread.check_cancelled()
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def _hits(self) -> Iterator[Hit]:
        home, given = self._ctx.cwd.resolve(), self._args.path
        top = workspace.inside(home, given)
        with workspace.explained(given):
            top.stat()
        glob = Glob(self._args.glob or "*", home)
        for path in self._walk.files(top):
            name = self._blank("/".join(path.parts[len(home.parts) :]))
            parts = tuple(name.split("/"))
            below_top = parts[len(top.parts) - len(home.parts) :] or parts
            if glob.selects(below_top, parts):
                yield from self._lines(path, name, self._pattern) if self._pattern else [Hit(name)]

    def _lines(self, path: Path, name: str, pattern: Pattern) -> Iterator[Hit]:
        try:
            data = workspace.read_bytes(path)
        except (OSError, InvalidInputError):
            self._skipped.append(path)
            return
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if "\0" in (text := data.decode("utf-16" if is_wide else "utf-8", errors="replace")):
            return
        text, number, counted = self._blank(lines.plain(text)), 1, 0
        for match in pattern.matches(text):
            number, counted = number + text.count("\n", counted, match.start), match.start
            line = text[match.start : match.end]
            yield Hit(name, number, _around(line, match.at - match.start, _SHOWN_CHARS // 2))


def _around(line: str, at: int, reach: int) -> str:
    start = max(0, min(at - reach, len(line) - 2 * reach))
    end = start + 2 * reach
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
