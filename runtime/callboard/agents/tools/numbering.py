"""Pages of a file with its lines numbered."""

import re
from itertools import dropwhile, takewhile

from attrs import frozen

from callboard.agents.tools.tool import PAGE_BYTES, fitting, pieces_of
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import count

WIDTH = PAGE_BYTES // 4 - 8
"""A line of more characters counts as several for a cursor."""
_NUMBERED = re.compile(r"\d+\t(.*)")


@frozen
class Page:
    numbered: str
    plain: str
    start: int
    end: int | None
    """With `start`, its cursors. None at the end of the file."""
    is_cut: bool
    """Whether more of the lines that were asked for follow."""


def numbered_page(text: str, cursor: int, first: int, last: int | None) -> Page:
    """Lines `first` to `last`, from `cursor` on if that is further, as far as they fit."""
    pieces, numbers = pieces_of(text, WIDTH), [1]
    for piece in pieces:
        numbers.append(numbers[-1] + piece.endswith("\n"))
    places = dropwhile(lambda at: numbers[at] < first, range(cursor, len(pieces)))
    wanted = list(takewhile(lambda at: last is None or numbers[at] <= last, places))
    if not wanted:
        if cursor or first > 1:
            lines = count(numbers[len(pieces) - 1] if pieces else 0, "line")
            raise InvalidInputError(f"That is past the end. The file has {lines}.")
        return Page("", "", 0, None, False)
    start = wanted[0]
    shown = fitting(
        f"{numbers[at]}\t" * (at == start or numbers[at] != numbers[at - 1]) + pieces[at]
        for at in wanted
    )
    end = start + len(shown)
    plain, onward = "".join(pieces[start:end]), end if end < len(pieces) else None
    return Page("".join(shown), plain, start, onward, len(shown) < len(wanted))


def has_our_numbers(content: str, before: str) -> bool:
    """Whether `content` holds lines of `before`, copied from a page with their numbers."""
    old = set(before.split("\n")) - {""}
    new = [line for line in content.split("\n") if line and line not in old]
    copied = [found for line in new if (found := _NUMBERED.fullmatch(line)) and found[1] in old]
    return content.startswith("1\t") and len(copied) * 2 > len(new)
