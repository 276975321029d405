"""A request that names no `session` is a person's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar, Literal, TypeVar

import trio
from pydantic import AfterValidator, Field

from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError, StaleError
from callboard.kernel.feature import Feature
from callboard.kernel.operations import Name, Operation, Request
from callboard.kernel.store import belongs_to_a_store
from callboard.sessions.actor import Sessions
from callboard.sessions.ops import SessionName
from callboard.tasks import library, reading, references, rounds
from callboard.tasks.actor import Note, Tasks
from callboard.tasks.documents import facts, layout, markdown, meta
from callboard.tasks.events import LibrarySet, TaskChanged, TaskStatus
from callboard.tasks.folder import LOCK, MOST_DOCUMENT_BYTES, Folder, explained, revision
from callboard.tasks.history.values import Diff, Restored, Version
from callboard.tasks.rounds import Line, Lines, Round, Text
from callboard.tasks.state import LibrarySetting, Task
from callboard.tasks.values import (
    Briefing,
    Deletion,
    Document,
    Fact,
    LibraryInfo,
    Passage,
    Reference,
    Saved,
    TaskInfo,
)

R = TypeVar("R")


def _check_name(name: str) -> str:
    if not (name := name.strip()) or len(name.splitlines()) > 1 or min(name) < " ":
        raise ValueError("a task's name is one line of text")
    return name


TaskName = Annotated[str, Field(max_length=200), AfterValidator(_check_name)]
FullPath = Annotated[str, Field(pattern=r"^/[^\x00]*$", max_length=4096)]
Paths = Annotated[list[FullPath], Field(max_length=100)]
Number = Annotated[int, Field(ge=1, lt=10**9)]
Once = Annotated[str, Field(pattern=r"^\w{0,64}$")]
"""A request that comes again with the same one, its reply having been lost, is not done again."""


class _About(Request[R]):
    task: TaskName


async def _find(core: Core, name: str) -> Path:
    return await _aside(core, partial(library.find, core.service(Tasks).setting(), name))


async def _aside(core: Core, work: Callable[[], R]) -> R:
    with explained("read the tasks"):
        return await trio.to_thread.run_sync(work) if core.store.path else work()


async def _read(core: Core, name: str, look: Callable[[Folder], R]) -> R:
    setting = core.service(Tasks).setting()
    return await _aside(core, lambda: look(Folder(library.find(setting, name), setting)))


async def _change(
    core: Core, name: str, work: Callable[[Folder], R], note: Note | None = None
) -> R:
    return await core.service(Tasks).change(await _find(core, name), work, note)


def _noted(how: Literal["edited", "froze", "unfroze", "referenced", "restored"]) -> Note:
    return lambda task: TaskChanged(task.id, how)


# The library


class ConfigureTasks(Request[LibraryInfo]):
    """Set where tasks and new workspaces go, and how long a lock lasts. With nothing, tell."""

    op: ClassVar[str] = "task.configure"
    library: FullPath | None = None
    workspaces: FullPath | None = None
    lock_s: Annotated[float, Field(gt=0, le=1e9)] | None = None


def configure_tasks(core: Core, request: ConfigureTasks) -> LibraryInfo:
    tasks = core.service(Tasks)
    old = tasks.chosen()
    home, root = (each and Path(each).resolve() for each in (request.library, request.workspaces))
    if wrong := [each for each in (home, root) if each and each.exists() and not each.is_dir()]:
        raise InvalidInputError(f"{wrong[0]} is not a folder.")
    if root and belongs_to_a_store(root):
        raise InvalidInputError(f"Workspaces must lie outside the store, and {root} does not.")
    new = (str(home or "") or old.library, str(root or "") or old.workspaces)
    if (*new, lock_s := request.lock_s or old.lock_s) != (old.library, old.workspaces, old.lock_s):
        core.emit(LibrarySet(core.entities.new_id(LibrarySetting), *new, lock_s))
    setting = tasks.setting()
    return LibraryInfo(str(setting.library), str(setting.workspaces), setting.lock_s)


class CreateTask(Request[TaskInfo]):
    """Make a task's folder, with a first snapshot of its workspace, which is new if not given."""

    op: ClassVar[str] = "task.create"
    task: TaskName
    goal: Annotated[str, Field(pattern=r"\S", max_length=64_000)]
    session: SessionName | None = None
    workspace: FullPath | None = None
    next: Text | None = None
    items: Lines = []
    references: Paths = []
    once: Once = ""


