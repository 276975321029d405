"""Requests that write nothing, and take no lock."""

from typing import Annotated, ClassVar

from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.operations import Name
from callboard.tasks import library, reading, references
from callboard.tasks.documents import layout
from callboard.tasks.folder import Folder
from callboard.tasks.history.values import Diff, Version
from callboard.tasks.ops.naming import About, Number, aside, locate, read
from callboard.tasks.service import Tasks
from callboard.tasks.values import Briefing, Document, Passage, Reference, TaskInfo


class FindTask(About[TaskInfo]):
    """A task by its name in any case, or by a part of it that no other has. It may be `damaged`."""

    op: ClassVar[str] = "task.find"


async def find_task(core: Core, request: FindTask) -> TaskInfo:
    setting, path = core.service(Tasks).setting(), await locate(core, request.task)
    return await aside(lambda: library.describe(path, setting))


class GetTask(About[Briefing]):
    """What advancing would give, with no lock taken."""

    op: ClassVar[str] = "task.get"


async def get_task(core: Core, request: GetTask) -> Briefing:
    return await read(core, request.task, lambda folder: folder.look(reading.brief))


class ListDocuments(About[list[Document]]):
    """The name, size and title of each document, archived log and copied reference."""

    op: ClassVar[str] = "task.documents"


async def list_documents(core: Core, request: ListDocuments) -> list[Document]:
    return await read(core, request.task, reading.index)


class ReadDocument(About[Passage]):
    """One document: whole, or a range of its lines, or those that match a pattern."""

    op: ClassVar[str] = "task.read"
    document: Name
    lines: Name | None = None
    grep: Name | None = None


async def read_document(core: Core, request: ReadDocument) -> Passage:
    which = (request.document, request.lines, request.grep)
    return await read(core, request.task, lambda folder: reading.passage(folder, *which))


class ListReferences(About[list[Reference]]):
    """Where each reference came from, and where its copy is."""

    op: ClassVar[str] = "task.references"


async def list_references(core: Core, request: ListReferences) -> list[Reference]:
    def listed(folder: Folder) -> list[Reference]:
        return references.listed(layout.with_sources(folder["notes"], folder.moves.follow))

    return await read(core, request.task, listed)


class ListVersions(About[list[Version]]):
    """The latest versions, newest first."""

    op: ClassVar[str] = "task.versions"
    last: Annotated[int, Field(ge=1, le=1000)] = 50
    upto: Number | None = None


async def list_versions(core: Core, request: ListVersions) -> list[Version]:
    def versions(folder: Folder) -> list[Version]:
        present = folder.meta.version
        return folder.history.versions(min(request.upto or present, present), request.last)

    return await read(core, request.task, versions)


class DiffVersions(About[Diff]):
    """How the workspace differs between two versions, or between one and now."""

    op: ClassVar[str] = "task.diff"
    old: Number
    new: Number | None = None


async def diff_versions(core: Core, request: DiffVersions) -> Diff:
    def diff(folder: Folder) -> Diff:
        for version in filter(None, (request.old, request.new)):
            reading.check_version(folder, version)
        return folder.history.diff(request.old, request.new)

    return await read(core, request.task, diff)
