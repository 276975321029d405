"""`state.md`: the next step, and a checklist whose `#N` ids are never reused.

A save names only the items that it changes, so it cannot undo what a person did to the others.

An item can be anywhere but under the next step or in fenced code. A save numbers each item that has
no id, and renumbers, with a warning, one that has a removed item's id. Only the first next step is
read, and the self-check names a second.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from attrs import evolve

from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.tasks.documents import markdown
from callboard.tasks.documents.markdown import BULLET, Span
from callboard.tasks.values import Item, ItemChanges, ItemStatus, Milestone

NEXT = ("Next step", "Next", "Next steps", "下一步")
CHECKLIST = ("Checklist", "Task list", "任务清单")
MILESTONES = ("Milestones", "里程碑")
DASH = "——"
"""Comes before the attribution of a closed item: who closed it, or what it became."""

STATUSES: dict[str, ItemStatus] = {" ": "todo", "~": "doing", "!": "blocked", "x": "closed"}
MARKS = {status: mark for mark, status in STATUSES.items()}
LETTERS: dict[ItemStatus, str] = {"todo": "o", "doing": "t", "blocked": "b", "closed": "x"}

_ID = r"\\?[#＃](\d{1,9})(?![0-9A-Za-z])"
_ITEM = re.compile(
    rf"^\ufeff?[^\S\n]*+(?:{BULLET}[^\S\n]*+)?"
    r"\\?[\[\uff3b]([ \xa0\u3000xX~!]?)\\?[\]\uff3d](?![(:])"
    rf"[^\S\r\n]*+(?:{_ID})?(.*)",
    re.M,
)
_ORDER = re.compile(rf"(?:{BULLET}\s+)?(?:\[([ xX~!]?)\](?!\()\s*)?(?:{_ID})?(.*)")
_MENTION = re.compile(r"[#＃](?<![0-9A-Za-z&/].)(\d{1,9})(?![0-9A-Za-z])")
_CODE = re.compile(r"`[^`\n]+`")
_LAST_ID = 999_999_998


class _Row(NamedTuple):
    item: Item
    span: Span
    """From its mark to the end of its line."""


def headed(text: str) -> str:
    """With the checklist's heading put back or raised, or a next step would replace its items."""
    listed, span = markdown.section(text, CHECKLIST), markdown.section(text, NEXT)
    if listed and span and span.start < listed.start <= span.end:
        start = text.rfind("\n", 0, listed.start - 1) + 1
        return text[:start] + re.sub("#+", "##", text[start:], count=1)
    if listed is None and span:
        for match in _ITEM.finditer(text, *span):
            if match[2]:
                start = text.rfind("\n", 0, match.start(1)) + 1
                return markdown.insert_lines(text, start, f"## {CHECKLIST[0]}\n\n")
    return text


@lru_cache(maxsize=4)  # One request needs them several times.
def _rows(text: str) -> Sequence[_Row]:
    skip, until = markdown.section(text, NEXT) or Span(0, 0)
    rows, number, counted = [], 1, 0
    for match in (m for span in markdown.unfenced(text) for m in _ITEM.finditer(text, *span)):
        mark, id, rest = match.groups()
        start, words = match.start(1) - 1, rest.strip()
        start -= text[start - 1 : start] == "\\"  # Some editors escape brackets as they save.
        if skip <= start < until or not (id or (words and not markdown.is_placeholder(words))):
            continue
        number, counted = number + text.count("\n", counted, start), start
        item = Item(int(id) if id else None, STATUSES[mark.lower().strip() or " "], words, number)
        rows.append(_Row(item, Span(start, match.end() - rest.endswith("\r"))))
    return rows


def items(text: str) -> list[Item]:
    return [row.item for row in _rows(text)]


def show(item: Item) -> str:
    return f"[{MARKS[item.status]}] {f'#{item.id} ' * (item.id is not None)}{item.text}".rstrip()


def _words(text: str, closed: bool) -> str:
    """Without the attribution. In an open item, a dash is only punctuation."""
    return " ".join((text.rpartition(DASH)[0] if closed and DASH in text else text).split())


