"""Users' regular expressions. The `regex` package can time out; `re` would freeze the runtime."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from callboard.kernel.errors import InvalidInputError

if TYPE_CHECKING:
    from regex import Match

_PATIENCE_S = 2.0
_CHARS_A_SECOND = 1_000_000


class MatchingLine(NamedTuple):
    start: int
    end: int
    """Before its newline."""
    at: int
    """Where the match begins."""


class Pattern:
    def __init__(self, text: str) -> None:
        import regex  # Slow to import, and most programs never need it.

        self._text = text
        try:
            self._compiled = regex.compile(text, regex.MULTILINE)
        except (regex.error, RecursionError, OverflowError) as error:
            raise InvalidInputError(
                f"{text!r} is not a regular expression: {error}. To match it as it is, escape it."
            ) from None

    def lines(self, text: str) -> Iterator[str]:
        """Each line of `text` that has a match, with its newline."""
        return (text[line.start : line.end + 1] for line in self.matches(text))

    def matches(self, text: str) -> Iterator[MatchingLine]:
        deadline, start = time.monotonic() + _PATIENCE_S + len(text) / _CHARS_A_SECOND, 0
        while start < len(text):
            if not (match := self._search(text, start, len(text), deadline)):
                return
            start = text.rfind("\n", 0, match.start()) + 1
            end = text.find("\n", match.start())
            end = len(text) if end < 0 else end
            if start < len(text) and (
                match.end() <= end or self._search(text, start, end, deadline)
            ):
                yield MatchingLine(start, end, match.start())
            start = end + 1

    def _search(self, text: str, start: int, end: int, deadline: float) -> "Match[str] | None":
        try:
            left_s = max(0.001, deadline - time.monotonic())
            return self._compiled.search(text, start, end, concurrent=True, timeout=left_s)
        except TimeoutError:
            raise InvalidInputError(
                f"The pattern {self._text!r} takes too long on this text. Simplify it."
            ) from None
