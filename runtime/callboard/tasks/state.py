"""What this store has seen of a task. The truth is in its folder, where others may change it."""

from typing import Self, assert_never

from attrs import Factory, define

from callboard.kernel.events import Entity, Listing
from callboard.tasks.events import (
    LibrarySet,
    TaskChanged,
    TaskDeleted,
    TaskMoved,
    TaskOpened,
    TaskReleased,
    TaskSaved,
    TaskStatus,
    TaskTaken,
)

TaskEvent = TaskTaken | TaskReleased | TaskSaved | TaskMoved | TaskChanged | TaskDeleted


@define
class Task(Entity):
    kind = "task"
    events = (TaskOpened, *TaskEvent.__args__)
    prunable = False

    path: str
    """Its folder."""
    status: TaskStatus
    version: int
    holder: str | None = None
    deleted: bool = False
    began: dict[str, int] = Factory(dict)
    """The version from which each lineage with an unsaved round is working."""
    held_until: float | None = None

    @classmethod
    def create(cls, event: TaskOpened, seq: int, at: float) -> Self:
        return cls(event.id, event.folder, event.status, event.version)

    def apply(self, event: TaskEvent, seq: int, at: float) -> None:
        match event:
            case TaskTaken():
                self.holder, self.began[event.lineage] = event.lineage, event.version
                self.held_until = event.until
            case TaskReleased():
                self.holder = None
            case TaskSaved():
                self.version = event.version
                self.began.pop(event.lineage or "", None)
            case TaskMoved():
                self.status = event.status
            case TaskDeleted():
                self.holder, self.deleted = None, True
            case TaskChanged():
                pass
            case _:
                assert_never(event)

    def listing(self) -> Listing:
        status = "deleted" if self.deleted else self.status
        return Listing(self.holder is not None, status, None, self.path)


@define
class LibrarySetting(Entity):
    kind = "library"
    events = (LibrarySet,)
    prunable = False

    chosen: LibrarySet

    @classmethod
    def create(cls, event: LibrarySet, seq: int, at: float) -> Self:
        return cls(event.id, event)

    def listing(self) -> Listing:
        return Listing(False, "set")