class Edit:
    """One save's changes to the checklist. `seen` is the document as its session was given it."""

    def __init__(
        self, text: str, seen: str | None, next_id: int, marks: Mapping[int, str] | None
    ) -> None:
        self._text, self._rows = text, _rows(text)
        self._items: list[Item | None] = [row.item for row in self._rows]
        self._seen = None if seen is None else {each.id: each for each in items(seen)}
        self._places: dict[int | str, list[int]] = defaultdict(list)
        self.next_id = max([next_id, *((row.item.id or 0) + 1 for row in self._rows)])
        self.warnings: list[str] = []
        self._check_ids()
        for place, row in enumerate(self._rows):
            item = row.item
            self._places[_words(item.text, item.status == "closed")].append(place)
            retired = marks is not None and item.id not in marks
            if item.id is not None and item.id < next_id and retired:
                self.warnings.append(f"#{item.id} was retired, so its line is now #{self.next_id}.")
                self._items[place] = evolve(item, id=self._new_id())
            elif item.id is None:
                self._items[place] = evolve(item, id=self._new_id())
            if item.id is not None:
                self._places[item.id].append(place)

    def _check_ids(self) -> None:
        if self.next_id > _LAST_ID + 1:
            raise InvalidInputError(f"Ids stop at #{_LAST_ID}. Renumber the highest in state.md.")

    def _new_id(self) -> int:
        self.next_id += 1
        self._check_ids()
        return self.next_id - 1

    def _find(self, id: int) -> int | None:
        """None if a person has changed it since the session saw it."""
        places, seen = self._places.get(id, []), (self._seen or {}).get(id)
        if len(places) > 1:
            raise InvalidInputError(_duplicate(id, [self._rows[each].item for each in places]))
        if seen and (not places or show(seen) != show(self._rows[places[0]].item)):
            self.warnings.append(f"#{id} was edited or removed by hand meanwhile, and that stands.")
            return None
        if not places:
            raise NotFoundError(f"There is no item #{id}. For a new one, leave the id out.")
        return places[0]

    def put(self, order: str, by: str) -> None:
        """`text` adds an item; `[x] #3`, `#3 other text` or `[x] #3 —— moved to #9` changes one."""
        match = _ORDER.fullmatch(markdown.as_line(order))
        assert match
        mark, id, text = match[1], match[2], match[3].strip()
        given = None if mark is None else STATUSES[mark.lower() or " "]
        if id is None and (not text or text.startswith(DASH)):
            raise InvalidInputError(f"The item {order!r} needs text, or the #id of one to change.")
        place = self._find(int(id)) if id else self._by_words(text, given)
        if place is None or (old := self._items[place]) is None:
            return
        status, was_closed = given or old.status, old.status == "closed"
        attributed = DASH in text
        if not text or text.startswith(DASH):
            text = f"{_words(old.text, was_closed)} {text}".strip()
        if status == "closed" and not attributed:
            kept = old.text.rpartition(DASH)[2] if was_closed and DASH in old.text else ""
            text += f" {DASH}{kept or f' done by {markdown.as_line(by)}'}"
        self._items[place] = Item(old.id, status, text.strip(), old.line)

    def _by_words(self, text: str, given: ItemStatus | None) -> int | None:
        """The item that has these words, or a new one. Work that was closed can come up again."""
        places = self._places[_words(text, given == "closed")]
        item = self._items[places[-1]] if places else None
        if item is None or (item.status == "closed" and given is None):
            places.append(len(self._items))
            self._items.append(Item(self._new_id(), "todo", text, 0))
        id = self._rows[places[-1]].item.id if places[-1] < len(self._rows) else None
        return places[-1] if id is None else self._find(id)

    def drop(self, id: int) -> None:
        if (place := self._find(id)) is not None:
            self._items[place] = None

    def text(self) -> str:
        parts, done, text = [], 0, self._text
        for row, item in zip(self._rows, self._items, strict=False):
            if item is None:
                start = max(text.rfind("\n", 0, row.span.start) + 1, text.startswith("\ufeff"))
                parts.append(text[done:start])
                done = text.find("\n", row.span.end) + 1 or len(text)
            elif item != row.item:
                parts += [text[done : row.span.start], show(item)]
                done = row.span.end
        added = (f"- {show(item)}" for item in self._items[len(self._rows) :] if item)
        return markdown.add_to_section("".join([*parts, text[done:]]), CHECKLIST, added, alone=True)


def marks_of(found: Sequence[Item]) -> dict[int, str]:
    return {item.id: LETTERS[item.status] for item in found if item.id is not None}


def compare(before: Mapping[int, str], after: Mapping[int, str]) -> ItemChanges:
    return ItemChanges(
        added=[id for id in after if id not in before],
        closed=[id for id, mark in after.items() if mark == "x" != before.get(id)],
        reopened=[id for id, mark in after.items() if before.get(id) == "x" != mark],
        gone=[id for id in before if id not in after],
    )


def milestones(goal: str, found: Sequence[Item]) -> list[Milestone]:
    """Lines such as `- M1 First release: #1 #2`."""
    statuses, reached = {item.id: item.status for item in found}, []
    for _, _, line in markdown.prose(markdown.bodies(goal, MILESTONES)):
        if is_milestone(line) and (first := _MENTION.search(line)):
            ids = list(dict.fromkeys(map(int, _MENTION.findall(line))))
            name = markdown.unbulleted(line[: first.start()]).rstrip(":： \\")
            have = [statuses.get(id) for id in ids]
            missing = [id for id in ids if id not in statuses]
            reached.append(
                Milestone(name, len(ids), have.count("closed"), have.count("blocked"), missing)
            )
    return reached


def is_milestone(line: str) -> bool:
    return bool(_MENTION.search(_CODE.sub(" ", line)))


def _duplicate(id: int, twins: Sequence[Item]) -> str:
    where = " and ".join(str(each.line) for each in twins[:20])
    return f"#{id} is on lines {where}{' and more' * (len(twins) > 20)} of state.md."


def self_check(found: Sequence[Item], documents: Mapping[str, str]) -> Iterator[str]:
    by_id = defaultdict(list)
    for item in found:
        by_id[item.id].append(item)
    if unnumbered := by_id.pop(None, None):
        where = ", ".join(str(item.line) for item in unnumbered[:20])
        yield f"Items on lines {where} of state.md have no id. The next save numbers them."
    yield from (_duplicate(id, twins) for id, twins in by_id.items() if id and len(twins) > 1)
    if bare := [i.id for i in found if i.id and i.status == "closed" and DASH not in i.text]:
        yield f"Closed with no attribution after {DASH}: {mention(bare)}."
    for name, text in documents.items():
        prose = _CODE.sub(" ", "".join(text[start:end] for start, end in markdown.unfenced(text)))
        if dangling := sorted({int(id) for id in _MENTION.findall(prose)} - by_id.keys()):
            yield f"{name}.md mentions {mention(dangling)}, which the checklist does not have."


def mention(ids: Sequence[int], most: int = 30) -> str:
    rest = f" and {len(ids) - most:,} more" if len(ids) > most else ""
    return " ".join(f"#{id}" for id in ids[:most]) + rest
