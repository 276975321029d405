from typing import Self, assert_never

from attrs import define

from callboard.agents.goals.events import (
    Author,
    GoalEdited,
    GoalMoved,
    GoalSet,
    GoalStatus,
    RoundBegun,
)
from callboard.kernel.events import Entity, Listing

DEFAULT_ROUNDS = 50
MAX_ROUNDS = 10_000
MAX_STALLS = 3
OBJECTIVE_CHARS, REASON_CHARS = 2000, 1000

GoalEvent = GoalEdited | GoalMoved | RoundBegun


@define
class Goal(Entity):
    kind = "goal"
    events = (GoalSet, *GoalEvent.__args__)

    lineage: str
    objective: str
    max_rounds: int
    set_by: Author
    moved_by: Author
    changed_at: float
    status: GoalStatus = "active"
    reason: str = ""
    rounds: int = 0
    stalls: int = 0
    """Rounds in a row that made no progress."""
    round: RoundBegun | None = None
    completed_seq: int = 0
    """When its agent completed it, if it did."""
    rounds_left: int = 0
    """What it then had left."""

    @classmethod
    def create(cls, event: GoalSet, seq: int, at: float) -> Self:
        by = event.by
        return cls(event.id, event.lineage, event.objective, event.max_rounds, by, by, at)

    def apply(self, event: GoalEvent, seq: int, at: float) -> None:
        self.changed_at = at
        match event:
            case GoalEdited():
                if event.objective != self.objective:
                    self.set_by = event.by
                self.objective, self.max_rounds = event.objective, event.max_rounds
            case GoalMoved():
                if (event.status, event.by) == ("complete", "agent"):
                    self.completed_seq = seq
                    self.rounds_left = 0 if self.is_held else self.max_rounds - self.rounds
                self.status, self.reason, self.moved_by = event.status, event.reason, event.by
                if event.by != "agent":  # Or pausing and resuming would hide a stall.
                    self.stalls, self.round = 0, None
            case RoundBegun():
                self.rounds, self.round = self.rounds + 1, event
                self.stalls = self.stalls + 1 if event.stalled else 0
            case _:
                assert_never(event)

    @property
    def is_held(self) -> bool:
        """Stopped by a person or a limit, which its agent cannot undo."""
        return self.status != "active" and self.moved_by != "agent"

    def listing(self) -> Listing:
        return Listing(self.status != "complete", self.status, self.lineage, self.lineage)
