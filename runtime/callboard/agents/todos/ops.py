from typing import Annotated

from attrs import evolve, frozen
from pydantic import Field

from callboard.agents.todos import state
from callboard.agents.todos.events import (
    ArchiveRestored,
    ChecklistOpened,
    PinsChanged,
    Todo,
    TodosArchived,
    TodoStatus,
    TodosWritten,
)
from callboard.agents.todos.service import Todos
from callboard.agents.todos.state import OPEN, ArchivedTodos, Checklist
from callboard.agents.todos.values import ArchiveInfo, Board
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.kernel.events import Event
from callboard.kernel.methods import method
from callboard.kernel.operations import Model, Name, operation
from callboard.kernel.secrets import Hidden
from callboard.kernel.text import some_of
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions

Text = Annotated[str, Field(max_length=100_000)]
"""Longer than its cap, it is cut and not refused."""


@frozen
class Changed:
    status_line: str
    todos: list[Todo]
    """Those that the call made, changed or moved."""
    notes: list[str]
    """Advice. The change has been made all the same."""


def _find(core: Core, session: str) -> Checklist:
    core.service(Sessions).check(session)
    return core.service(Todos).of(session)


def _opened(core: Core, checklist: Checklist) -> str:
    id = checklist.id or core.entities.new_id(Checklist)
    if not checklist.id:
        core.emit(ChecklistOpened(id, checklist.lineage))
    return id


def _change(core: Core, event: Event, ids: list[str], notes: list[str]) -> Changed:
    checklist: Checklist = core.emit(event)
    return Changed(checklist.status_line(), [checklist.todos[id] for id in ids], notes)


def _fit(text: str, limit: int, notes: list[str]) -> str:
    """A cut is told, so that its writer can keep the rest elsewhere."""
    if len(line := secrets.brief(text, limit + 1)) <= limit:
        return line
    note = f"Text past {limit} characters was cut. Keep anything longer in a file."
    if note not in notes:
        notes.append(note)
    return f"{line[:limit]}…"


def _check_room(checklist: Checklist, more: int) -> None:
    if len(checklist.todos) + more > state.MAX_TODOS:
        raise InvalidInputError(
            f"A board holds {state.MAX_TODOS} todos, and has {len(checklist.todos)}. Make room "
            "with todo_archive."
        )


@method("Session.todos", doc="The session's todos, archives and pins.", without=("generation",))
@operation("todo.list", reads=True)
def list_todos(core: Core, *, session: SessionName, generation: int | None = None) -> Board:
    """A session's todos and pins, or with `generation`, the todos of one archive."""
    checklist = _find(core, session)
    todos = list(checklist.todos.values())
    if generation and generation > 0:
        todos = list(_archive(checklist, generation).todos)
    archives = [
        ArchiveInfo(a.generation, a.label, a.archived_at, len(a.todos))
        for a in checklist.archives.values()
    ]
    return Board(checklist.status_line(), todos, archives, checklist.pins)


def _archive(checklist: Checklist, generation: int) -> ArchivedTodos:
    if generation not in checklist.archives:
        known = ", ".join(map(str, checklist.archives)) or "none"
        raise NotFoundError(f"There is no archive {generation}. The generations are: {known}.")
    return checklist.archives[generation]


class NewTodo(Model):
    title: Text
    active_form: Text = Field(default="", description="As it reads while active: 'Running tests'.")
    status: TodoStatus = "pending"
    note: Text = ""


@operation("todo.create")
def create_todos(
    core: Core,
    *,
    session: SessionName,
    todos: Annotated[list[NewTodo], Field(min_length=1, max_length=state.MAX_BATCH)],
) -> Changed:
    """Add todos: all of them, or none. Of several that are active, the last stays so."""
    checklist = _find(core, session)
    notes: list[str] = []
    titles = [_fit(each.title, state.TITLE_CHARS, notes) for each in todos]
    if "" in titles:
        raise InvalidInputError(f"todos.{titles.index('')} has no title. None was created.")
    _check_room(checklist, len(titles))
    ids = core.count_off("todo", len(titles))
    written = []
    for id, title, new in zip(ids, titles, todos, strict=True):
        active_form = _fit(new.active_form, state.TITLE_CHARS, notes) or title
        note = _fit(new.note, state.NOTE_CHARS, notes)
        written.append(Todo(id, title, new.status, active_form, core.now, core.now, note=note))
    return _change(core, TodosWritten(_opened(core, checklist), tuple(written)), ids, notes)


