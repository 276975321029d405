"""The library: its settings, and making, listing and deleting tasks."""

from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.methods import method
from callboard.kernel.operations import Wire, operation
from callboard.kernel.store import belongs_to_a_store
from callboard.sessions.ops import SessionName
from callboard.tasks import library, rounds
from callboard.tasks.documents import layout
from callboard.tasks.events import LibrarySet
from callboard.tasks.folder import Folder
from callboard.tasks.ops.naming import FullPath, Goal, Once, Paths, TaskName, aside, locate
from callboard.tasks.references import copy_in, with_listed
from callboard.tasks.rounds import Lines, Round, Text
from callboard.tasks.service import Tasks
from callboard.tasks.state import LibrarySetting
from callboard.tasks.values import Deletion, LibraryInfo, TaskInfo


@method("Runtime.configure_tasks", "Session.configure_tasks")
@operation("task.configure")
def configure_tasks(
    core: Core,
    *,
    library: FullPath | None = None,
    workspaces: FullPath | None = None,
    lock_for: Annotated[Annotated[float, Field(gt=0, le=1e9)] | None, Wire("lock_s")] = None,
) -> LibraryInfo:
    """Set where the store's tasks and new workspaces go, and how long a lock lasts.

    What is not given stays as it is. The reply has all three settings.

    Args:
        library: The folder of tasks. Stores may share one.
        workspaces: Where new workspaces are made. It lies outside the store.
        lock_for: How many seconds a lock lasts.
    """
    tasks = core.service(Tasks)
    old = tasks.chosen()
    home, root = (each and Path(each).resolve() for each in (library, workspaces))
    if wrong := [each for each in (home, root) if each and each.exists() and not each.is_dir()]:
        raise InvalidInputError(f"{wrong[0]} is not a folder.")
    if root and belongs_to_a_store(root):
        raise InvalidInputError(f"Workspaces must lie outside the store, and {root} does not.")
    new = (str(home or "") or old.library, str(root or "") or old.workspaces)
    lock_s = lock_for or old.lock_s
    if (*new, lock_s) != (old.library, old.workspaces, old.lock_s):
        store = str(core.store.path) if core.store.path else None
        core.emit(LibrarySet(core.entities.new_id(LibrarySetting), *new, lock_s, store))
    setting = tasks.setting()
    return LibraryInfo(str(setting.library), str(setting.workspaces), setting.lock_s)


@method("Runtime.create_task", "Session.create_task", rename={"task": "name"}, returns="Task")
@operation("task.create")
async def create_task(
    core: Core,
    task: TaskName,
    goal: Goal,
    *,
    session: SessionName | None = None,
    workspace: FullPath | None = None,
    next: Text | None = None,
    items: Lines | None = None,
    references: Paths = [],
    once: Once = "",
) -> TaskInfo:
    """Make a task, with a first snapshot of its workspace.

    Args:
        task: Its name, in any script. A name is used once.
        goal: With how to tell that it is met.
        workspace: An existing folder; by default a new one.
        next: The next step, for someone new.
        items: Items for the checklist.
        references: Paths to keep copies of.

    Raises:
        InvalidInputError: A task already has that name, or an argument is not valid.
    """

    def fill(folder: Folder) -> None:
        first = layout.new_documents(goal, next or "Plan the work.")
        if copied := copy_in(folder, references):
            first["notes"] = with_listed(first["notes"], copied)
        round = Round(summary="Created.", items=items or [])
        rounds.save(folder, round, session, once, first)

    tasks = core.service(Tasks)
    setting, existing = tasks.setting(), Path(workspace) if workspace else None
    create = partial(library.create, setting, task, existing, once, fill)
    path = await tasks.ask(setting.library / library.slug_of(task), create)
    return await tasks.change(path, Folder.info)


@method("Runtime.tasks", "Session.tasks")
@operation("task.list", reads=True)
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
