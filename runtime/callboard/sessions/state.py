from itertools import accumulate
from typing import Literal, Self, assert_never

from attrs import Factory, define

from callboard.kernel.events import Entity, Listing
from callboard.sessions.events import (
    HeadMoved,
    LineageCancelled,
    LineageCreated,
    RunContinued,
    RunEnded,
    RunEnding,
    RunNoted,
    RunOpened,
    SessionOpened,
    SessionRetired,
)

MAX_DEPTH = 32


def is_within(name: str, ancestor: str) -> bool:
    return name == ancestor or name.startswith(f"{ancestor}/")


def parent_of(name: str) -> str:
    """Empty for a session at the top."""
    return name.rpartition("/")[0]


def with_ancestors(name: str) -> list[str]:
    """From the top down."""
    return list(accumulate(name.split("/"), lambda parent, child: f"{parent}/{child}"))


@define
class Lineage(Entity):
    """A session and its successors. Work belongs to the lineage, never to one session."""

    kind = "lineage"
    events = (LineageCreated, LineageCancelled, HeadMoved)
    prunable = False

    name: str
    head: str
    created_at: float

    @classmethod
    def create(cls, event: LineageCreated, seq: int, at: float) -> Self:
        return cls(event.id, event.name, event.head, at)

    def apply(self, event: LineageCancelled | HeadMoved, seq: int, at: float) -> None:
        """A cancel changes what the lineage owns, not the lineage."""
        if isinstance(event, HeadMoved):
            self.head = event.head

    def listing(self) -> Listing:
        return Listing(False, "open", None, self.name)


@define
class Session(Entity):
    kind = "session"
    events = (SessionOpened, SessionRetired)
    prunable = False

    lineage: str
    predecessor: str | None = None
    successor: str | None = None

    @classmethod
    def create(cls, event: SessionOpened, seq: int, at: float) -> Self:
        return cls(event.id, event.lineage, event.predecessor)

    def apply(self, event: SessionRetired, seq: int, at: float) -> None:
        self.successor = event.successor

    def listing(self) -> Listing:
        return Listing(False, "retired" if self.successor else "head", self.lineage)


@define
class Run(Entity):
    """One `async with open_runtime(...)` block that has started something."""

    kind = "run"
    events = (RunOpened, RunEnded, RunContinued, RunNoted)

    opened: RunOpened
    opened_seq: int
    opened_at: float
    status: Literal["open"] | RunEnding = "open"
    ended_at: float | None = None
    continued_by: str | None = None
    keys_as: RunEnding | None = None
    facts: dict[str, dict[str, str]] = Factory(dict)
    outputs: tuple[str, ...] = ()
    exit_code: int | None = None

    @classmethod
    def create(cls, event: RunOpened, seq: int, at: float) -> Self:
        return cls(event.id, event, seq, at)

    def apply(self, event: RunEnded | RunContinued | RunNoted, seq: int, at: float) -> None:
        match event:
            case RunEnded():
                self.status, self.ended_at, self.keys_as = event.how, at, event.keys_as
                if event.exit_code is not None:
                    self.exit_code = event.exit_code
            case RunNoted():
                self.facts[event.name] = event.facts
                self.outputs += event.outputs
            case RunContinued():
                self.continued_by = event.by
            case _:
                assert_never(event)

    @property
    def is_broken_off(self) -> bool:
        return (self.keys_as or self.status) in ("crashed", "interrupted")

    def listing(self) -> Listing:
        return Listing(self.status == "open", self.status)
