"""When a record says that it is next to be looked at. Any doubt means that it does not say."""

import re
import unicodedata
from datetime import UTC, date, datetime

from callboard.learning import files

_MARKER = re.compile(
    r"(?<![a-z])(?:next\s*(?:review|check|handoff)|review\s*date|review\s+on|due\s*review)(?![a-z])"
)
_DATE = re.compile(
    r"(?<![0-9-])([0-9]{4}-[0-9]{2}-[0-9]{2})(?![0-9])"
    r"([t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?[+-]\d\d:\d\d)?"
)
# In `Next review: none (last seen 2026-03-01)` the date is that of something else.
_OTHER = re.compile(r"\b(?:tbd|none|n/a|unknown|undecided|not|last|was|previous|created|updated)\b")
_LAST = re.compile(r"\b(?:last|previous)\W+$")
# Normalising takes time that is quadratic in a run of accents, so it gets short pieces.
_NOT_ASCII = re.compile(r"[^\x00-\x7f]{1,64}")


def next_check(text: str) -> tuple[date, str] | None:
    """From the first line that gives a marker a date, and that line. A title comes last."""
    lines = text.split("\n")
    if lines[0].startswith("# "):
        lines.append(lines.pop(0))
    for line in lines:
        usual = _NOT_ASCII.sub(lambda run: unicodedata.normalize("NFKC", run[0]), line)
        if found := _dated(usual.lower()):
            try:
                return _day(found), files.line(line)
            except (ValueError, OverflowError):
                return None
    return None


def _dated(line: str) -> re.Match[str] | None:
    if "-" not in line:
        return None
    for marker in _MARKER.finditer(line):
        if not _LAST.search(line, max(0, marker.start() - 20), marker.start()):
            break
    else:
        return None
    if after := _DATE.search(line, marker.end()):
        return None if _OTHER.search(line, marker.end(), after.start()) else after
    # A date before the marker is its own only if the line says nothing else.
    rest = _DATE.sub("", line[: marker.start()], count=1) + line[marker.end() :]
    return None if re.search(r"\w", rest) else _DATE.search(line)


def _day(found: re.Match[str]) -> date:
    if found[2]:
        return datetime.fromisoformat(found[0].upper()).astimezone(UTC).date()
    return date.fromisoformat(found[1])
