"""Output for the page: small windows in either direction, as styled text with no escape left."""

import re
from itertools import takewhile
from typing import Annotated

from attrs import evolve, frozen
from pydantic import Field

from callboard.jobs.output import files
from callboard.jobs.output.clean import clean_in_colour, unfinished
from callboard.jobs.output.cuts import find_cuts, span, up_to
from callboard.jobs.output.files import Chunk
from callboard.jobs.output.ops import Attempt
from callboard.jobs.output.service import Outputs, final_size
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Seq, operation

WINDOW_BYTES = 12 << 10
_REDRAWN = re.compile(rb"[^\r\n]*+\r++[^\n]")

Spans = list[tuple[str, str]]
"""Each a style, as names with spaces between, and its text."""


@frozen
class Window:
    start: int
    end: int
    spans: Spans
    unfinished: Spans
    """A last line past `end` that is still being written. The next window has it again."""
    size: int
    done: bool
    """The attempt is over, so `size` is final."""


@operation("page.output")
async def read_window(
    core: Core,
    *,
    job: Name,
    attempt: Attempt,
    cursor: Seq | None = None,
    backward: bool = False,
    seen: Seq | None = None,
    mark: Annotated[list[Seq], Field(min_length=2, max_length=2)] | None = None,
) -> Window:
    """Whole lines from `cursor` on, or `backward`, up to it; with no cursor, the last ones.

    With `seen`, the reply is held until the output is longer than that, or is over. The
    characters from the first number of `mark` up to the second get the style `found`.
    """
    size, final = await grown_past(core, job, attempt, seen)
    base = core.service(Outputs).base(f"{job}.{attempt}")
    found = min(size, size if cursor is None else cursor)
    if backward or cursor is None:
        start = _line_start(base, found)
        chunks = up_to(files.read(base, start, WINDOW_BYTES), found - start)
        if (excess := span(chunks) - (found - start)) > 0 and backward:
            # The cap has since dropped what the next window shows.
            chunks[-1] = evolve(chunks[-1], dropped=chunks[-1].dropped - excess)
    else:
        start, chunks = found, files.read(base, found, WINDOW_BYTES)
    reached, whole = start + span(chunks), span(chunks)
    at_the_end = reached >= size
    if not at_the_end and not backward:
        cuts = find_cuts(chunks)
        whole = cuts.after_line or cuts.between_characters or whole
    elif at_the_end and final is None:
        whole = find_cuts(chunks).after_line
    rest = files.read(base, start + whole, reached - start - whole) if at_the_end else []
    shown = up_to(chunks, whole)
    if not at_the_end:
        shown = _as_it_ends(shown, files.read(base, start + whole, WINDOW_BYTES))
    spans, last_line = clean_in_colour(shown), clean_in_colour(rest)
    if mark:
        before = sum(len(text) for _, text in spans)
        spans, last_line = _marked(spans, 0, *mark), _marked(last_line, before, *mark)
    return Window(start, start + whole, spans, last_line, max(size, reached), final is not None)


async def grown_past(
    core: Core, job: str, attempt: int, seen: int | None
) -> tuple[int, int | None]:
    """An attempt's size and final size, once it has more than `seen` bytes or is over."""
    outputs = core.service(Outputs)
    while True:
        final = final_size(core.entities.get(Job, job), attempt)
        size = outputs.measure(f"{job}.{attempt}").size
        if seen is None or size > seen or final is not None:
            return size, final
        await outputs.more(job, attempt, size)


def _marked(spans: Spans, at: int, start: int, end: int) -> Spans:
    """`at` is the number of characters that come before `spans`."""
    marked = []
    for style, text in spans:
        left, right = max(0, start - at), max(0, start - at, end - at)
        marked += [(style, text[:left]), ("found", text[left:right]), (style, text[right:])]
        at += len(text)
    return [(style, text) for style, text in marked if text]


def _as_it_ends(shown: list[Chunk], following: list[Chunk]) -> list[Chunk]:
    """Less half a character before a gap, and less a last line that is later drawn over.

    A progress bar can outgrow a window, and would otherwise leave a line behind in each.
    """
    if not shown or shown[-1].dropped or shown[-1].data.endswith(b"\n"):
        return shown
    last = shown[-1]
    if following and following[0].dropped:
        return [*shown[:-1], evolve(last, data=last.data[: -unfinished(last.data) or None])]
    ahead = b"".join(chunk.data for chunk in _before_gap(following) if chunk.stream == last.stream)
    if not _REDRAWN.match(last.data[-1:] + ahead):
        return shown
    return [*shown[:-1], evolve(last, data=last.data[: last.data.rfind(b"\n") + 1])]


def _before_gap(chunks: list[Chunk]) -> list[Chunk]:
    return list(takewhile(lambda chunk: not chunk.dropped, chunks))


def _line_start(base: str, before: int) -> int:
    """The start of the window that ends at `before`, stepping over what the cap has dropped."""
    start = max(0, before - WINDOW_BYTES)
    chunks = files.read(base, start, WINDOW_BYTES) if start else []
    if chunks and chunks[0].dropped:
        head_end = files.head_size(base)
        return head_end if before > head_end else start
    data = b"".join(chunk.data for chunk in _before_gap(up_to(chunks, before - start - 1)))
    if line_end := data.find(b"\n") + 1:
        return start + line_end
    return start + next((at for at, byte in enumerate(data) if byte & 0xC0 != 0x80), 0)
