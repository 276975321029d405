from typing import Literal

from attrs import frozen

from callboard.kernel.events import Event

TaskStatus = Literal["planning", "active", "paused", "blocked", "review", "completed"]
HowChanged = Literal["edited", "froze", "unfroze", "referenced", "restored"]


@frozen
class TaskOpened(Event):
    """This store has made the task, or has first acted on it."""

    tag = "task.opened"
    name: str
    folder: str
    status: TaskStatus
    version: int


@frozen
class TaskTaken(Event):
    """A lineage has taken the lock, or has renewed it."""

    tag = "task.taken"
    lineage: str
    version: int
    until: float | None = None
    """When the lock expires. Format 1 did not say."""


@frozen
class TaskReleased(Event):
    tag = "task.released"


@frozen
class TaskSaved(Event):
    tag = "task.saved"
    version: int
    lineage: str | None


@frozen
class TaskMoved(Event):
    tag = "task.moved"
    status: TaskStatus


@frozen
class TaskChanged(Event):
    tag = "task.changed"
    how: HowChanged


@frozen
class TaskDeleted(Event):
    tag = "task.deleted"


@frozen
class LibrarySet(Event):
    """All the settings for tasks. The latest of these holds."""

    tag = "library.set"
    library: str | None
    workspaces: str | None
    lock_s: float
    store: str | None = None
    """Where the store was, so that the folders can move with its project."""
