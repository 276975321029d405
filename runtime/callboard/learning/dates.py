"""When a record says that it is next to be looked at. Any doubt means that it does not say.

The date may also begin the line after a bare marker, as under a heading, or be in a table's first
row under it. It has its year first: `2027-03-10`, `2027/3/10` or `2027年3月10日`.
"""

import re
import unicodedata
from collections.abc import Iterator
from datetime import UTC, date, datetime, tzinfo

from callboard.learning import files

_MARKER = re.compile(
    r"(?<![a-z])(?:next[\s-]*(?:review|check|handoff)(?:date|at|on)?|review[\s-]*date"
    r"|review[\s-]+on|due[\s-]*review)(?![a-z])"
    r"|下一?次(?:复习|複習|复查|複查|检查|檢查|交接)|(?:复习|複習)日期"
)
_DATE = re.compile(
    r"(?<![0-9-])([0-9]{4})(?:[-/.]| ?年 ?)([0-9]{1,2})(?:[-/.]| ?月 ?)([0-9]{1,2})(?![0-9])日?"
    r"(?:[t ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:[+-]\d\d:\d\d|z)))?"
)
# In `Next review: none (last seen 2026-03-01)` the date is that of something else.
_OTHER = re.compile(
    r"\b(?:tbd|none|n/a|unknown|undecided|not|last|was|previous|created|updated)\b"
    r"|待定|未定|暂无|暫無|上一?次"
)
_LAST = re.compile(r"(?:\b(?:last|previous)\W+|上一?次\W*)$")
_TABLE_RULE = re.compile(r"[-|: \t]+")
_VALUE = re.compile(rf"\W*+(?:date\W++)?{_DATE.pattern}")
# Normalising takes time that is quadratic in a run of accents, so it gets short pieces.
_NOT_ASCII = re.compile(r"[^\x00-\x7f]{1,64}")


def next_check(text: str, zone: tzinfo = UTC) -> tuple[date, str] | None:
    """From the first line that gives a marker a date, and that line. A title comes last."""
    for line, marker in _marked(text):
        if found := _dated(marker):
            try:
                return _day(found, zone), files.line(line)
            except (ValueError, OverflowError):
                return None
    return None


def doubt(text: str) -> str | None:
    """Why a text that has no date may have been meant to have one."""
    for line, marker in _marked(text):
        digit = re.search(r"\d", rest := marker.string[marker.end() :])
        if digit and not _OTHER.search(rest, 0, digit.start()):
            return f"has no real date, as YYYY-MM-DD, in {files.line(line, 120)!r}"
    return "is in neither UTF-8 nor UTF-16, and shows no date" if "\ufffd" in text else None


def _marked(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each line that has a marker, and the first marker in the line's usual spelling."""
    lines = [line for line in text.split("\n") if line.strip()]
    order = list(range(len(lines)))
    if text.startswith("# "):
        order.append(order.pop(0))
    for number in order:
        if marker := _marker(line := lines[number]):
            yield line, marker
            if below := _value_below(marker, lines[number + 1 : number + 3]):
                joined = f"{marker[0]}: {below.strip()}"
                yield joined, _marker(joined) or marker


def _usual(line: str) -> str:
    plain = _NOT_ASCII.sub(lambda run: unicodedata.normalize("NFKC", run[0]), line)
    return plain.lower().replace("_", " ").replace("\\", "")


def _marker(line: str) -> re.Match[str] | None:
    for marker in _MARKER.finditer(usual := _usual(line)):
        if not _LAST.search(usual, max(0, marker.start() - 20), marker.start()):
            return marker
    return None


def _value_below(marker: re.Match[str], below: list[str]) -> str | None:
    """A table's header has its value in the first row, and a bare marker on the next line."""
    line = marker.string
    if below[1:] and "|" in line and _TABLE_RULE.fullmatch(below[0]):
        cells = below[1].split("|")[line.count("|", 0, marker.start()) :]
        return cells[0] if cells else None
    if below and not re.search(r"\w", line[marker.end() :]) and _VALUE.match(_usual(below[0])):
        return below[0]
    return None


def _dated(marker: re.Match[str]) -> re.Match[str] | None:
    line = marker.string
    if after := _DATE.search(line, marker.end()):
        return None if _OTHER.search(line, marker.end(), after.start()) else after
    # A date before the marker is its own only if the line says nothing else.
    rest = _DATE.sub("", line[: marker.start()], count=1) + line[marker.end() :]
    return None if re.search(r"\w", rest) else _DATE.search(line)


def _day(found: re.Match[str], zone: tzinfo) -> date:
    day = date(int(found[1]), int(found[2]), int(found[3]))
    if found[4]:
        return datetime.fromisoformat(f"{day}T{found[4].upper()}").astimezone(zone).date()
    return day
