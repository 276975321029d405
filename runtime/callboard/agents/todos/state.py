"""Any status may follow any other. The one rule is that at most one todo is active."""

from typing import Self, assert_never

from attrs import Factory, define, evolve, frozen

from callboard.agents.todos.events import (
    ArchiveRestored,
    ChecklistOpened,
    PinsChanged,
    Todo,
    TodosArchived,
    TodosWritten,
)
from callboard.kernel.events import Entity, Listing

TITLE_CHARS, NOTE_CHARS, EVIDENCE_CHARS, LABEL_CHARS = 200, 300, 500, 80
MAX_BATCH, MAX_TODOS, MAX_ARCHIVES = 100, 500, 50
MAX_PIN_BYTES = 4000
OPEN = ("active", "blocked", "pending")

ChecklistEvent = TodosWritten | TodosArchived | ArchiveRestored | PinsChanged


@frozen
class ArchivedTodos:
    generation: int
    label: str
    archived_at: float
    todos: tuple[Todo, ...]

    @property
    def is_finished(self) -> bool:
        return all(todo.status not in OPEN for todo in self.todos)


@define
class Checklist(Entity):
    kind = "checklist"
    events = (ChecklistOpened, *ChecklistEvent.__args__)
    prunable = False

    lineage: str
    todos: dict[str, Todo] = Factory(dict)
    archives: dict[int, ArchivedTodos] = Factory(dict)
    generations: int = 0
    pins: tuple[str, ...] = ()

    @classmethod
    def create(cls, event: ChecklistOpened, seq: int, at: float) -> Self:
        return cls(event.id, event.lineage)

    def apply(self, event: ChecklistEvent, seq: int, at: float) -> None:
        match event:
            case TodosWritten():
                for todo in event.todos:
                    self._put(todo, at)
            case TodosArchived():
                self.generations += 1
                moved = tuple(map(self.todos.pop, event.todos))
                self.archives[self.generations] = ArchivedTodos(
                    self.generations, event.label, at, moved
                )
                if len(finished := self.archived(finished=True)) > MAX_ARCHIVES:
                    del self.archives[finished[0]]
            case ArchiveRestored():
                for todo in self.archives.pop(event.generation).todos:
                    yields = todo.status == "active" and self.active
                    self._put(evolve(todo, status="pending") if yields else todo, at)
            case PinsChanged():
                self.pins = event.pins
            case _:
                assert_never(event)

    def _put(self, todo: Todo, at: float) -> None:
        if todo.status == "active" and (active := self.active):
            self.todos[active.id] = evolve(active, status="pending", updated_at=at)
        self.todos[todo.id] = todo

    @property
    def active(self) -> Todo | None:
        return next((todo for todo in self.todos.values() if todo.status == "active"), None)

    def archived(self, *, finished: bool) -> list[int]:
        """Generations, oldest first. Only one with nothing left to do is ever dropped."""
        return [n for n, archive in self.archives.items() if archive.is_finished == finished]

    def having(self, *statuses: str) -> list[Todo]:
        return [
            todo for status in statuses for todo in self.todos.values() if todo.status == status
        ]

    def status_line(self) -> str:
        counted = len(self.todos) - len(self.having("cancelled"))
        blocked = len(self.having("blocked"))
        parts = [
            f"{len(self.having('done'))}/{counted} done",
            f"{blocked} blocked" if blocked else "",
            f"now: {self.active.active_form}" if self.active else "",
        ]
        return ", ".join(filter(None, parts)) if self.todos else "no todos"

    def listing(self) -> Listing:
        return Listing(False, "open", self.lineage, self.lineage)


def row(todo: Todo) -> str:
    extras = (
        f" | {name}: {text}"
        for name, text in (("evidence", todo.evidence), ("note", todo.note))
        if text
    )
    return f"{todo.id} [{todo.status}] {todo.title}{''.join(extras)}"
