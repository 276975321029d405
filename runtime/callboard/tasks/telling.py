"""A task in words, for a model or a terminal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from callboard.kernel.text import ago, shorten_bytes
from callboard.tasks.documents import checklist, facts, markdown, meta
from callboard.tasks.rounds import ignored, told
from callboard.tasks.values import Briefing, Fact, Item, Milestone, Saved, TaskInfo

_LINE_BYTES = 400
_MOST_BYTES = 8192
_FEW_ITEMS, _MOST_OPEN, _MOST_CLOSED = 20, 300, 20
_ITEM_ORDER = ("doing", "blocked", "todo")


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _part(title: str, rows: Sequence[str], room: int, rest: str) -> list[str]:
    """As many rows as fit in `room`, and how to get the others."""
    shown = [f"\n## {title}"]
    if _size([*shown, *rows]) <= room:
        return [*shown, *rows]
    if (room := room - _size([*shown, f"[{len(rows):,} more lines: {rest}]"])) < 0:
        return []
    whole = 0
    for row in rows:
        if room < 20:
            break
        shown.append(shorten_bytes(row, room - 1))
        room, whole = room - _size(shown[-1:]), whole + (shown[-1] == row)
    return [*shown, f"[{len(rows) - whole:,} more lines: {rest}]"]


def _by_turns(soft: Iterable[Fact]) -> list[Fact]:
    """The first entry of each section comes first, so that a digest shows every section."""
    sections, turns = defaultdict[str, int](int), []
    for fact in soft:
        sections[fact.section] += 1
        turns.append((sections[fact.section], fact))
    return [fact for _, fact in sorted(turns, key=lambda turn: turn[0])]


def _shares(needs: Sequence[int], room: int) -> list[int]:
    """Each gets what it needs, or an equal part of what the smaller ones leave."""
    shares = [0] * len(needs)
    for done, index in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        shares[index] = min(needs[index], room // (len(needs) - done))
        room -= shares[index]
    return shares


def most_pressing(items: list[Item]) -> list[Item]:
    """A short list as it is written. Of a long one: open items, then the last that were closed."""
    if len(items) <= _FEW_ITEMS:
        return items
    closed = [item for item in items if item.status == "closed"][-_MOST_CLOSED:]
    still = [item for status in _ITEM_ORDER for item in items if item.status == status]
    return [*still[:_MOST_OPEN], *reversed(closed)]


def headline(task: TaskInfo) -> str:
    if task.problem:
        return f"{task.name} [damaged] {task.problem}"
    hold = task.hold
    held = f"; held by {hold.session} since {meta.stamp(hold.since)[:16]}Z" if hold else ""
    progress = f"; {task.closed}/{task.total} closed" if task.total else ""
    return f"{task.name} [{task.status}; version {task.version}{progress}{held}]"


def _milestone(each: Milestone) -> str:
    blocked = f", {each.blocked} blocked" if each.blocked else ""
    missing = f", missing {checklist.mention(each.missing)}" if each.missing else ""
    return f"{each.name}: {each.closed}/{each.total} closed{blocked}{missing}"


def briefing(it: Briefing, room: int, get: str) -> str:
    """Within `room` bytes, but for hard facts, which are never cut. `get` reads a document."""

    def listed(rows: Iterable[str]) -> list[str]:
        return [f"- {shorten_bytes(row, _LINE_BYTES)}" for row in rows]

    def block(text: str) -> list[str]:
        return markdown.as_block(text).split("\n") if text else []

    saved = "never" if it.since_save_s is None else ago(it.since_save_s)
    changes = shorten_bytes(it.last_changes, _LINE_BYTES) or "no change"
    head = [
        shorten_bytes(f"# {headline(it.task)}", 2 * _LINE_BYTES),
        shorten_bytes(f"Workspace: {it.task.workspace}", 3 * _LINE_BYTES),
        f"Last saved: {saved}. Items in that round: {changes}.",
    ]
    hard = [f"- {facts.show(fact)}" for fact in it.facts if fact.hard]
    hard = ["\n## Frozen, and binding", *hard] if hard else []
    items = listed(map(checklist.show, most_pressing(it.items)))
    if unshown := len(it.items) - len(items):
        items.append(f"[{unshown:,} more items: {get.format('state')}]")
    others = _by_turns(fact for fact in it.facts if not fact.hard)
    soft = (f"line {fact.line}, {facts.show(fact)}" for fact in others)
    parts = [
        ("Next step", block(it.task.next), "state"),
        ("Checklist", items, "state"),
        ("Goal", block(it.goal), "goal"),
        ("Last round", block(it.last_summary), "log"),
        ("Recent decisions", listed(it.decisions[::-1]), "handoff"),
        ("Milestones", listed(map(_milestone, it.milestones)), "goal"),
        ("Also frozen", listed(soft), "frozen"),
        ("Added by hand", block(it.by_hand), "handoff"),
        ("Recent blockers", listed(it.blockers[::-1]), "notes"),
        ("Recent errors", listed(it.errors[::-1]), "notes"),
        ("Recent reviews", listed(it.reviews[::-1]), "notes"),
        ("Self-check", listed(it.problems or ["Nothing is wrong."]), "state"),
    ]
    # Once hard facts alone pass the limit, there is no point in starving the rest.
    left = room // 2 if _size(hard) > _MOST_BYTES else room - _size(hard)
    while head and _size(head) > left:
        head.pop()
    left -= _size(head)
    parts = [part for part in parts if part[1]][: max(1, left // 150)]
    shares = _shares([_size([title, *rows]) + 4 for title, rows, _ in parts], left)
    body = (
        row
        for (title, rows, document), share in zip(parts, shares, strict=True)
        for row in _part(title, rows, share, get.format(document))
    )
    return "\n".join([*head, *hard, *body])


def saved(it: Saved) -> Iterator[str]:
    yield f"Saved and unlocked: {headline(it.task)}"
    yield from (f"Warning: {each}" for each in it.warnings[:10])
    if changes := told(it.items):
        yield f"Items: {changes}"
    yield from (_milestone(each) for each in it.milestones[:20])
    yield f"Snapshot: {it.snapshot.files:,} files; changes: {it.snapshot.changed:,}."
    yield from (f"Skipped {each.path}: {each.why}" for each in it.snapshot.skipped[:10])
    if len(it.snapshot.skipped) > 10:
        yield "More were skipped. `callboard task versions` names them."
    if it.snapshot.ignored:
        names = shorten_bytes(ignored(it.snapshot), 2 * _LINE_BYTES)
        yield f"Not saved, because Git ignores them: {names}"
    if it.lessons:
        yield f"Lessons for a person to keep are suggested in {it.lessons}. Nothing was installed."
