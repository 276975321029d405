"""The lines of an attempt's output that have some text, each with the address that shows it.

A match is found in cleaned text, but output is read by the byte. So its address names a cursor a
little before it, and where it is in the text that is read from there.
"""

from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.jobs.output import pages
from callboard.jobs.output.ops import Attempt
from callboard.jobs.output.service import Outputs, final_size
from callboard.jobs.state import Job
from callboard.jobs.view.output import grown_past
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.scopes import off_loop
from callboard.page.search import Excerpt, Needle, matches, needle_for

_READ_BYTES = 1 << 20
_PIECE_BYTES = 8 << 10  # Less than a window, so the window at a piece's cursor has all its matches.
_SMALL_BYTES = 1 << 15


def attempt_address(job: str, attempt: int) -> str:
    return f"job:{job}/{attempt}"


@frozen
class Match(Excerpt):
    address: str
    """Opens the attempt at this line."""


@frozen
class Lines:
    lines: list[Match]
    unfinished: list[Match]
    """Those in a last line that is still being written. The next reply has them again."""
    cursor: int | None
    """Pass it back to go on. None at the end of what there is so far."""
    end: int
    """Where a search of later output begins."""
    size: int
    """How far it looked."""
    done: bool
    """The attempt is over, so there will be no later output."""


@operation("page.search_output")
async def search_output(
    core: Core,
    *,
    job: Name,
    attempt: Attempt,
    text: Name,
    cursor: Seq = 0,
    limit: Annotated[int, Field(ge=1, le=1000)] = 200,
    seen: Seq | None = None,
) -> Lines:
    """The lines of one attempt's output that have some text, in any case; a megabyte at a time.

    Args:
        limit: Further lines of the same megabyte are left out.
        seen: The reply is held until the output is longer than this, or is over.
    """
    await grown_past(core, job, attempt, seen)
    search = OutputSearch(core, core.entities.get(Job, job), attempt, needle_for(text))
    return await search.lines(cursor, limit)


class OutputSearch:
    def __init__(self, core: Core, job: Job, attempt: int, needle: Needle) -> None:
        self._base = core.service(Outputs).base(f"{job.id}.{attempt}")
        self._final = final_size(job, attempt)
        self._address, self._needle = attempt_address(job.id, attempt), needle

    async def first(self) -> Match | None:
        cursor = None if self._final == 0 else 0
        while cursor is not None:
            found = await self.lines(cursor, 1)
            if any_line := found.lines or found.unfinished:
                return any_line[0]
            cursor = found.cursor
        return None

    async def lines(self, cursor: int, limit: int) -> Lines:
        if self._final is not None and self._final < _SMALL_BYTES:
            return self._look(cursor, limit)
        return await off_loop(lambda: self._look(cursor, limit))

    def _look(self, cursor: int, limit: int) -> Lines:
        done = self._final is not None
        page = self._read(cursor, _READ_BYTES, lines=True)
        found = list(islice(self._matches(cursor, page), limit))
        if page.more or done:
            return Lines(
                found, [], page.cursor if page.more else None, page.cursor, page.seen, done
            )
        rest = self._read(page.cursor, _READ_BYTES)
        unfinished = list(islice(self._matches(page.cursor, rest), limit))
        return Lines(found, unfinished, None, page.cursor, page.seen, done)

    def _read(self, cursor: int, limit: int, *, lines: bool = False) -> pages.Slice:
        view = pages.View()
        return pages.read(view, cursor, limit, base=self._base, final=self._final, lines=lines)

    def _matches(self, start: int, page: pages.Slice) -> Iterator[Match]:
        if not self._needle.search(page.text):
            return
        pieces = chain(self._pieces(start, page.cursor), [(page.cursor, "")])
        for (cursor, text), (_, following) in pairwise(pieces):
            # A piece may end inside a long line, and that line may later be drawn over.
            ahead = "" if text.endswith("\n") else following.partition("\n")[0]
            for at, found in matches(self._needle, text + ahead):
                if at < len(text) and (not ahead or found.text in page.text):
                    address = f"{self._address}/{cursor}/{at}-{at + len(found.match)}"
                    yield Match(found.before, found.match, found.after, address)

    def _pieces(self, cursor: int, end: int) -> Iterator[tuple[int, str]]:
        while cursor < end:
            piece = self._read(cursor, min(_PIECE_BYTES, end - cursor))
            if piece.cursor == cursor:  # The cap has dropped it meanwhile.
                return
            yield cursor, piece.text
            cursor = piece.cursor
