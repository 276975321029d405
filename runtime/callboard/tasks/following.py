"""The journal follows a task's files: it records how they differ from what it last recorded.

So a hand edit, another store's save, and a save whose process died before it could be recorded all
arrive the same way.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.events import Event
from callboard.kernel.oserrors import explained
from callboard.tasks import events as e
from callboard.tasks.documents.meta import Meta
from callboard.tasks.folder import Folder, Setting
from callboard.tasks.state import Task

Note = Callable[[Task], Event]


@frozen
class OnDisk:
    meta: Meta | None
    """None if the task has been deleted."""
    holder: str | None = None
    saver: str | None = None
    held_until: float | None = None


def read(path: Path, setting: Setting) -> OnDisk | None:
    """Blocks. None if the task is damaged, as it is while a person is halfway through an edit."""
    try:
        with explained(f"read {path}"):
            if not path.exists():
                return OnDisk(None)
        folder = Folder(path, setting)
        hold = folder.hold
        return OnDisk(folder.meta, folder.holder, folder.saver, hold.until if hold else None)
    except CallboardError:
        return None


def recorded(core: Core, path: Path) -> Task | None:
    task = core.entities.keyed(Task, None, [str(path)]).get(str(path))
    return None if task is None or task.deleted else task


def record(core: Core, path: Path, files: OnDisk, note: Note | None = None) -> None:
    task = recorded(core, path)
    if (meta := files.meta) is None:
        if task:
            core.emit(e.TaskDeleted(task.id))
        return
    if task is None:
        id = core.entities.new_id(Task)
        task = core.emit(e.TaskOpened(id, meta.name, str(path), meta.status, meta.version))
    for event in _differences(task, meta, files):
        core.emit(event)
    if note:
        core.emit(note(task))


def _differences(task: Task, meta: Meta, files: OnDisk) -> Iterator[Event]:
    holder = files.holder
    if meta.version != task.version:
        yield e.TaskSaved(task.id, meta.version, files.saver)
    if meta.status != task.status:
        yield e.TaskMoved(task.id, meta.status)
    is_renewed = task.held_until not in (None, files.held_until)
    if holder and (holder != task.holder or task.began.get(holder) != meta.version or is_renewed):
        yield e.TaskTaken(task.id, holder, meta.version, files.held_until)
    elif task.holder and not holder:
        yield e.TaskReleased(task.id)
