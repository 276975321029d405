"""Cuts output into pages that end between lines, characters and escapes."""

from collections import deque
from collections.abc import Sequence

from attrs import evolve, frozen

from callboard.jobs.output import files
from callboard.jobs.output.clean import clean, unfinished
from callboard.jobs.output.files import Chunk, Stream
from callboard.jobs.output.patterns import Pattern

_FIRST_TAIL_BYTES = 1 << 16


@frozen
class View:
    stream: Stream | None = None
    raw: bool = False
    pattern: Pattern | None = None


@frozen
class Slice:
    chunks: list[Chunk]
    text: str
    cursor: int
    seen: int
    """How far we looked, which is past `cursor` if an unfinished end was left for next time."""
    more: bool


def read(
    view: View, cursor: int, limit: int, *, base: str, final: int | None, lines: bool
) -> Slice:
    """`final` is the size of the whole, if it is known. `lines` leaves an unfinished last line."""
    chunks = files.read(base, cursor, limit)
    more = sum(len(chunk.data) for chunk in chunks) == limit
    seen = cursor + span(chunks)
    if final is not None and not more and seen < final:
        chunks, seen = [*chunks, Chunk("stdout", dropped=final - seen)], final  # A full disk.
    if not view.raw and (more or final is None):
        if more or lines:
            chunks = whole_lines(chunks) or (_whole_characters(chunks) or chunks if more else [])
        else:
            chunks = _whole_characters(chunks)
    cursor += span(chunks)
    chunks = [c for c in chunks if c.dropped or view.stream in (None, c.stream)]
    if view.raw:
        return Slice(chunks, "", cursor, seen, more)
    text = clean(chunks)
    text = "".join(view.pattern.lines(text)) if view.pattern else text
    return Slice([chunk for chunk in chunks if chunk.dropped], text, cursor, seen, more)


def tail(view: View, count: int, limit: int, *, base: str, final: int | None, lines: bool) -> Slice:
    """The last `count` lines, looking back no further than `limit` bytes."""
    size, window = files.measure(base).size, min(_FIRST_TAIL_BYTES, limit)
    while True:
        start = max(0, size - window)
        page = read(view, start, window + _FIRST_TAIL_BYTES, base=base, final=final, lines=lines)
        if page.text.count("\n") > count or not start or window >= limit:
            break
        window = limit if window * 16 > limit else window * 8
    body, end = (page.text[:-1], "\n") if page.text.endswith("\n") else (page.text, "")
    last = deque(body.rsplit("\n", count), maxlen=count)
    return evolve(page, text="\n".join(last) + end if count else "")


def whole_lines(chunks: Sequence[Chunk]) -> list[Chunk]:
    for index, chunk in reversed(list(enumerate(chunks))):
        if chunk.dropped:
            return [*chunks[: index + 1]]
        if end := chunk.data.rfind(b"\n") + 1:
            return [*chunks[:index], evolve(chunk, data=chunk.data[:end])]
    return []


def _whole_characters(chunks: list[Chunk]) -> list[Chunk]:
    if not chunks or not (cut := unfinished(chunks[-1].data)):
        return chunks
    kept = chunks[-1].data[:-cut]
    return [*chunks[:-1], evolve(chunks[-1], data=kept)] if kept else chunks[:-1]


def span(chunks: Sequence[Chunk]) -> int:
    return sum(chunk.span for chunk in chunks)
