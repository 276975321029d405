"""Cuts output into pages that end between lines, characters and escapes."""

from collections import deque
from collections.abc import Callable
from itertools import groupby

from attrs import evolve, frozen

from callboard.jobs.output import files
from callboard.jobs.output.clean import LONGEST_ESCAPE, clean
from callboard.jobs.output.cuts import find_cuts, span, up_to
from callboard.jobs.output.files import Chunk, Stream
from callboard.jobs.output.patterns import Pattern
from callboard.kernel import secrets

_FIRST_TAIL_BYTES = 1 << 16
_LONGEST_LINE = 1 << 16


@frozen
class View:
    stream: Stream | None = None
    raw: bool = False
    pattern: Pattern | None = None
    blank: Callable[[str], str] | None = None
    """For a model's pattern, which could otherwise spell out a secret by what it matches."""

    def to_match(self, run: list[Chunk], *, cut_before: bool) -> str:
        text = clean(run)
        if self.blank is None:
            return text
        return secrets.blank_part(self.blank(text), cut_before=cut_before, cut_after=True)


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
        cuts = find_cuts(chunks, view.stream)
        end = cuts.between_characters
        if more:
            # A pattern must see whole lines, and any reader whole characters: the page stretches.
            end = cuts.between_lines or (0 if view.pattern else cuts.after_line or end)
            if not end and limit < (_LONGEST_LINE if view.pattern else 2 * LONGEST_ESCAPE):
                return read(view, cursor, 2 * limit, base=base, final=final, lines=lines)
            end = end or cuts.after_line or cuts.between_characters or span(chunks)
        elif lines:
            end = cuts.after_line
        chunks = up_to(chunks, end)
    is_later, cursor = cursor > 0, cursor + span(chunks)
    chunks = [c for c in chunks if c.dropped or view.stream in (None, c.stream)]
    if view.raw:
        return Slice(chunks, "", cursor, seen, more)
    text = _matching(chunks, view, is_later) if view.pattern else clean(chunks)
    return Slice([chunk for chunk in chunks if chunk.dropped], text, cursor, seen, more)


def _matching(chunks: list[Chunk], view: View, is_later: bool) -> str:
    """A gap keeps its mark, because lines that match may have been in it."""
    assert view.pattern
    text = ""
    for is_gap, run in groupby(chunks, lambda chunk: bool(chunk.dropped)):
        text += "\n" if text and not text.endswith("\n") else ""
        if is_gap:
            text, is_later = text + clean(list(run)), True
        else:
            text += "".join(view.pattern.lines(view.to_match(list(run), cut_before=is_later)))
    return text


def tail(view: View, count: int, limit: int, *, base: str, final: int | None, lines: bool) -> Slice:
    """The last `count` lines, looking back no further than `limit` bytes."""
    extent, window = files.measure(base), min(_FIRST_TAIL_BYTES, limit)
    while True:
        start = 0 if window >= extent.kept else extent.size - window
        page = read(view, start, window + _FIRST_TAIL_BYTES, base=base, final=final, lines=lines)
        if page.text.count("\n") > count or not start or window >= limit:
            break
        window = limit if window * 16 > limit else window * 8
    body, end = (page.text[:-1], "\n") if page.text.endswith("\n") else (page.text, "")
    last = deque(body.rsplit("\n", count), maxlen=count)
    return evolve(page, text="\n".join(last) + end if count else "")
