"""Where a run of output can be cut, given that one stream may interrupt the other anywhere."""

from collections.abc import Sequence

from attrs import define, evolve

from callboard.jobs.output.clean import unfinished
from callboard.jobs.output.files import Chunk, Stream


@define
class Cuts:
    """The last place of each kind, as a distance from the start. 0 if there is none."""

    between_lines: int = 0
    """No stream is inside a line."""
    after_line: int = 0
    """One stream has ended a line, and the other is not inside a character or an escape."""
    between_characters: int = 0


def find_cuts(chunks: Sequence[Chunk], stream: Stream | None = None) -> Cuts:
    """With `stream`, the other one may be cut anywhere."""
    cuts, start = Cuts(), 0
    in_line: set[Stream] = set()
    held: dict[Stream, bytes] = {}
    for chunk in chunks:
        data, end = chunk.data, start + chunk.span
        if chunk.dropped:
            in_line.clear()
            held.clear()
        elif stream in (None, chunk.stream):
            joined = held.pop(chunk.stream, b"") + data
            split = 0 if data.endswith(b"\n") else unfinished(joined)
            if line_end := data.rfind(b"\n") + 1:
                in_line.discard(chunk.stream)
                cuts.between_lines = cuts.between_lines if in_line else start + line_end
                cuts.after_line = cuts.after_line if held else start + line_end
            if not held and split < len(data):
                cuts.between_characters = end - split
            if line_end < len(data):
                in_line.add(chunk.stream)
            if split:
                held[chunk.stream] = joined[-split:]
        if not held:
            cuts.between_characters = end
        if not in_line:
            cuts.between_lines = cuts.after_line = end
        start = end
    return cuts


def up_to(chunks: Sequence[Chunk], distance: int) -> list[Chunk]:
    kept = []
    for chunk in chunks:
        if distance <= 0:
            break
        kept.append(chunk if chunk.span <= distance else evolve(chunk, data=chunk.data[:distance]))
        distance -= chunk.span
    return kept


def span(chunks: Sequence[Chunk]) -> int:
    return sum(chunk.span for chunk in chunks)
