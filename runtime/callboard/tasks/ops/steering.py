"""What a person may do to a task, whoever holds its lock."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
from callboard.tasks import references
from callboard.tasks.documents import facts, markdown
from callboard.tasks.events import TaskStatus
from callboard.tasks.folder import LOCK, MOST_DOCUMENT_BYTES, Folder
from callboard.tasks.folder import revision as revision_of
from callboard.tasks.ops.naming import Paths, TaskName, change, noted
from callboard.tasks.rounds import Line
from callboard.tasks.values import Fact, Passage, Reference, TaskInfo


@method("Task.pause", doc="Mark it as paused.", fixed={"status": "paused", "unlock": False})
@method("Task.resume", doc="Mark it as active.", fixed={"status": "active", "unlock": False})
@method(
    "Task.unlock", doc="Break the lock, whoever holds it.", fixed={"status": None, "unlock": True}
)
@operation("task.steer")
async def steer_task(
    core: Core, task: TaskName, *, status: TaskStatus | None = None, unlock: bool = False
) -> TaskInfo:
    """Set a task's state, or break its lock."""

    def steer(folder: Folder) -> TaskInfo:
        folder.commit({LOCK: None} if unlock else {}, status=status or folder.meta.status)
        return folder.info()

    return await change(core, task, steer)


@operation("task.break_lock")
async def break_lock(core: Core, task: TaskName, *, holder: str, since: float) -> TaskInfo:
    """Break a task's lock, unless it has changed hands.

    Args:
        holder: The `session` of the task's `hold`, as the person saw it.
        since: Its `since`.

    Raises:
        StaleError: It has been given up since then, and perhaps taken again.
    """

    def unlock(folder: Folder) -> TaskInfo:
        if (hold := folder.hold) is None or (hold.session, hold.since) != (holder, since):
            raise StaleError(f"The session {holder!r} has given up that lock.")
        folder.commit({LOCK: None})
        return folder.info()

    return await change(core, task, unlock)


@method("Task.edit")
@operation("task.edit")
async def edit_document(
    core: Core,
    task: TaskName,
    document: Literal["handoff", "goal", "frozen", "state", "log", "notes"],
    text: Annotated[str, Field(max_length=MOST_DOCUMENT_BYTES)],
    *,
    revision: Name,
) -> Passage:
    """Replace a document, unless it has changed since the `revision` that was read.

    Args:
        document: Which one.
        text: The whole of its new text.
        revision: As reading it gave.

    Raises:
        StaleError: The document has changed since then.
    """

    def edit(folder: Folder) -> Passage:
        old = folder[document]
        new = markdown.splice(old, markdown.Span(0, len(old)), text.replace("\r\n", "\n"))
        if revision_of(old) != revision and old != new:
            raise StaleError(f"{document}.md has changed since you read it. Read it again.")
        folder.commit({f"{document}.md": new})
        return Passage(document, new, revision_of(new))

    return await change(core, task, edit, noted("edited"))


@method("Task.unfreeze")
@operation("task.unfreeze")
async def unfreeze_fact(core: Core, task: TaskName, words: Line) -> Fact:
    """Remove a frozen entry.

    Args:
        words: Words that only one frozen entry has.

    Raises:
        NotFoundError: No entry has them.
        InvalidInputError: Several entries have them, or they are not one short line.
    """

    def unfreeze(folder: Folder) -> Fact:
        text, fact = facts.remove(folder["frozen"], words)
        folder.commit({"frozen.md": text})
        return fact

    return await change(core, task, unfreeze, noted("unfroze"))


@method("Task.add_references", spread="paths")
@operation("task.reference")
async def add_references(core: Core, task: TaskName, paths: Paths = []) -> list[Reference]:
    """Copy files or folders into the task, or copy them again. The reply lists all that it has.

    Args:
        paths: With none, all that it has are copied again.
    """

    def add(folder: Folder) -> list[Reference]:
        known = (each.source for each in references.listed(folder["notes"]))
        sources = paths or [each for each in known if Path(each).exists()]
        copied = references.copy_in(folder, sources)
        folder.reread()  # Copying can take a while, and people edit at any time.
        folder.commit({"notes.md": references.with_listed(folder["notes"], copied)})
        return references.listed(folder["notes"])

    return await change(core, task, add, noted("referenced"))
