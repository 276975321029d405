"""What callers are told of a task."""

from typing import Literal

from attrs import frozen

from callboard.tasks.events import TaskStatus
from callboard.tasks.history.values import Version

ItemStatus = Literal["todo", "doing", "blocked", "closed"]


@frozen
class Item:
    id: int | None
    """None for one that was written by hand since the last save."""
    status: ItemStatus
    text: str
    line: int


@frozen
class ItemChanges:
    added: list[int]
    closed: list[int]
    reopened: list[int]
    gone: list[int]


@frozen
class Milestone:
    name: str
    total: int
    closed: int
    blocked: int
    missing: list[int]


@frozen
class Fact:
    text: str
    section: str
    hard: bool
    line: int


@frozen
class Hold:
    session: str
    store: str
    since: float
    until: float


@frozen
class TaskInfo:
    slug: str
    """The name of its folder."""
    name: str
    status: Literal[TaskStatus, "damaged"]
    folder: str
    version: int = 0
    workspace: str = ""
    closed: int = 0
    total: int = 0
    next: str = ""
    hold: Hold | None = None
    last_session: str | None = None
    created_at: float | None = None
    saved_at: float | None = None
    problem: str | None = None


@frozen
class Document:
    name: str
    bytes: int
    lines: int
    title: str


@frozen
class Passage:
    name: str
    text: str
    revision: str
    """Of the whole document. An edit that gives it is refused if the document has changed."""


@frozen
class Reference:
    source: str
    path: str | None
    """Its path within the task's folder; None if it is too large, and only registered."""


@frozen
class Briefing:
    """All that is needed to pick a task up."""

    task: TaskInfo
    goal: str
    items: list[Item]
    facts: list[Fact]
    blockers: list[str]
    errors: list[str]
    reviews: list[str]
    by_hand: str
    """What people have written in `handoff.md`."""
    last_changes: str
    milestones: list[Milestone]
    problems: list[str]
    since_save_s: float | None
    sizes: dict[str, int]
    last_summary: str
    """Of the last round, as the log has it."""
    decisions: list[str]
    """The latest, oldest first."""


@frozen
class Saved:
    task: TaskInfo
    snapshot: Version
    items: ItemChanges
    milestones: list[Milestone]
    warnings: list[str]
    lessons: str | None = None
    """The path of the suggestion, if this save completed the task."""


@frozen
class Deletion:
    removes: list[str]
    keeps: list[str]


@frozen
class LibraryInfo:
    library: str
    workspaces: str
    lock_s: float
