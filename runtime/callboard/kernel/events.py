"""Events are facts; an entity is the fold of the events in its stream."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Self

from attrs import define, field, frozen


@define
class Event:
    """`tag` is the stored name, which must outlive any renaming of the class.

    No event is ever changed. Subclasses are frozen, but for the three that every job has: a frozen
    class takes four times as long to build.
    """

    tag: ClassVar[str]
    id: str


class Listing(NamedTuple):
    """What the journal's index knows of a stream, so that it can be found without folding it."""

    live: bool
    status: str
    owner: str | None = None
    key: str | None = None


@define
class Entity:
    """State with no I/O. Time arrives with each event, so replay never asks the world."""

    kind: ClassVar[str]
    events: ClassVar[tuple[type[Event], ...]]
    """Every event of this kind of stream. The first one creates the entity."""
    prunable: ClassVar[bool] = True
    is_log: ClassVar[bool] = False
    """Its later events change nothing, so only its first and its last are ever folded."""

    id: str
    seq: int = field(default=0, init=False)
    """Of the last event applied."""
    stored_bytes: int = field(default=0, init=False, eq=False)

    @classmethod
    def create(cls, event: Any, seq: int, at: float) -> Self:
        raise NotImplementedError

    def apply(self, event: Any, seq: int, at: float) -> None:
        raise NotImplementedError

    def listing(self) -> Listing:
        raise NotImplementedError

    def names(self) -> Iterable[str]:
        """The streams that pruning must leave while this one is live."""
        return ()

    def awaits(self) -> Iterable[str]:
        """The streams on whose progress its own depends, while it is live."""
        return ()


@frozen
class ActorCrashed(Event):
    tag = "actor.crashed"
    actor: str
    traceback: str
    gave_up: bool = False


@frozen
class StorePruned(Event):
    tag = "store.pruned"
    streams: int


@define
class Crash(Entity):
    kind = "crash"
    events = (ActorCrashed,)

    event: ActorCrashed
    at: float

    @classmethod
    def create(cls, event: ActorCrashed, seq: int, at: float) -> Self:
        return cls(event.id, event, at)

    def listing(self) -> Listing:
        return Listing(False, "gave_up" if self.event.gave_up else "restarted")


@define
class Pruning(Entity):
    kind = "pruning"
    events = (StorePruned,)

    @classmethod
    def create(cls, event: StorePruned, seq: int, at: float) -> Self:
        return cls(event.id)

    def listing(self) -> Listing:
        return Listing(False, "done")
