"""`meta.md`: lines of `key: value` between two rules. Keys that we do not know are kept."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import get_args

from attrs import frozen

from callboard.kernel.errors import CallboardError
from callboard.tasks.documents import markdown
from callboard.tasks.events import TaskStatus

_FIELD = re.compile(r"\s*(\w+)\s*[:：](.*)")
_MARK = re.compile(r"(\d{1,9})[:：]([otbx])")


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
    signature: str | None
    last_changes: str
    last_request: str

    @property
    def marks(self) -> dict[int, str] | None:
        """Of each item at the last save: `o` to do, `t` in progress, `b` blocked, `x` closed."""
        if self.signature is None:
            return None
        return {int(id): mark for id, mark in _MARK.findall(self.signature)}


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


@lru_cache(maxsize=8)
def places(text: str) -> tuple[str, str]:
    """The library's path when this was written, and the workspace's, even if the rest is wrong."""
    values = {key: value for key, value, _ in _fields(text) if "\0" not in value}
    return values.get("librarypath", ""), values.get("workspacepath", "")


@lru_cache(maxsize=8)  # One request asks for it many times.
def parse(text: str, folder: str) -> Meta:
    # The Chinese layout may have "-" for a value that is unset.
    values = {key: value for key, value, _ in _fields(text) if value != "-" or key == "name"}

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
    if "\0" in values.get("workspacepath", ""):
        raise wrong("workspacePath", "a path")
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
        signature=values.get("itemssig"),
        last_changes=values.get("lastchanges", ""),
        last_request=values.get("lastrequest", ""),
    )


def update(text: str, changes: Mapping[str, object]) -> str:
    rows = {
        key.casefold(): f"{key}: {value}".replace("\n", " ").rstrip()
        for key, value in changes.items()
    }
    if not (fields := list(_fields(text))):
        return "\n".join(["---", *rows.values(), "---\n"])
    present, end = {key for key, _, _ in fields}, fields[-1][2].end
    added = "".join(f"\n{row}" for key, row in rows.items() if key not in present)
    text = markdown.splice(text, markdown.Span(end, end), added)
    parts, done = [], 0
    for key, _, span in fields:
        if key in rows:
            parts += [text[done : span.start], rows[key]]
            done = span.end
    return "".join([*parts, text[done:]])
