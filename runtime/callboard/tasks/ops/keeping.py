"""The library: its settings, and making, listing and deleting tasks."""

from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Request, operation
from callboard.kernel.store import belongs_to_a_store
from callboard.sessions.ops import SessionName
from callboard.tasks import library, references, rounds
from callboard.tasks.documents import layout
from callboard.tasks.events import LibrarySet
from callboard.tasks.folder import Folder
from callboard.tasks.ops.naming import FullPath, Once, Paths, TaskName, aside, locate
from callboard.tasks.rounds import Lines, Round, Text
from callboard.tasks.service import Tasks
from callboard.tasks.state import LibrarySetting
from callboard.tasks.values import Deletion, LibraryInfo, TaskInfo


@operation("task.configure")
def configure_tasks(
    core: Core,
    *,
    library: FullPath | None = None,
    workspaces: FullPath | None = None,
    lock_s: Annotated[float, Field(gt=0, le=1e9)] | None = None,
) -> LibraryInfo:
    """Set where tasks and new workspaces go, and how long a lock lasts. With nothing, tell."""
    tasks = core.service(Tasks)
    old = tasks.chosen()
    home, root = (each and Path(each).resolve() for each in (library, workspaces))
    if wrong := [each for each in (home, root) if each and each.exists() and not each.is_dir()]:
        raise InvalidInputError(f"{wrong[0]} is not a folder.")
    if root and belongs_to_a_store(root):
        raise InvalidInputError(f"Workspaces must lie outside the store, and {root} does not.")
    new = (str(home or "") or old.library, str(root or "") or old.workspaces)
    if (*new, found := lock_s or old.lock_s) != (old.library, old.workspaces, old.lock_s):
        store = str(core.store.path) if core.store.path else None
        core.emit(LibrarySet(core.entities.new_id(LibrarySetting), *new, found, store))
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
        if copied := references.copy_in(folder, request.references):
            first["notes"] = references.with_listed(first["notes"], copied)
        round = Round(summary="Created.", items=request.items)
        rounds.save(folder, round, request.session, request.once, first)

    tasks = core.service(Tasks)
    setting, workspace = tasks.setting(), Path(request.workspace) if request.workspace else None
    create = partial(library.create, setting, request.task, workspace, request.once, fill)
    path = await tasks.ask(setting.library / library.slug_of(request.task), create)
    return await tasks.change(path, Folder.info)


@operation("task.list")
async def list_tasks(core: Core) -> list[TaskInfo]:
    """Every task of the library. One that cannot be read is `damaged`, with its problem."""
    setting = core.service(Tasks).setting()
    return await aside(lambda: list(library.list_tasks(setting)))


@operation("task.delete")
async def delete_task(core: Core, *, task: TaskName, agreed: Paths | None = None) -> Deletion:
    """Say what deleting would remove. Given just that list back as `agreed`, remove it."""
    tasks, path = core.service(Tasks), await locate(core, task)
    if agreed is None:
        return await aside(partial(library.plan_deletion, path, tasks.setting()))
    return await tasks.ask(path, partial(library.delete, path, tasks.setting(), agreed))