async def create_task(core: Core, request: CreateTask) -> TaskInfo:
    def fill(folder: Folder) -> None:
        first = layout.new_documents(request.goal, request.next or "Plan the work.")
        if request.references:
            first["notes"] = references.add(folder, first["notes"], request.references)
        round = Round(summary="Created.", items=request.items)
        rounds.save(folder, round, request.session, request.once, first)

    tasks = core.service(Tasks)
    setting, workspace = tasks.setting(), Path(request.workspace) if request.workspace else None
    create = partial(library.create, setting, request.task, workspace, request.once, fill)
    path = await tasks.ask(setting.library / library.slug_of(request.task), create)
    return await tasks.change(path, Folder.info)


class ListTasks(Request[list[TaskInfo]]):
    """Every task of the library. One that cannot be read is `damaged`, with its problem."""

    op: ClassVar[str] = "task.list"


async def list_tasks(core: Core, request: ListTasks) -> list[TaskInfo]:
    setting = core.service(Tasks).setting()
    return await _aside(core, lambda: list(library.list_tasks(setting)))


class DeleteTask(_About[Deletion]):
    """Say what deleting would remove. Given just that list back as `agreed`, remove it."""

    op: ClassVar[str] = "task.delete"
    agreed: Paths | None = None


async def delete_task(core: Core, request: DeleteTask) -> Deletion:
    tasks, path = core.service(Tasks), await _find(core, request.task)
    if request.agreed is None:
        return await _aside(core, partial(library.plan_deletion, path, tasks.setting()))
    return await tasks.ask(path, partial(library.delete, path, tasks.setting(), request.agreed))


# Rounds


class AdvanceTask(_About[Briefing]):
    """Take the lock, or renew it, and get all that is needed to go on."""

    op: ClassVar[str] = "task.advance"
    session: SessionName


async def advance_task(core: Core, request: AdvanceTask) -> Briefing:
    core.service(Sessions).check(request.session)
    return await _change(core, request.task, lambda folder: rounds.advance(folder, request.session))


class SaveTask(_About[Saved]):
    """Record a round, take a snapshot and give up the lock: all of that, or none."""

    op: ClassVar[str] = "task.save"
    session: SessionName | None = None
    round: Round
    once: Once = ""


async def save_task(core: Core, request: SaveTask) -> Saved:
    tasks, path = core.service(Tasks), await _find(core, request.task)
    began = task.began.get(request.session or "") if (task := tasks.recorded(path)) else None

    def save(folder: Folder) -> Saved:
        if request.once and folder.meta.last_request == request.once:
            return rounds.saved_before(folder)
        rounds.check_may_save(folder, request.session, began)
        return rounds.save(folder, request.round, request.session, request.once)

    return await tasks.change(path, save)


class FreezeFacts(_About[list[str]]):
    """Append bare facts to a section of `frozen.md`. Replies with those that were new."""

    op: ClassVar[str] = "task.freeze"
    session: SessionName | None = None
    facts: Annotated[Lines, Field(min_length=1)]
    section: Annotated[str, Field(pattern=r"[^\s#]", max_length=200)] | None = None


async def freeze_facts(core: Core, request: FreezeFacts) -> list[str]:
    def freeze(folder: Folder) -> list[str]:
        if request.session:
            folder.check_hold(request.session)
        day = meta.stamp(folder.setting.now)[:10]
        text, added = facts.add(folder["frozen"], request.facts, request.section, day)
        folder.commit({"frozen.md": text})
        return added

    return await _change(core, request.task, freeze, _noted("froze"))


class RestoreTask(_About[Restored]):
    """Save the present as a version, then make the workspace what it was at an earlier one."""

    op: ClassVar[str] = "task.restore"
    session: SessionName | None = None
    version: Number
    outside: bool = False
    once: Once = ""


async def restore_task(core: Core, request: RestoreTask) -> Restored:
    def restore(folder: Folder) -> Restored:
        folder.check_hold(request.session)
        version, outside = request.version, request.outside
        return rounds.restore(folder, version, request.session, request.once, outside=outside)

    return await _change(core, request.task, restore, _noted("restored"))


# For people, whoever holds the lock


class SteerTask(_About[TaskInfo]):
    """Set a task's state, or break its lock."""

    op: ClassVar[str] = "task.steer"
    status: TaskStatus | None = None
    unlock: bool = False


async def steer_task(core: Core, request: SteerTask) -> TaskInfo:
    def steer(folder: Folder) -> TaskInfo:
        folder.commit(
            {LOCK: None} if request.unlock else {}, status=request.status or folder.meta.status
        )
        return folder.info()

    return await _change(core, request.task, steer)


class EditDocument(_About[Passage]):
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

    return await _change(core, request.task, edit, _noted("edited"))


