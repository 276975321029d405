"""`log.md`: one entry a round, under its time. Older entries move to `archive/`."""

import re
from collections.abc import Sequence

from callboard.tasks.documents import markdown

ROTATE_BYTES, KEPT = 48 << 10, 15
_MOST_BYTES = 1 << 20
_SUMMARY = re.compile(r"(?:总结[:：])?(.*?)(?:\n\n|\n改动文件[:：]|\n决策[:：]|\Z)", re.S)
_DETAILS = re.compile(r"^(- (Items|Files|Skipped|Ignored|Decision): |(改动文件|决策)[:：])")


def add(text: str, title: str, summary: str, rows: Sequence[tuple[str, str]]) -> str:
    listed = "\n".join(f"- {label}: {markdown.as_line(row)}" for label, row in rows if row)
    entry = f"## {markdown.as_line(title)}\n\n{markdown.as_block(summary, text)}\n\n{listed}"
    return markdown.append(text, entry.rstrip())


def _starts(text: str) -> list[int]:
    """A heading that is not a time is a person's own, and does not begin an entry."""
    found = markdown.headings(text)
    return [each.line.start for each in found if re.match(r"\d{4}-\d\d-\d\d", each.title)]


def rotate(text: str) -> tuple[str, str]:
    """What stays, and what goes to the archive."""
    size = len(text.encode())
    kept = KEPT if size <= _MOST_BYTES else 1  # A few huge entries must not fill the document.
    if size <= ROTATE_BYTES or len(starts := _starts(text)) < 2 * kept:
        return text, ""
    return text[: starts[0]] + text[starts[-kept] :], text[starts[0] : starts[-kept]]


def last_summary(text: str) -> str:
    """Every paragraph of the last entry, without the details that a save lists below them."""
    starts = _starts(text)
    rows = markdown.clean(text[starts[-1] :]).split("\n")[1:] if starts else []
    while rows and _DETAILS.match(rows[-1]):
        rows.pop()
    return re.sub(r"\A总结[:：]", "", "\n".join(rows).strip())


def summaries(text: str, count: int) -> list[str]:
    starts = _starts(text)[-count:]
    entries = (text[a:b] for a, b in zip(starts, [*starts[1:], len(text)], strict=False))
    bodies = (markdown.clean(each.partition("\n")[2]) for each in entries)
    return [markdown.as_line(match[1]) for match in map(_SUMMARY.match, bodies) if match]
