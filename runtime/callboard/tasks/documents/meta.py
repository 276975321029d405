"""`meta.md`: lines of `key: value` between two rules. Keys that we do not know are kept."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import get_args

from attrs import frozen

from callboard.kernel.errors import CallboardError
from callboard.tasks.documents import markdown
from callboard.tasks.events import TaskStatus

_FIELD = re.compile(r"\s*(\w+)\s*[:：](.*)")


@frozen
class Meta:
    name: str
    status: TaskStatus
    version: int
    workspace: str
    created_at: float | None
    saved_at: float | None
    last_session: str | None
    saved_by: str | None
    next_item: int
    marks: dict[int, str] | None
    """Of each item at the last save: `o` to do, `t` in progress, `b` blocked, `x` closed."""
    last_changes: str
    last_request: str


def stamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _fields(text: str) -> Iterator[tuple[str, str, markdown.Span]]:
    opened = False
    for _, span, line in markdown.prose(text):
        if line.strip() == "---" and opened:
            return
        if match := _FIELD.fullmatch(line):
            opened = True
            yield match[1].casefold(), match[2].strip(), span


def parse(text: str, folder: str) -> Meta:
    values = {key: value for key, value, _ in _fields(text)}

    def wrong(key: str, wanted: str) -> CallboardError:
        given = values.get(key.casefold(), "")[:80]
        return CallboardError(f"In {folder}/meta.md, {key} is {given!r}. It must be {wanted}.")

    def number(key: str, default: str = "") -> int:
        if not re.fullmatch(r"\d{1,9}", given := values.get(key.casefold()) or default):
            raise wrong(key, "a whole number")
        return int(given)

    def time(key: str) -> float | None:
        try:
            at = datetime.fromisoformat(values.get(key, ""))
        except ValueError:
            return None  # It is only shown.
        return at.replace(tzinfo=at.tzinfo or UTC).timestamp()

    statuses = {status: status for status in get_args(TaskStatus)}
    if (status := statuses.get(values.get("status", "").casefold())) is None:
        raise wrong("status", f"one of {', '.join(statuses)}")
    signature = re.findall(r"(\d{1,9}):([otbx])", values.get("itemssig", ""))
    return Meta(
        name=values.get("name") or folder,
        status=status,
        version=number("version"),
        workspace=values.get("workspacepath", ""),
        created_at=time("createdat"),
        saved_at=time("lastpushat"),
        last_session=values.get("lastsessionid") or None,
        saved_by=values.get("savedby") or None,
        next_item=number("nextItemId", "1"),
        marks={int(id): mark for id, mark in signature} if "itemssig" in values else None,
        last_changes=values.get("lastchanges", ""),
        last_request=values.get("lastrequest", ""),
    )


def update(text: str, changes: Mapping[str, object]) -> str:
    if not (fields := list(_fields(text))):
        return "\n".join(["---", *(f"{key}: {value}" for key, value in changes.items()), "---\n"])
    rows = {key.casefold(): f"{key}: {value}".rstrip() for key, value in changes.items()}
    present, end = {key for key, _, _ in fields}, fields[-1][2].end
    added = "".join(f"\n{row}" for key, row in rows.items() if key not in present)
    text = markdown.splice(text, markdown.Span(end, end), added)
    for key, _, span in reversed(fields):
        if key in rows:
            text = markdown.splice(text, span, rows[key])
    return text
