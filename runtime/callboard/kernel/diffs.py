"""How two texts differ, line by line."""

import difflib
from collections.abc import Iterator, Sequence
from typing import AnyStr, Generic

from attrs import frozen

MAX_LINES = 3_000  # From the first difference to the last: difflib is quadratic in them.
_CONTEXT = 3


@frozen
class Hunk(Generic[AnyStr]):
    heading: str
    lines: list[tuple[str, AnyStr]]
    """Each with its mark: "-", "+", or a space for one that stays."""


def hunks(a: Sequence[AnyStr], b: Sequence[AnyStr]) -> list[Hunk[AnyStr]] | None:
    """The changes from `a` to `b`, with a few lines around each. None if they are too large."""
    start = max(_shared(a, b) - _CONTEXT, 0)
    a, b = a[start:], b[start:]
    if (end := min(_shared(a[::-1], b[::-1]), min(len(a), len(b)) - _shared(a, b))) > _CONTEXT:
        a, b = a[: _CONTEXT - end], b[: _CONTEXT - end]
    if min(len(a), len(b)) > MAX_LINES:
        return None
    found = []
    for group in difflib.SequenceMatcher(None, a, b).get_grouped_opcodes(_CONTEXT):
        was = _span(start + group[0][1], start + group[-1][2])
        now = _span(start + group[0][3], start + group[-1][4])
        lines = []
        for tag, a1, a2, b1, b2 in group:
            if tag == "equal":
                lines += [(" ", line) for line in a[a1:a2]]
            else:
                lines += [("-", line) for line in a[a1:a2]] + [("+", line) for line in b[b1:b2]]
        found.append(Hunk(f"@@ -{was} +{now} @@", lines))
    return found


def marked(old: str, new: str) -> Iterator[str]:
    """A diff for a person, which leaves no change out. A line of either text follows a mark."""
    a, b = _lines(old), _lines(new)
    found = hunks(a, b)
    if found is None:
        whole = [("-", line) for line in a] + [("+", line) for line in b]
        found = [Hunk("@@ too large to compare, so both are shown whole @@", whole)]
    for hunk in found:
        if old:
            yield hunk.heading
        yield from (f"{mark} {line}" for mark, line in hunk.lines)
    if old and new and old.endswith("\n") != (ended := new.endswith("\n")):
        yield f"\\ The line break at the end is {'added' if ended else 'removed'}"


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _shared(a: Sequence[AnyStr], b: Sequence[AnyStr]) -> int:
    """How many lines both start with."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
