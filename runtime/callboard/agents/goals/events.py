from typing import Literal

from attrs import frozen

from callboard.kernel.events import Event

GoalStatus = Literal["active", "paused", "blocked", "complete"]
Author = Literal["person", "agent", "runtime"]


@frozen
class GoalSet(Event):
    tag = "goal.set"
    lineage: str
    objective: str
    max_rounds: int
    by: Author


@frozen
class GoalEdited(Event):
    tag = "goal.edited"
    objective: str
    max_rounds: int
    by: Author = "person"


@frozen
class GoalMoved(Event):
    tag = "goal.moved"
    status: GoalStatus
    reason: str
    by: Author


@frozen
class RoundBegun(Event):
    """Where it begins in the transcript, and a digest of what the round before it did."""

    tag = "goal.round_begun"
    session: str
    position: int
    digest: str | None
    stalled: bool
