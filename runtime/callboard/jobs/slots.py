"""Who runs next. A job passes its gates in one order (limit, pool, capacity), so none deadlock.

Each gate's line is sorted by `turn_of`, which comes from the journal: the order survives a restart.

A job keeps the slots that it holds while it waits for the next. A retry keeps its priority, and
goes behind its equals.
"""

from collections.abc import Callable
from typing import Protocol

from attrs import Factory, define
from sortedcontainers import SortedDict

from callboard.jobs.state import Job


def turn_of(job: Job) -> int:
    """Lower goes first: by priority, and then by when it was queued."""
    return job.turn - (job.terms.priority << 62)


BEFORE_ALL = -(1 << 90)
"""Added to a turn, it puts that ahead of every priority."""


class Pace(Protocol):
    """Limits how often a gate lets a claim through, whatever room it has."""

    def admit(self, claim: "Claim") -> bool:
        """Whether `claim` may pass now. If not, the pace calls `Slots.look_again` in time."""

    def force(self, claim: "Claim") -> None:
        """It holds the gate without having asked."""

    def leave(self, claim: "Claim") -> None:
        """It gives the gate up."""

    def delay_s(self, place: int) -> float:
        """The least time until it admits the claim at this place in line, from 1."""


@define(eq=False)
class Gate:
    name: str
    """Completes "waiting for ..."."""
    limit: int
    taken: int = 0
    line: "SortedDict[int, Claim]" = Factory(SortedDict)
    pace: Pace | None = None


@define(eq=False)
class Claim:
    job: str
    turn: int
    gates: tuple[Gate, ...]
    held: int = 0

    @property
    def stopped_at(self) -> Gate | None:
        return self.gates[self.held] if self.held < len(self.gates) else None


class Slots:
    """`grant` is called for each claim that comes to hold all its gates."""

    def __init__(self, grant: Callable[[Claim], None], soon: Callable[[Callable[[], None]], None]):
        self._grant = grant
        self._soon = soon
        self._freed: dict[Gate, int] = {}

    def enter(self, claim: Claim) -> None:
        for gate in claim.gates[claim.held :]:
            if gate.taken >= gate.limit or gate.line or (gate.pace and not gate.pace.admit(claim)):
                gate.line[claim.turn] = claim
                if gate.pace and gate.taken < gate.limit:  # It may be first, and need no pacing.
                    self.look_again(gate)
                return
            gate.taken += 1
            claim.held += 1
        self._grant(claim)

    def force(self, claim: Claim) -> None:
        """Take every gate, full or not, for a job that is already running."""
        for gate in claim.gates:
            gate.taken += 1
            if gate.pace:
                gate.pace.force(claim)
        claim.held = len(claim.gates)

    def leave(self, claim: Claim) -> None:
        if gate := claim.stopped_at:
            del gate.line[claim.turn]
        for rank, gate in enumerate(claim.gates[: claim.held], -len(claim.gates)):
            gate.taken -= 1
            if gate.pace:
                gate.pace.leave(claim)
            if gate.line:
                self._note_room(gate, rank)

    def resize(self, gate: Gate, limit: int) -> None:
        if gate.limit != limit:
            gate.limit = limit
            self.look_again(gate)

    def look_again(self, gate: Gate) -> None:
        """Let through whoever can pass it, later in this step."""
        self._note_room(gate, 0)

    def _note_room(self, gate: Gate, rank: int) -> None:
        # Later in the step, so that cancelling many jobs does not start the next of them.
        if not self._freed:
            self._soon(self._fill)
        self._freed[gate] = rank

    def _fill(self) -> None:
        freed, self._freed = self._freed, {}
        for gate in sorted(freed, key=freed.__getitem__):
            while gate.line and gate.taken < gate.limit:
                if gate.pace and not gate.pace.admit(gate.line.peekitem(0)[1]):
                    break
                claim = gate.line.popitem(0)[1]
                gate.taken += 1
                claim.held += 1
                self.enter(claim)
