"""The `Next up` list that the agent keeps in dashboard.md. It is read, and never reordered."""

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Literal

from attrs import evolve, frozen

from callboard.learning import files, setup
from callboard.writeback import authority
from callboard.writeback.values import sha256_of

Directive = Literal["expand", "collapse"]

_MOST_CHARS = 1000
_COLON, _OPEN, _CLOSE = r"[:\uff1a]", r"(\uff08", r")\uff09"
_ID = r"`?(?P<id>[a-z0-9][a-z0-9-]{0,63})(?![a-z0-9-])`?"
_DASH = r"(?: ?[\u2014\u2013\uff0d]{1,2} ?| --? )"
_IS = r" ?[:=\uff1a\uff1d] ?"
_compile = partial(re.compile, flags=re.IGNORECASE)
_SECTION = _compile(r"## ?(?:next up\b|接下来)")
_BULLET = _compile(r"(?:\d+[.)、\uff0e\uff09]|[-*+](?![-*]| [-*] )) ?(.+)")
_PANEL = _compile(rf"(?:[-*+] )?[*`]*panel\**{_COLON}\** ?`?(expand|collapse)[*`.。]*")
_FORMS = (
    _compile(rf"{_ID}{_DASH}`?(?P<path>[^\s`]+?)`?{_DASH}(?P<verb>.+)"),
    _compile(
        rf".+?[{_OPEN}](?P<verb>[^{_OPEN}{_CLOSE}]+)[{_CLOSE}] ?[\[{{\uff3b【]? ?id{_IS}{_ID}"
        rf"[ ,;\uff0c\uff1b]+path{_IS}`?(?P<path>[^\s`]+?)`? ?[\]}}\uff3d】]?"
    ),
)
# At the start of a line, so that no title passes for one. The first counts, so that no body does.
_ID_LINE = re.compile(
    rf"^[-*+ \t]{{0,8}}(?:(?:event|gap|model|review|canonical) )?id[* ]{{0,4}}"
    rf"{_COLON}[* \t]*{_ID}",
    re.IGNORECASE | re.MULTILINE,
)
_TITLE = re.compile(r"^#[ \t](.+)", re.MULTILINE)


@frozen
class Topic:
    name: str
    verb: str
    id: str
    path: str


@frozen
class QueueEntry:
    text: str
    """As the agent wrote it."""
    topic: Topic | None
    """None if the line names no record."""
    stale: str | None = None
    """Why it leads to no record, if it does not."""


@frozen
class Panel:
    entries: list[QueueEntry]
    directive: Directive
    revision: str
    """Changes when the entries or the directive do."""


def panel(root: Path) -> Panel | None:
    """None outside a learner's repository."""
    root = root.resolve()
    if setup.why_no_learner(authority.read(root, setup.AUTHORITY).settings):
        return None
    entries, directive = read(root)
    written = ascii((directive, [each.text for each in entries]))
    return Panel(entries, directive, sha256_of(written.encode())[:16])


def read(root: Path) -> tuple[list[QueueEntry], Directive]:
    entries, choices, heading = [], [], cache(partial(_heading, root))
    for line in _section(files.text_at(root, "dashboard.md") or ""):
        if chosen := _PANEL.fullmatch(line):
            choices.append(chosen[1].lower())
        elif bullet := _BULLET.fullmatch(line):
            entry = _parse(bullet[1])
            entries.append(_checked(entry, heading(entry.topic.path)) if entry.topic else entry)
    return entries, "expand" if choices[:1] == ["expand"] else "collapse"


def _section(dashboard: str) -> Iterator[str]:
    """Its lines, with single spaces. Comments and fenced code hold examples, not entries."""
    inside = fenced = False
    for raw in re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", dashboard).split("\n"):
        line = " ".join(raw.split())
        if re.match(r"```+[^`]*$|~~~", line):
            fenced = not fenced
        elif fenced:
            continue
        elif re.match(r"##(?!#)|# ", line):
            if inside:
                return
            inside = bool(_SECTION.match(line))
        elif inside:
            yield line


def _parse(text: str) -> QueueEntry:
    if len(text) > _MOST_CHARS:
        return QueueEntry(files.line(text), None, f"it is over {_MOST_CHARS:,} characters")
    for form in _FORMS:
        if found := form.fullmatch(text):
            id, verb = found["id"].lower(), files.line(found["verb"])
            return QueueEntry(files.line(text), Topic(id, verb, id, files.line(found["path"], 400)))
    return QueueEntry(files.line(text), None, "it names no record; write `id — path — action`")


def _heading(root: Path, path: str) -> tuple[str, str] | str:
    """A record's id and title, or why it has none."""
    try:
        text = files.decoded(files.read(root, path))
    except files.UnreadableError as error:
        return f"its file {error}"
    if not (id := _ID_LINE.search(text)):
        return "its file has no ID line"
    return id["id"].lower(), files.line(title[1]) if (title := _TITLE.search(text)) else ""


def _checked(entry: QueueEntry, heading: tuple[str, str] | str) -> QueueEntry:
    assert entry.topic
    if isinstance(heading, str):
        return evolve(entry, stale=heading)
    id, title = heading
    if id != entry.topic.id:
        return evolve(entry, stale=f"its file has the ID {id}")
    return evolve(entry, topic=evolve(entry.topic, name=title or id))
