"""A status in words, a page at a time. Each row says what it is, so that any page reads alone."""

from collections import Counter

from attrs import frozen

from callboard.kernel.errors import InvalidInputError
from callboard.learning import files
from callboard.learning.queue import QueueEntry
from callboard.learning.status import LearningRecord, LearningStatus

_DUE_FIRST = 12
"""So many come before the queue, which a backlog would otherwise push off the first page."""
_FOOT_BYTES = 250


@frozen
class Row:
    part: str
    text: str
    value: LearningRecord | QueueEntry | str


@frozen
class Page:
    text: str
    rows: list[Row]
    left_out: dict[str, int]
    """How many rows of each part come after it."""
    next: int | None


def status(it: LearningStatus, room: int | None = None) -> str:
    """All of it, or what fits in `room` bytes and a count of the rest."""
    return page(it, room).text


def page(it: LearningStatus, room: int | None, cursor: int = 0) -> Page:
    rows, head = _rows(it), heading(it)
    if cursor and cursor >= len(rows):
        raise InvalidInputError(f"cursor={cursor} is past the end, which is at {len(rows)}.")
    end = len(rows)
    if room is not None:
        room -= len(head.encode()) + _FOOT_BYTES
        for index in range(cursor, len(rows)):
            if (room := room - len(rows[index].text.encode()) - 1) < 0 and index > cursor:
                end = index
                break
    lines = [head, *(row.text for row in rows[cursor:end])]
    if left_out := Counter(row.part for row in rows[end:]):
        lines.append(f"Left out: {', '.join(f'{n:,} {part}' for part, n in left_out.items())}.")
    return Page("\n".join(lines), rows[cursor:end], dict(left_out), end if left_out else None)


def heading(it: LearningStatus) -> str:
    lines = [f"Revision {it.revision or 'none'}; mode {it.mode}; today is {it.today}."]
    if it.no_learner:
        lines.append(f"This is not a learner repository: {it.no_learner}")
    lines += it.notes
    if it.missing:
        lines.append(f"Nothing can be written until setup has: {', '.join(it.missing)}.")
    lines.append(
        f"{len(it.due):,} due, {len(it.upcoming):,} upcoming, {len(it.no_signal):,} with no date, "
        f"{len(it.queue):,} in Next up. RAG: {it.rag.state}. Automation: {it.automation.state}."
    )
    return "\n".join(lines)


def row_of(it: LearningStatus, record: LearningRecord) -> Row:
    day = record.due_on
    part = "with no date" if day is None else "due" if day <= it.today else "upcoming"
    label = f"{part.capitalize()} {day}" if day else "No date"
    return Row(part, f"{label}: {record.path} sha256 {record.sha256}", record)


def _rows(it: LearningStatus) -> list[Row]:
    records, first = [row_of(it, each) for each in it.records], min(len(it.due), _DUE_FIRST)
    return [
        *records[:first],
        *(Row("in Next up", _queued(n, each), each) for n, each in enumerate(it.queue, 1)),
        *(Row("goals", f"Goal: {path}", path) for path in it.goals),
        *records[first:],
        *(Row("not read", f"Not read: {files.line(why, 700)}", why) for why in it.unread),
    ]


def _queued(number: int, entry: QueueEntry) -> str:
    if entry.stale or not (topic := entry.topic):
        return f"Next up {number}, stale ({entry.stale}): {entry.text}"
    return f"Next up {number}: {topic.name} ({topic.verb}) {topic.path}"
