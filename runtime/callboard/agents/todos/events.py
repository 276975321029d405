from typing import Literal

from attrs import frozen

from callboard.kernel.events import Event

TodoStatus = Literal["pending", "active", "blocked", "done", "cancelled"]


@frozen
class Todo:
    id: str
    title: str
    status: TodoStatus
    active_form: str
    created_at: float
    updated_at: float
    evidence: str = ""
    note: str = ""


@frozen
class ChecklistOpened(Event):
    tag = "checklist.opened"
    lineage: str


@frozen
class TodosWritten(Event):
    """Each replaces the todo with its id, or is added at the end."""

    tag = "checklist.written"
    todos: tuple[Todo, ...]


@frozen
class TodosArchived(Event):
    tag = "checklist.archived"
    todos: tuple[str, ...]
    label: str = ""


@frozen
class ArchiveRestored(Event):
    tag = "checklist.restored"
    generation: int


@frozen
class PinsChanged(Event):
    tag = "checklist.pins_changed"
    pins: tuple[str, ...]