class UnfreezeFact(_About[Fact]):
    """Remove the one frozen entry that has these words."""

    op: ClassVar[str] = "task.unfreeze"
    words: Line


async def unfreeze_fact(core: Core, request: UnfreezeFact) -> Fact:
    def unfreeze(folder: Folder) -> Fact:
        text, fact = facts.remove(folder["frozen"], request.words)
        folder.commit({"frozen.md": text})
        return fact

    return await _change(core, request.task, unfreeze, _noted("unfroze"))


class AddReferences(_About[list[Reference]]):
    """Copy these into the task, or copy them again. With none, refresh all that it has."""

    op: ClassVar[str] = "task.reference"
    paths: Paths = []


async def add_references(core: Core, request: AddReferences) -> list[Reference]:
    def add(folder: Folder) -> list[Reference]:
        known = (each.source for each in references.listed(folder["notes"]))
        sources = request.paths or [each for each in known if Path(each).exists()]
        folder.commit({"notes.md": references.add(folder, folder["notes"], sources)})
        return references.listed(folder["notes"])

    return await _change(core, request.task, add, _noted("referenced"))


# Looking


class FindTask(_About[TaskInfo]):
    """A task by its name in any case, or by a part of it that no other has."""

    op: ClassVar[str] = "task.find"


async def find_task(core: Core, request: FindTask) -> TaskInfo:
    return await _read(core, request.task, Folder.info)


class GetTask(_About[Briefing]):
    """What advancing would give, with no lock taken."""

    op: ClassVar[str] = "task.get"


async def get_task(core: Core, request: GetTask) -> Briefing:
    return await _read(core, request.task, reading.brief)


class ListDocuments(_About[list[Document]]):
    """The name, size and title of each document, archived log and copied reference."""

    op: ClassVar[str] = "task.documents"


async def list_documents(core: Core, request: ListDocuments) -> list[Document]:
    return await _read(core, request.task, reading.index)


class ReadDocument(_About[Passage]):
    """One document: whole, or a range of its lines, or those that match a pattern."""

    op: ClassVar[str] = "task.read"
    document: Name
    lines: Name | None = None
    grep: Name | None = None


async def read_document(core: Core, request: ReadDocument) -> Passage:
    which = (request.document, request.lines, request.grep)
    return await _read(core, request.task, lambda folder: reading.passage(folder, *which))


class ListReferences(_About[list[Reference]]):
    """Where each reference came from, and where its copy is."""

    op: ClassVar[str] = "task.references"


async def list_references(core: Core, request: ListReferences) -> list[Reference]:
    return await _read(core, request.task, lambda folder: references.listed(folder["notes"]))


class ListVersions(_About[list[Version]]):
    """The latest versions, newest first."""

    op: ClassVar[str] = "task.versions"
    last: Annotated[int, Field(ge=1, le=1000)] = 50
    upto: Number | None = None


async def list_versions(core: Core, request: ListVersions) -> list[Version]:
    def versions(folder: Folder) -> list[Version]:
        present = folder.meta.version
        return folder.history.versions(min(request.upto or present, present), request.last)

    return await _read(core, request.task, versions)


class DiffVersions(_About[Diff]):
    """How the workspace differs between two versions, or between one and now."""

    op: ClassVar[str] = "task.diff"
    old: Number
    new: Number | None = None


async def diff_versions(core: Core, request: DiffVersions) -> Diff:
    def diff(folder: Folder) -> Diff:
        for version in filter(None, (request.old, request.new)):
            reading.check_version(folder, version)
        return folder.history.diff(request.old, request.new)

    return await _read(core, request.task, diff)


TASKS = Feature(
    entities=(Task, LibrarySetting),
    operations=(
        Operation(ConfigureTasks, configure_tasks),
        Operation(CreateTask, create_task),
        Operation(ListTasks, list_tasks),
        Operation(DeleteTask, delete_task),
        Operation(AdvanceTask, advance_task),
        Operation(SaveTask, save_task),
        Operation(FreezeFacts, freeze_facts),
        Operation(RestoreTask, restore_task),
        Operation(SteerTask, steer_task),
        Operation(EditDocument, edit_document),
        Operation(UnfreezeFact, unfreeze_fact),
        Operation(AddReferences, add_references),
        Operation(FindTask, find_task),
        Operation(GetTask, get_task),
        Operation(ListDocuments, list_documents),
        Operation(ReadDocument, read_document),
        Operation(ListReferences, list_references),
        Operation(ListVersions, list_versions),
        Operation(DiffVersions, diff_versions),
    ),
    services=(Tasks,),
)
