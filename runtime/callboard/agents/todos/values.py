"""A session's todos, as they are listed."""

from attrs import frozen

from callboard.agents.todos.events import Todo
from callboard.kernel.text import count


@frozen
class ArchiveInfo:
    generation: int
    label: str
    archived_at: float
    count: int


def archive_row(archive: ArchiveInfo) -> str:
    todos = count(archive.count, "todo")
    return f"generation {archive.generation}: {todos} {archive.label}".strip()


@frozen
class Board:
    status_line: str
    todos: list[Todo]
    """Those on the board, or in the archive that was asked for."""
    archives: list[ArchiveInfo]
    pins: tuple[str, ...]
