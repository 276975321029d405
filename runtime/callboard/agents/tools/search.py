"""Finding files by name, and lines by a pattern."""

import re
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import trio
from attrs import evolve, frozen
from pydantic import Field

from callboard.agents.tools import lines, workspace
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
from callboard.kernel import api_keys, secrets
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Name
from callboard.kernel.text import some_of

_PATIENCE_S = 10.0
_SHOWN_CHARS = 300
_MARGIN_CHARS = 8192
"""Around a match in a long line, so that a secret beside it reaches the owner whole."""
_MOST_GLOBS = 64
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class FileSearch(Arguments):
    grep: Name | None = Field(
        default=None, description="A regular expression for lines. Without one, files are listed."
    )
    glob: Name | None = Field(default=None, description="Such as *.py or src/**/test_*.{js,ts}.")
    path: str = Field(default=".", description="The folder or file to search.")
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
    search = _Search(ctx, args)
    found = await trio.to_thread.run_sync(search.run, abandon_on_cancel=True)
    # Only the owner knows every secret, and it must see each before a line is shortened.
    blanked = (await ctx.show("".join(f"{hit.text}\0" for hit in found))).split("\0")[:-1]
    hits = await trio.to_thread.run_sync(search.shortened, found, blanked, abandon_on_cancel=True)
    rows = fitting(map(str, hits.values()))
    shown, notes = list(hits.items())[: len(rows)], search.notes()
    if search.is_full or len(shown) < len(hits):
        passed = list(hits)[len(shown)] if len(shown) < len(hits) else len(found)
        notes.append(more("file_search", args.cursor + passed))
    matches = [{"path": ctx.redact(h.path), "line": h.line, "text": h.text} for _, h in shown]
    return Reply("\n".join([*(rows or ["Nothing matches."]), *notes]), {"matches": matches})


class _Search:
    """Its methods block, but for `notes`."""

    def __init__(self, ctx: ToolContext, args: FileSearch) -> None:
        self._ctx, self._args = ctx, args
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
                room -= len(hit.path) + min(len(hit.text), _SHOWN_CHARS)
        except TimeoutError:
            self._ran_out = True
        return found

    def shortened(self, found: list[Hit], blanked: list[str]) -> dict[int, Hit]:
        """By place in `found`. A match inside a secret is dropped, as it would spell that out."""
        hits = {}
        for place, (hit, text) in enumerate(zip(found, blanked, strict=True)):
            match = next(self._pattern.matches(text), None) if self._pattern else None
            if match or text == hit.text:
                start = match.at if match else 0
                hits[place] = evolve(hit, text=_around(text, start, _SHOWN_CHARS // 2))
        return hits

    def notes(self) -> list[str]:
        notes = []
        if missed := [*self._walk.unreadable, *self._skipped]:
            names = some_of([ascii(path.name) for path in missed], 3)
            size = workspace.MAX_FILE_BYTES >> 20
            notes.append(f"[not searched, being unreadable or over {size} MiB: {names}]")
        if self._ran_out:
            notes.append(f"[stopped after {_PATIENCE_S:g} s, unfinished: narrow path or glob]")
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
        globs = _alternatives(self._args.glob or "*")
        self._ctx.redact("")  # This learns the process's secrets once, for all the files.
        for path in self._walk.files(top):
            parts = path.parts[len(home.parts) :]
            below_top = path.parts[len(top.parts) :] or parts
            if any(_fits(glob, each) for glob in globs for each in (below_top, parts)):
                name = "/".join(parts)
                yield from self._lines(path, name, self._pattern) if self._pattern else [Hit(name)]

    def _lines(self, path: Path, name: str, pattern: Pattern) -> Iterator[Hit]:
        try:
            data = workspace.read_bytes(path)
        except (OSError, InvalidInputError):
            self._skipped.append(path)
            return
        if b"\0" in data:
            return
        text = secrets.blank(lines.plain(data.decode(errors="replace")))
        text, number, counted = api_keys.redact(text, self._ctx.secrets), 1, 0
        for match in pattern.matches(text):
            number, counted = number + text.count("\n", counted, match.start), match.start
            line = text[match.start : match.end]
            yield Hit(name, number, _around(line, match.at - match.start, _MARGIN_CHARS))


def _around(line: str, at: int, reach: int) -> str:
    start = max(0, min(at - reach, len(line) - 2 * reach))
    end = start + 2 * reach
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))


def _alternatives(glob: str) -> list[list[str]]:
    """Each as its parts, with braces spread. One with no slash is for a name at any depth."""
    pending, spread = [glob], []
    while pending:
        if braces := _BRACES.search(each := pending.pop()):
            head, tail = each[: braces.start()], each[braces.end() :]
            pending += [head + word + tail for word in braces[1].split(",")]
        else:
            parts = [part for part in each.split("/") if part not in ("", ".")]
            anywhere, folder = "/" not in each.rstrip("/"), each.endswith("/")
            spread.append(["**"] * anywhere + parts + ["*", "**"] * folder)
        if len(pending) + len(spread) > _MOST_GLOBS:
            raise InvalidInputError(f"A glob has at most {_MOST_GLOBS} alternatives.")
    return spread


def _fits(glob: list[str], parts: tuple[str, ...]) -> bool:
    reached = {0}  # How many of `parts` the glob so far can stand for.
    for each in glob:
        if each == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], each)}
    return len(parts) in reached
