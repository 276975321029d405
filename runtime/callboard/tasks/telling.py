"""A task in words, for a model or a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from callboard.tasks.documents import checklist, facts, meta
from callboard.tasks.rounds import told
from callboard.tasks.values import Briefing, Milestone, Saved, TaskInfo

_LINE_BYTES = 400
_ITEM_ORDER = ("doing", "blocked", "todo", "closed")


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _cut(line: str, room: int) -> str:
    data = line.encode()
    return line if len(data) <= room else data[: room - 3].decode(errors="ignore") + "…"


def _part(title: str, rows: Sequence[str], room: int, rest: str) -> list[str]:
    """As many rows as fit, and how to get the others."""
    if _size(rows) + len(title) < room:
        return [f"\n## {title}", *rows] if rows else []
    shown, room = list[str](), room - len(title.encode()) - len(rest) - 40
    for row in rows:
        if room < 60:
            break
        shown.append(_cut(row, room))
        room -= _size(shown[-1:])
    return [f"\n## {title}", *shown, f"[{len(rows) - len(shown):,} more lines: {rest}]"]


def _shares(needs: Sequence[int], room: int) -> list[int]:
    """Each gets what it needs, or an equal part of what the smaller ones leave."""
    shares = [0] * len(needs)
    for done, index in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        shares[index] = min(needs[index], room // (len(needs) - done))
        room -= shares[index]
    return shares


def ago(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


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
        return [f"- {_cut(row, _LINE_BYTES)}" for row in rows]

    saved = "never" if it.since_save_s is None else ago(it.since_save_s)
    head = [
        f"# {headline(it.task)}",
        f"Workspace: {it.task.workspace}",
        f"Last saved: {saved}. Items in that round: {it.last_changes or 'no change'}.",
        "Bytes: " + ", ".join(f"{name} {size:,}" for name, size in it.sizes.items()),
    ]
    hard = [f"- {facts.show(fact)}" for fact in it.facts if fact.hard]
    hard = ["\n## Frozen, and binding", *hard] if hard else []
    items = it.items
    if _size(map(checklist.show, items)) > room // 4:  # If some must go, let it be closed ones.
        items = sorted(items, key=lambda item: _ITEM_ORDER.index(item.status))
    soft = (f"line {fact.line}, {facts.show(fact)}" for fact in it.facts if not fact.hard)
    parts = [
        ("Next step", it.task.next.splitlines(), "state"),
        ("Checklist", listed(map(checklist.show, items)), "state"),
        ("Goal", it.goal.splitlines(), "goal"),
        ("Milestones", listed(map(_milestone, it.milestones)), "goal"),
        ("Also frozen", listed(soft), "frozen"),
        ("Added by hand", it.by_hand.splitlines(), "handoff"),
        ("Recent blockers", listed(it.blockers[::-1]), "notes"),
        ("Recent errors", listed(it.errors[::-1]), "notes"),
        ("Recent reviews", listed(it.reviews[::-1]), "notes"),
        ("Self-check", listed(it.problems or ["Nothing is wrong."]), "state"),
    ]
    needs = [_size([title, *rows]) + 8 if rows else 0 for title, rows, _ in parts]
    left = room - _size([*head, *hard])
    shares = _shares(needs, left if left > 0 else room // 2)
    body = [
        _part(title, rows, share, get.format(document))
        for (title, rows, document), share in zip(parts, shares, strict=True)
        if rows
    ]
    if 0 < left < _size(row for part in body for row in part):
        body = [_part("Next step", parts[0][1], left, get.format("state"))] if left > 200 else []
    return "\n".join([*head, *hard, *(row for part in body for row in part)])


def saved(it: Saved) -> Iterator[str]:
    yield f"Saved and unlocked: {headline(it.task)}"
    yield from (f"Warning: {each}" for each in it.warnings[:10])
    if changes := told(it.items):
        yield f"Items: {changes}"
    yield from (_milestone(each) for each in it.milestones[:20])
    yield f"Snapshot: {it.snapshot.changed:,} of {it.snapshot.files:,} files changed."
    yield from (f"Skipped {each.path}: {each.why}" for each in it.snapshot.skipped[:10])
    if len(it.snapshot.skipped) > 10:
        yield "More were skipped. `callboard task versions` names them."
    if it.lessons:
        yield f"Lessons for a person to keep are suggested in {it.lessons}. Nothing was installed."
