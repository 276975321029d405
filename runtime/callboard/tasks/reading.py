"""What is read from a task. Nothing here writes, or takes its lock."""

import os
import re
from contextlib import suppress

from callboard.jobs.output.patterns import Pattern
from callboard.kernel.errors import CallboardError, InvalidInputError, NotFoundError
from callboard.tasks.documents import checklist, facts, layout, log, markdown
from callboard.tasks.folder import Folder, revision
from callboard.tasks.values import Briefing, Document, Passage

_RECENT = 5


def brief(folder: Folder) -> Briefing:
    info, state, goal = folder.info(), folder["state"], folder["goal"]
    items, by_hand = checklist.items(state), layout.by_hand(folder["handoff"])
    mentioning = {"state": state, "goal": goal, "frozen": folder["frozen"], "handoff": by_hand}
    problems = [
        *checklist.self_check(items, mentioning),
        *(
            f"{path.name} has an edit that a save crossed. Merge it by hand, and delete it."
            for path in folder.path.glob("*.edited-*.md")
        ),
    ]
    if older := folder.older_documents:
        problems.append(f"Not read: {', '.join(older)}, of an older layout. {layout.FROM_OLDER}")
    for heading, _ in markdown.sections(state, checklist.NEXT)[1:2]:
        line = state.count("\n", 0, heading.line.start) + 1
        problems.append(f"state.md has a second next step on line {line}. Only the first is read.")
    if not os.path.isdir(os.path.expanduser(info.workspace)):
        problems.append(f"The workspace {info.workspace!r} is missing. See meta.md.")
    blockers, errors, reviews = (
        markdown.last_rows(markdown.bodies(folder["notes"], titles), _RECENT)
        for titles in (layout.BLOCKERS, layout.ERRORS, layout.REVIEWS)
    )
    sizes = dict.fromkeys(layout.DOCUMENTS, 0)
    for name in sizes:
        with suppress(OSError):
            sizes[name] = (folder.path / f"{name}.md").stat().st_size
    return Briefing(
        task=info,
        goal=_without_frame(goal),
        items=items,
        facts=facts.parse(folder["frozen"]),
        blockers=blockers,
        errors=errors,
        reviews=reviews,
        by_hand=by_hand,
        last_changes=folder.meta.last_changes,
        milestones=checklist.milestones(goal, items),
        problems=problems,
        since_save_s=info.saved_at and max(0.0, folder.setting.now - info.saved_at),
        sizes=sizes,
        last_summary=log.last_summary(folder["log"]),
        decisions=layout.decisions(folder["handoff"]),
    )


def _without_frame(goal: str) -> str:
    """Its title, and the milestones that a briefing counts elsewhere."""
    parts, done = [], 0
    for heading, span in markdown.sections(goal, checklist.MILESTONES):
        rows = markdown.lines(goal[span.start : span.end])
        rest = "".join(row for row in rows if not checklist.is_milestone(row))
        parts.append(
            goal[done : span.start] + rest if rest.strip() else goal[done : heading.line.start]
        )
        done = span.end
    goal = "".join([*parts, goal[done:]])
    return re.sub(r"(?i)\A# (goal|目标)(\n|\Z)", "", markdown.clean(goal)).strip()


def _files(folder: Folder) -> dict[str, str]:
    """By the name that a reader gives. No other path can be asked for."""
    paths = (p for each in ("*.md", "archive/*.md", "refs/**/*") for p in folder.path.glob(each))
    found = sorted(str(p.relative_to(folder.path)) for p in paths if p.is_file())
    return {name: f"{name}.md" for name in layout.DOCUMENTS} | {
        file if file.startswith("refs/") else file.removesuffix(".md"): file
        for file in found
        if file.isprintable() and not (folder.path / file).is_symlink()
    }


def index(folder: Folder) -> list[Document]:
    documents = []
    for name, file in _files(folder).items():
        try:
            text = folder.read(file) or ""
        except CallboardError:
            documents.append(Document(name, (folder.path / file).stat().st_size, 0, "(not text)"))
        else:
            title = next((each.title[:100] for each in markdown.headings(text[:4000])), "")
            documents.append(Document(name, len(text.encode()), len(markdown.lines(text)), title))
    return documents


def passage(folder: Folder, name: str, lines: str | None, grep: str | None) -> Passage:
    """Whole and exactly as it is; or the chosen lines, each after its number."""
    files = _files(folder)
    key = name if name in files else name.lower().removesuffix(".md")
    if key not in files:
        raise NotFoundError(f"There is no document {name!r}. It has: {', '.join([*files][:40])}.")
    whole = folder.read(files[key]) or ""
    text = whole if lines is None and grep is None else chosen(whole, lines, grep)
    return Passage(key, text, revision(whole))


def chosen(whole: str, lines: str | None, grep: str | None) -> str:
    text = whole.removeprefix("\ufeff").replace("\r\n", "\n")
    rows = list(enumerate(markdown.lines(text), 1))
    if lines is not None:
        first, last = _range(lines, len(rows))
        rows = rows[first - 1 : last]
    if grep is not None:
        matching = set(Pattern(grep).lines("".join(row for _, row in rows)))
        rows = [(number, row) for number, row in rows if row in matching]
    return "".join(f"{number}: {row}" for number, row in rows)


def _range(lines: str, total: int) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:(-)\s*(\d{1,9})?)?\s*", lines)
    if not match:
        raise InvalidInputError(f"lines={lines!r} is not a range. Give one such as '120-180'.")
    first, last = int(match[1]), int(match[3] or (total if match[2] else match[1]))
    if not 1 <= first <= min(last, total):
        raise InvalidInputError(f"lines={lines!r} has none of this document's lines, 1-{total}.")
    return first, last


def check_version(folder: Folder, version: int) -> None:
    now = folder.meta
    if version > now.version or not any(
        each.number == version for each in folder.history.versions(version, 1)
    ):
        raise NotFoundError(
            f"{now.name!r} has no snapshot of version {version}. It is at version {now.version}."
        )
