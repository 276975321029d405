"""Requests that write nothing, and take no lock."""

from typing import Annotated

from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.tasks import library, reading, references
from callboard.tasks.documents import layout
from callboard.tasks.folder import Folder
from callboard.tasks.history.values import Diff, Version
from callboard.tasks.ops.naming import Number, TaskName, aside, locate, read
from callboard.tasks.service import Tasks
from callboard.tasks.values import Briefing, Document, Passage, Reference, TaskInfo


@operation("task.find")
async def find_task(core: Core, *, task: TaskName) -> TaskInfo:
    """A task by its name in any case, or by a part of it that no other has. It may be `damaged`."""
    setting, path = core.service(Tasks).setting(), await locate(core, task)
    return await aside(lambda: library.describe(path, setting))


@operation("task.get")
async def get_task(core: Core, *, task: TaskName) -> Briefing:
    """What advancing would give, with no lock taken."""
    return await read(core, task, lambda folder: folder.look(reading.brief))


@operation("task.documents")
async def list_documents(core: Core, *, task: TaskName) -> list[Document]:
    """The name, size and title of each document, archived log and copied reference."""
    return await read(core, task, reading.index)


@operation("task.read")
async def read_document(
    core: Core,
    *,
    task: TaskName,
    document: Name,
    lines: Name | None = None,
    grep: Name | None = None,
) -> Passage:
    """One document: whole, or a range of its lines, or those that match a pattern."""
    which = (document, lines, grep)
    return await read(core, task, lambda folder: reading.passage(folder, *which))


@operation("task.references")
async def list_references(core: Core, *, task: TaskName) -> list[Reference]:
    """Where each reference came from, and where its copy is."""

    def listed(folder: Folder) -> list[Reference]:
        return references.listed(layout.with_sources(folder["notes"], folder.moves.follow))

    return await read(core, task, listed)


@operation("task.versions")
async def list_versions(
    core: Core,
    *,
    task: TaskName,
    last: Annotated[int, Field(ge=1, le=1000)] = 50,
    upto: Number | None = None,
) -> list[Version]:
    """The latest versions, newest first."""

    def versions(folder: Folder) -> list[Version]:
        present = folder.meta.version
        return folder.history.versions(min(upto or present, present), last)

    return await read(core, task, versions)


@operation("task.diff")
async def diff_versions(
    core: Core, *, task: TaskName, old: Number, new: Number | None = None
) -> Diff:
    """How the workspace differs between two versions, or between one and now."""

    def diff(folder: Folder) -> Diff:
        for version in filter(None, (old, new)):
            reading.check_version(folder, version)
        return folder.history.diff(old, new)

    return await read(core, task, diff)
