"""Requests that write nothing, and take no lock."""

from typing import Annotated

from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
from callboard.tasks import library, reading, references
from callboard.tasks.documents import layout
from callboard.tasks.folder import Folder
from callboard.tasks.history.values import Diff, Version
from callboard.tasks.ops.naming import Number, TaskName, aside, locate, read
from callboard.tasks.service import Tasks
from callboard.tasks.values import Briefing, Document, Passage, Reference, TaskInfo


@method("Runtime.task", "Session.task", rename={"task": "name"}, returns="Task")
@method("Task.info", doc="The task as it stands. One that cannot be read is `damaged`.")
@operation("task.find", reads=True)
async def find_task(core: Core, task: TaskName) -> TaskInfo:
    """Find a task by its name, in any case. It may be `damaged`.

    Raises:
        NotFoundError: No task has that name.
        InvalidInputError: Several tasks match, or it is not a name.
    """
    setting, path = core.service(Tasks).setting(), await locate(core, task)
    return await aside(lambda: library.describe(path, setting))


@method("Task.briefing")
@operation("task.get", reads=True)
async def get_task(core: Core, task: TaskName) -> Briefing:
    """What advancing would give, with no lock taken."""
    return await read(core, task, lambda folder: folder.look(reading.brief))


@method("Task.documents")
@operation("task.documents", reads=True)
async def list_documents(core: Core, task: TaskName) -> list[Document]:
    """The name, size and title of each document, archived log and copied reference."""
    return await read(core, task, reading.index)


@method("Task.read")
@operation("task.read", reads=True)
async def read_document(
    core: Core,
    task: TaskName,
    document: Name,
    *,
    lines: Name | None = None,
    grep: Name | None = None,
) -> Passage:
    """One document: whole, or a range of its lines, or those that match a pattern.

    Args:
        document: Such as goal or log.
        lines: Only these, as in 120-180, with their numbers.
        grep: Only lines that match this regular expression, with their numbers.

    Raises:
        NotFoundError: The task has no such document.
    """
    which = (document, lines, grep)
    return await read(core, task, lambda folder: reading.passage(folder, *which))


@method("Task.references")
@operation("task.references", reads=True)
async def list_references(core: Core, task: TaskName) -> list[Reference]:
    """Where each reference came from, and where its copy is."""

    def listed(folder: Folder) -> list[Reference]:
        return references.listed(layout.with_sources(folder["notes"], folder.moves.follow))

    return await read(core, task, listed)


@method("Task.versions", without=("upto",))
@operation("task.versions", reads=True)
async def list_versions(
    core: Core,
    task: TaskName,
    *,
    last: Annotated[int, Field(ge=1, le=1000)] = 50,
    upto: Number | None = None,
) -> list[Version]:
    """List the versions, newest first.

    Args:
        last: How many; 50 by default.
        upto: The newest one to list.
    """

    def versions(folder: Folder) -> list[Version]:
        present = folder.meta.version
        return folder.history.versions(min(upto or present, present), last)

    return await read(core, task, versions)


@method("Task.diff")
@operation("task.diff", reads=True)
async def diff_versions(core: Core, task: TaskName, old: Number, new: Number | None = None) -> Diff:
    """Show how the workspace differs between two versions.

    Args:
        old: A version.
        new: By default the workspace as it is now.

    Raises:
        NotFoundError: There is no such version.
    """

    def diff(folder: Folder) -> Diff:
        for version in filter(None, (old, new)):
            reading.check_version(folder, version)
        return folder.history.diff(old, new)

    return await read(core, task, diff)
