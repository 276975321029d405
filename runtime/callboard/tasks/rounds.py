"""A round of work: taking a task, and saving it. Each runs within `Folder.change`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import attrs
from pydantic import Field

from callboard.kernel.errors import CallboardError, StaleError
from callboard.kernel.files import make_folder
from callboard.kernel.operations import Model
from callboard.kernel.text import some_of
from callboard.tasks import library, moving, reading
from callboard.tasks.documents import checklist, facts, layout, log, markdown, meta
from callboard.tasks.events import TaskStatus
from callboard.tasks.folder import LOCK, MARKER, Folder
from callboard.tasks.history.values import Diff, Restored, Version
from callboard.tasks.values import Briefing, ItemChanges, Saved

Text = Annotated[str, Field(pattern=r"\S", max_length=8000)]
Line = Annotated[str, Field(pattern=r"\S", max_length=2000)]
Lines = Annotated[list[Line], Field(max_length=1000)]
File = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]+$")]

PERSON = "a person"
_NAMED = 10
_REMEMBERED = 10
"""How many of the latest saves are recognised if their request comes again."""


class Undoing(Model):
    """What a person has agreed that a restore may undo, from the reply to `task.diff`."""

    changes: dict[str, str]
    """The `how` of each `path`."""
    unlisted: Annotated[int, Field(ge=0)] = 0
    """How many more there were."""

    def covers(self, diff: Diff) -> bool:
        listed = all(self.changes.get(each.path) == each.how for each in diff.changes)
        return listed and diff.changed - len(diff.changes) <= self.unlisted


class Round(Model):
    """What a save records. What it does not mention stays as it is."""

    summary: Text
    next: Text | None = None
    items: Lines = []
    drop: Annotated[list[int], Field(max_length=1000)] = []
    decisions: Lines = []
    frozen: Lines = []
    blockers: Lines = []
    errors: Lines = []
    reviews: Lines = []
    files: Annotated[list[File], Field(max_length=1000)] = []
    """Changed files that are outside the workspace."""
    status: TaskStatus | None = None


def advance(folder: Folder, lineage: str) -> Briefing:
    folder.check_hold(lineage)
    status = folder.meta.status
    folder.commit(
        {LOCK: folder.lock_for(lineage)},
        status="active" if status in ("planning", "paused") else status,
        lastSessionId=lineage,
    )
    return reading.brief(folder)


def check_may_save(folder: Folder, lineage: str | None, began: int | None) -> None:
    folder.check_hold(lineage)
    if began is not None and began != folder.meta.version:
        raise StaleError(
            f"Your hold on {folder.meta.name!r} ended, and it has gone from version {began} to "
            f"{folder.meta.version} since. Advance it again, to see what changed; then save."
        )


def save(
    folder: Folder,
    round: Round,
    lineage: str | None,
    once: str,
    first: Mapping[str, str] | None = None,
    *,
    unlock: bool = True,
) -> Saved:
    """`first` has the documents of a new task."""
    facts.check(round.frozen)
    by, history, workspace = lineage or PERSON, folder.history, folder.workspace
    version, when = folder.meta.version + 1, meta.stamp(folder.setting.now)
    outside = [workspace / os.path.expanduser(each) for each in round.files]
    snapshot = history.take(version, outside, by=by, summary=round.summary)
    folder.reread()  # The snapshot can take a while, and people edit at any time.
    before, seen = folder.meta, folder.seen_by(lineage)
    texts = {name: folder[name] for name in layout.DOCUMENTS if name != "meta"} | {**(first or {})}

    edit = checklist.Edit(checklist.headed(texts["state"]), seen, before.next_item, before.marks)
    for order in round.items:
        edit.put(order, by)
    for id in round.drop:
        edit.drop(id)
    texts["state"] = _with_next_step(edit, round.next, seen)
    items = checklist.items(texts["state"])
    marks = checklist.marks_of(items)
    changes = checklist.compare(before.marks or {}, marks)

    said = "\n".join([round.summary, round.next or "", *round.items, *round.decisions])
    warnings = [*edit.warnings, *facts.touched(facts.parse(texts["frozen"]), said)]
    if twin := _twin_with_workspace(folder):
        here = Path(folder.setting.store).parent
        warnings.append(f"The workspace is {workspace}, in {twin}. Files in {here} were not saved.")
    texts["frozen"], _ = facts.add(texts["frozen"], round.frozen, None, when[:10])
    texts["notes"] = _with_notes(texts["notes"], round, f"{when[:10]} v{version}")
    texts["log"], archived = log.rotate(_logged(texts["log"], round, snapshot, changes, when))
    texts["handoff"] = layout.handoff(texts["handoff"], workspace, version, round.decisions)
    texts["index"] = layout.index(texts["index"], workspace, history.paths())
    if archived:
        texts[f"archive/log-before-v{version}"] = archived
    lessons = None
    if round.status == "completed":
        # A person may have edited the suggestion of an earlier completion.
        lessons = folder.path / (f"lessons-v{version}.md" if folder["lessons"] else "lessons.md")
        texts[lessons.stem] = layout.lessons(before.name, texts["notes"], texts["log"])

    requests = before.last_request.split() + [f"{once}:{version}"] * bool(once)
    files: dict[str, str | None] = {f"{name}.md": text for name, text in texts.items()}
    folder.commit(
        files | {LOCK: None} if unlock else files,
        status=round.status or ("blocked" if round.blockers else before.status),
        version=version,
        lastPushAt=when,
        lastSessionId=lineage or before.last_session or "",
        savedBy=folder.signed(lineage) if lineage else "",
        taskDone=sum(item.status == "closed" for item in items),
        taskTotal=len(items),
        nextItemId=edit.next_id,
        itemsSig=",".join(f"{id}:{mark}" for id, mark in marks.items()),
        lastChanges=told(changes),
        lastRequest=" ".join(requests[-_REMEMBERED:]),
    )
    milestones = checklist.milestones(texts["goal"], items)
    path = str(lessons) if lessons else None
    return Saved(folder.info(), snapshot, changes, milestones, warnings, path)


def _with_notes(notes: str, round: Round, label: str) -> str:
    for titles, rows in (
        (layout.BLOCKERS, round.blockers),
        (layout.ERRORS, round.errors),
        (layout.REVIEWS, round.reviews),
    ):
        dated = (f"- {label}: {markdown.as_line(row)}" for row in rows)
        notes = markdown.add_to_section(notes, titles, dated)
    return notes


def _logged(text: str, round: Round, snapshot: Version, changes: ItemChanges, when: str) -> str:
    details = [
        ("Items", told(changes)),
        ("Files", some_of([each.path for each in snapshot.changes], 20, snapshot.changed)),
        ("Skipped", ", ".join(f"{each.path} ({each.why})" for each in snapshot.skipped[:20])),
        ("Ignored", ignored(snapshot)),
        *(("Decision", each) for each in round.decisions),
    ]
    title = f"{when} · version {snapshot.number} · {snapshot.by}"
    return log.add(text, title, round.summary, details)


def _with_next_step(edit: checklist.Edit, step: str | None, seen: str | None) -> str:
    text = edit.text()
    if step is None:
        return text
    present, step = markdown.body(text, checklist.NEXT), markdown.as_block(step, text)
    if present and seen is not None and present != markdown.body(seen, checklist.NEXT):
        edit.warnings.append("The next step was edited by hand meanwhile. Yours is added below it.")
        step = f"{present}\n\n{step}"
    return markdown.set_section(text, checklist.NEXT, step)


def saved_before(folder: Folder, round: Round, version: int) -> Saved:
    """For a request that comes again, because its reply was lost."""
    [snapshot] = folder.history.versions(version, 1)
    milestones = checklist.milestones(folder["goal"], checklist.items(folder["state"]))
    name = f"lessons-v{version}" if folder[f"lessons-v{version}"] else "lessons"
    lessons = str(folder.path / f"{name}.md") if round.status == "completed" else None
    return Saved(folder.info(), snapshot, ItemChanges([], [], [], []), milestones, [], lessons)


def told(changes: ItemChanges) -> str:
    each = attrs.asdict(changes).items()
    return "; ".join(f"{how} {checklist.mention(ids)}" for how, ids in each if ids)


def ignored(version: Version) -> str:
    """The first few of the paths that it left out because Git ignores them."""
    return ", ".join(version.ignored[:_NAMED]) + ", and more" * (len(version.ignored) > _NAMED)


def _twin_with_workspace(folder: Folder) -> Path | None:
    """With a shared library, the task of a copied project still works in the original."""
    store = Path(folder.setting.store)
    shared = store.is_absolute() and not folder.path.is_relative_to(store.parent)
    return moving.twin_holding(folder.workspace, store) if shared else None


def _check_workspace_is_ours(folder: Folder) -> None:
    """A restore removes files, so it stops where a move leaves in doubt whose they are."""
    workspace, history, version = folder.workspace, folder.history, folder.meta.version
    correct = f"set workspacePath in {folder.path / 'meta.md'}"
    if twin := _twin_with_workspace(folder):
        raise CallboardError(
            f"This task is in a shared library, and its workspace {workspace} belongs to the "
            f"project {twin}. Restore it from there, or {correct}."
        )
    if original := history.moves_since(version).original_beside(workspace):
        doubt = f"This store is a copy of {original}, and {workspace} was not copied with it"
    elif history.is_among_strangers(version):
        doubt = f"The store has moved, and {workspace} has none of this task's files"
    else:
        return
    raise CallboardError(
        f"{doubt}. If that is the task's workspace, save the task first. Otherwise {correct}."
    )


def restore(
    folder: Folder,
    version: int,
    lineage: str | None,
    began: int | None,
    once: str,
    *,
    outside: bool,
    agreed: Undoing | None = None,
) -> Restored:
    """A holder keeps the lock: its round goes on, from the restored files."""
    reading.check_version(folder, version)
    if (present := folder.version_made_by(once)) is None:
        check_may_save(folder, lineage, began)
        _check_workspace_is_ours(folder)
        if agreed and not agreed.covers(folder.history.diff(version, None)):
            raise StaleError("More has changed in the workspace, so nothing was restored.")
        make_folder(folder.workspace)
        round = Round(summary=f"As it was before restoring version {version}.")
        unlock = folder.seen_by(lineage) is None
        present = save(folder, round, lineage, once, unlock=unlock).snapshot.number
    elif present != folder.meta.version:
        raise StaleError("This restore was interrupted, and the task has been saved since.")
    folder.check_hold(lineage)
    others = library.workspaces(folder.setting).values()
    return folder.history.restore(version, present, outside=outside, others=others, marker=MARKER)
