"""What a person may do to a task, whoever holds its lock."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.operations import Name, operation
from callboard.tasks import references
from callboard.tasks.documents import facts, markdown
from callboard.tasks.events import TaskStatus
from callboard.tasks.folder import LOCK, MOST_DOCUMENT_BYTES, Folder, revision
from callboard.tasks.ops.naming import About, Paths, TaskName, change, noted
from callboard.tasks.rounds import Line
from callboard.tasks.values import Fact, Passage, Reference, TaskInfo


@operation("task.steer")
async def steer_task(
    core: Core, *, task: TaskName, status: TaskStatus | None = None, unlock: bool = False
) -> TaskInfo:
    """Set a task's state, or break its lock."""

    def steer(folder: Folder) -> TaskInfo:
        folder.commit({LOCK: None} if unlock else {}, status=status or folder.meta.status)
        return folder.info()

    return await change(core, task, steer)


class EditDocument(About[Passage]):
    """Replace a document, unless it has changed since the `revision` that was read."""

    op: ClassVar[str] = "task.edit"
    document: Literal["handoff", "goal", "frozen", "state", "log", "notes"]
    text: Annotated[str, Field(max_length=MOST_DOCUMENT_BYTES)]
    revision: Name


async def edit_document(core: Core, request: EditDocument) -> Passage:
    def edit(folder: Folder) -> Passage:
        old, text = folder[request.document], request.text.replace("\r\n", "\n")
        text = markdown.splice(old, markdown.Span(0, len(old)), text)
        if revision(old) != request.revision and old != text:
            raise StaleError(f"{request.document}.md has changed since you read it. Read it again.")
        folder.commit({f"{request.document}.md": text})
        return Passage(request.document, text, revision(text))

    return await change(core, request.task, edit, noted("edited"))


@operation("task.unfreeze")
async def unfreeze_fact(core: Core, *, task: TaskName, words: Line) -> Fact:
    """Remove the one frozen entry that has these words."""

    def unfreeze(folder: Folder) -> Fact:
        text, fact = facts.remove(folder["frozen"], words)
        folder.commit({"frozen.md": text})
        return fact

    return await change(core, task, unfreeze, noted("unfroze"))


@operation("task.reference")
async def add_references(core: Core, *, task: TaskName, paths: Paths = []) -> list[Reference]:
    """Copy these into the task, or copy them again. With none, refresh all that it has."""

    def add(folder: Folder) -> list[Reference]:
        known = (each.source for each in references.listed(folder["notes"]))
        sources = paths or [each for each in known if Path(each).exists()]
        copied = references.copy_in(folder, sources)
        folder.reread()  # Copying can take a while, and people edit at any time.
        folder.commit({"notes.md": references.with_listed(folder["notes"], copied)})
        return references.listed(folder["notes"])

    return await change(core, task, add, noted("referenced"))
