"""Shortening text, and wording amounts, the same way for people and for models."""

import math
import re
from collections.abc import Sequence

LABEL_CHARS = 200
_GROUPED = re.compile(r"\s*[-+]?\d{1,3}(,\d{3})+(\.\d*)?\s*")
_CONTROLS = re.compile(r"(?!\s)[\x00-\x1f\x7f-\x9f]")


def shorten(text: str, limit: int = LABEL_CHARS, mark: str = "…") -> str:
    """At most `limit` characters, counting the mark that shows a cut."""
    return text if len(text) <= limit else text[: limit - len(mark)] + mark


def shorten_bytes(text: str, limit: int, mark: str = "…") -> str:
    """At most `limit` bytes of UTF-8, counting the mark. No character is split."""
    if len(data := text.encode()) <= limit:
        return text
    return data[: max(0, limit - len(mark.encode()))].decode(errors="ignore") + mark


def encodable(text: str) -> str:
    """With `?` for each lone surrogate, such as a file's name may have, which UTF-8 refuses."""
    return text.encode(errors="replace").decode()


def one_line(text: str, limit: int) -> str:
    """With single spaces, and no control characters."""
    words = _CONTROLS.sub("", text).split(maxsplit=limit)
    return shorten(" ".join(words[:limit]), limit)


def some_of(names: Sequence[str], most: int, total: int = 0) -> str:
    """As in "a, b and 3 more". Give the `total` if `names` is only the first part."""
    rest = max(total, len(names)) - len(names[:most])
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(number: float) -> str:
    """With commas and no exponent. The whole part is exact, and a fraction stops at six digits."""
    if isinstance(number, int) or not math.isfinite(number):
        return f"{number:,}"
    places = max(0, 5 - math.floor(math.log10(abs(number) or 1)))
    text = f"{number:,.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text


def ungrouped(typed: str) -> str:
    """Takes the commas out of "200,000". "1,5" keeps its own, so that it is not read as 15."""
    return typed.replace(",", "") if _GROUPED.fullmatch(typed) else typed


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 60:
        return f"{seconds:.1f}s"
    hours, minutes = divmod(int(seconds) // 60, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{int(seconds) % 60:02}s"


def ago(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"
