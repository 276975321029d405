"""The eight documents as a new task has them, and the text of those that we generate."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from callboard.kernel.text import encodable
from callboard.tasks.documents import checklist, log, markdown

DOCUMENTS = ("meta", "handoff", "goal", "frozen", "state", "log", "notes", "index")
BLOCKERS = ("Blockers", "阻塞项")
REVIEWS = ("Reviews", "Review", "审查记录")
ERRORS = ("Errors", "错误汇总")
REFERENCES = ("References", "参考资料")
REFERENCES_ZONE, FROM = "refs:auto", " ← "
OLDER = ("next.md", "tasklist.md")
"""What marks the eleven documents of an older dsh-lt-tasks."""
FROM_OLDER = (
    'Move the text of next.md under "## Next step" in state.md, and that of tasklist.md under '
    '"## Checklist". Rename progress.md to log.md. Put blockers.md, errors.md and review.md under '
    '"## Blockers", "## Errors" and "## Reviews" in notes.md. Then delete the old files.'
)

_INDEXED_FILES, _INDEXED_DOCUMENTS, _INDEXED_HEADINGS = 1000, 100, 20
_LESSONS, _DECISIONS = 15, 10
_DECISION = re.compile(r"^[-*+] Decision: (.+)", re.M)
_SOURCE = re.compile(rf"(?<={FROM})/[^\r\n\0]*")
_FRAME = ("Handoff", "Added by hand", "对接文档", "人工补充")


def new_documents(goal: str, next_step: str) -> dict[str, str]:
    def sections(*titles: markdown.Titles) -> str:
        return "\n".join(f"## {each[0]}\n" for each in titles)

    goal = f"# Goal\n\n{markdown.clean(goal)}\n"
    if markdown.section(goal, checklist.MILESTONES) is None:
        goal += f"\n{sections(checklist.MILESTONES)}"
    state = f"# State\n\n{sections(checklist.NEXT, checklist.CHECKLIST)}"
    return {
        "handoff": f"# Handoff\n\n{markdown.marked('auto', '')}\n\n## Added by hand\n",
        "goal": goal,
        "frozen": "# Frozen\n",
        "state": markdown.set_section(state, checklist.NEXT, markdown.as_block(next_step)),
        "log": "# Log\n",
        "notes": f"# Notes\n\n{sections(BLOCKERS, REVIEWS, ERRORS, REFERENCES)}",
    }


def _listed(rows: Iterable[str]) -> list[str]:
    return [f"- {markdown.as_line(row)}" for row in rows] or ["None."]


def decisions(text: str) -> list[str]:
    """Those that the zone of `handoff.md` lists."""
    zone = markdown.zone(text, "auto") or markdown.Span(0, 0)
    inside = markdown.clean(text[zone.start : zone.end])
    listed = markdown.last_rows(markdown.body(inside, ("关键决策",)), _DECISIONS)
    return listed + _DECISION.findall(inside)


def handoff(text: str, workspace: Path, version: int, decided: Sequence[str]) -> str:
    """`decided` is added to what the zone already lists, so it outlasts the log's rotation."""
    recent = [f"Decision: {each}" for each in [*decisions(text), *decided][-_DECISIONS:]]
    rows = [
        f"Version {version}. Each save rewrites this zone, and nothing outside it.\n",
        f"Workspace: {markdown.as_line(str(workspace))}\n",
        "Read first: state.md, goal.md and frozen.md.\n",
        "Recent decisions:\n",
        *_listed(recent),
    ]
    return markdown.set_zone(text, "auto", "\n".join(rows))


def with_workspace(text: str, was: str, now: str) -> str:
    """`handoff.md` or `index.md`, with the zone's line about the workspace corrected."""
    zone = markdown.zone(text, "auto") or markdown.Span(0, 0)
    named = re.compile(rf" {re.escape(was)}(?=\r?$)", re.M)
    inside = named.sub(lambda _: f" {now}", text[zone.start : zone.end], count=1)
    return text[: zone.start] + inside + text[zone.end :]


def with_sources(notes: str, follow: Callable[[str], str]) -> str:
    """`notes.md`, with each reference's source where `follow` says that it is."""
    start, end = markdown.zone(notes, REFERENCES_ZONE) or (0, 0)
    inside = _SOURCE.sub(lambda match: follow(match[0]), notes[start:end])
    return notes[:start] + inside + notes[end:]


def by_hand(text: str) -> str:
    """What people wrote in `handoff.md`: all but the zone, its markers and our own headings."""
    if zone := markdown.zone(text, "auto"):
        start, end = text.rfind("\n", 0, zone.start) + 1, text.index("-->", zone.end) + 3
        text = text[:start] + text[end:]
    parts, done = [], 0
    for heading in markdown.headings(text):
        if markdown.is_called(heading.title, _FRAME):
            parts.append(text[done : heading.line.start])
            done = heading.line.end
    return markdown.clean("".join([*parts, text[done:]]))


def index(text: str, workspace: Path, paths: Sequence[str]) -> str:
    """The shallowest files come first, so a large tree still shows its shape."""
    shown = sorted(sorted(paths, key=lambda path: path.count("/"))[:_INDEXED_FILES])
    opened = {*[path for path in shown if path.lower().endswith(".md")][:_INDEXED_DOCUMENTS]}
    rows = [f"{len(paths):,} files in {markdown.as_line(str(workspace))}\n"]
    for path in shown:
        rows.append(f"- {markdown.as_line(path)}")
        if path in opened:
            rows += (f"  - {each}" for each in _headings(workspace / path))
    if len(paths) > len(shown):
        rows.append(f"- and {len(paths) - len(shown):,} more, in deeper folders")
    listing = encodable("\n".join(rows))
    title = "".join(markdown.lines(text[:100])[:1])
    if markdown.clean(title) == "# 完整工作流目录" and not markdown.zone(text, "auto"):
        text = title  # The Chinese layout generates all that is under this title.
    return markdown.set_zone(text or "# Index\n", "auto", listing)


def _headings(path: Path) -> list[str]:
    try:
        if path.is_symlink() or not path.is_file():
            return []
        with path.open(errors="replace", encoding="utf-8") as file:
            text = file.read(1 << 18)
    except OSError:
        return []  # The snapshot names what cannot be read.
    return [
        f"{markdown.as_line(each.title)[:120]} (line {text.count(chr(10), 0, each.line.start) + 1})"
        for each in markdown.headings(text)[:_INDEXED_HEADINGS]
    ]


def lessons(name: str, notes: str, rounds: str) -> str:
    rows = [
        f"# Lessons from {markdown.as_line(name)}\n",
        "A suggestion, for a person to edit and keep. Nothing has been installed.\n",
        "## Errors not to repeat\n",
        *_listed(markdown.last_rows(markdown.bodies(notes, ERRORS), _LESSONS)),
        "\n## What was done\n",
        *_listed(log.summaries(rounds, _LESSONS)),
    ]
    return "\n".join([*rows, ""])