@operation("todo.update")
def update_todo(
    core: Core,
    *,
    id: Name,
    status: TodoStatus | None = None,
    evidence: Text | None = None,
    activate_next: Text | None = None,
    title: Text | None = None,
    active_form: Text | None = None,
    note: Text | None = None,
    session: SessionName,
) -> Changed:
    """Change one todo, and with `activate_next` move on to another in the same commit.

    A field that is left out stays. An empty one clears a note or evidence.

    Args:
        evidence: Proof of done, or the cause of blocked.
        activate_next: With done, cancelled or blocked: the todo to activate.
    """
    checklist = _find(core, session)
    notes: list[str] = []

    def text(given: str | None, present: str, limit: int) -> str:
        return present if given is None else _fit(given, limit, notes)

    old = _todo(checklist, id)
    title = text(title, old.title, state.TITLE_CHARS) or old.title
    own_form = "" if old.active_form == old.title else old.active_form
    todo = evolve(
        old,
        title=title,
        status=status or old.status,
        active_form=text(active_form, own_form, state.TITLE_CHARS) or title,
        evidence=text(evidence, old.evidence, state.EVIDENCE_CHARS),
        note=text(note, old.note, state.NOTE_CHARS),
        updated_at=core.now,
    )
    written = [todo]
    if activate_next:
        following = _todo(checklist, activate_next)
        if status not in ("done", "cancelled", "blocked") or following is old:
            raise InvalidInputError(
                "activate_next goes with the status done, cancelled or blocked, and names another "
                "todo. Nothing was changed."
            )
        if following.status not in OPEN:
            raise InvalidInputError(
                f"{following.id} is {following.status}, so it cannot be next. To reopen it, update "
                "it by itself. Nothing was changed."
            )
        written.append(evolve(following, status="active", updated_at=core.now))
    if status in ("done", "blocked") and not todo.evidence:
        notes.append(f"{todo.id} is {todo.status} with no evidence. Add some if you can.")
    after: Checklist = core.emit(TodosWritten(checklist.id, tuple(written)))
    pending = after.having("pending")
    if status in ("done", "cancelled") and pending and not after.active:
        notes.append(f"Nothing is active, with {len(pending)} pending. Next is {pending[0].id}.")
    return Changed(after.status_line(), written, notes)


def _todo(checklist: Checklist, id: str) -> Todo:
    if id not in checklist.todos:
        known = some_of([todo.id for todo in checklist.having(*OPEN)], 30) or "none"
        raise NotFoundError(f"There is no {id!r} on this board. The open todos are: {known}.")
    return checklist.todos[id]


@operation("todo.archive")
def archive_todos(
    core: Core,
    *,
    session: SessionName,
    keep_open: bool = False,
    label: Text = "",
    restore: int | None = None,
) -> Changed:
    """Move the board, or with `keep_open` its finished todos, to an archive; or `restore` one.

    Args:
        keep_open: Archive only done and cancelled todos.
        restore: Bring this generation back instead.
    """
    checklist = _find(core, session)
    if restore:
        ids = [todo.id for todo in _archive(checklist, restore).todos]
        _check_room(checklist, len(ids))
        notes = [f"Restored archive {restore}."]
        return _change(core, ArchiveRestored(checklist.id, restore), ids, notes)
    moved = [t for t in checklist.todos.values() if not (keep_open and t.status in OPEN)]
    if not moved:
        return Changed(checklist.status_line(), [], ["There was nothing to archive."])
    generation = checklist.generations + 1
    notes = [f"Archived {len(moved)} as generation {generation}."]
    finished, others = checklist.archived(finished=True), checklist.archived(finished=False)
    if unfinished := [f"{todo.id} ({todo.title})" for todo in moved if todo.status in OPEN]:
        if len(others) >= state.MAX_ARCHIVES:
            raise InvalidInputError(
                f"{len(others)} archives already have unfinished todos. Use keep_open, cancel the "
                f"open todos first, or deal with an archive: restore={others[0]} is the oldest."
            )
        notes.append(
            f"Unfinished: {some_of(unfinished, 5)}. restore={generation} brings them back."
        )
    elif len(finished) == state.MAX_ARCHIVES:
        notes.append(
            f"Dropped the oldest archive, {finished[0]}, of those with nothing left to do; "
            f"{state.MAX_ARCHIVES} are kept."
        )
    label = _fit(label, state.LABEL_CHARS, notes)
    core.emit(TodosArchived(checklist.id, tuple(todo.id for todo in moved), label))
    return Changed(checklist.status_line(), moved, notes)


@method(
    "Session.pin",
    without=("hidden",),
    doc="Have the model see `text` verbatim on every turn. Returns all the pins.",
)
@operation("todo.pin")
def change_pin(
    core: Core,
    text: Annotated[Text, Field(pattern=r"\S")],
    *,
    session: SessionName,
    remove: bool = False,
    hidden: Hidden = None,
) -> list[str]:
    """Pin a rule or a fact, which then reaches the model verbatim on every turn; or `remove` it.

    Args:
        text: The rule or the fact. Pinning it twice changes nothing.
        remove: Remove the pin that has exactly this text.

    Raises:
        NotFoundError: The text to remove is not pinned.
        InvalidInputError: The text is blank, or the pins would be too long together.
    """
    checklist = _find(core, session)
    if remove and text not in checklist.pins:
        raise NotFoundError("That is not pinned. Give a pin's exact text to remove it.")
    pins = dict.fromkeys([*checklist.pins, text])
    if remove:
        del pins[text]
    if sum(len(each.encode()) + 3 for each in pins) > state.MAX_PIN_BYTES:
        raise InvalidInputError(
            f"Pins are sent on every turn, so together they hold {state.MAX_PIN_BYTES:,} bytes. "
            "Shorten this one, or have another removed."
        )
    if tuple(pins) != checklist.pins:
        core.emit(PinsChanged(_opened(core, checklist), tuple(pins)))
    return list(pins)
