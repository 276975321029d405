"""The open calls of one workflow, and which of them may go on. No I/O, and no lock.

Outcomes that raced are handed to the code one at a time, oldest first, whether they are new or
replayed. So `asyncio.wait` and a nursery see the same winner each time.
"""

import heapq
import itertools
from typing import Any, Literal

from attrs import Factory, define

from callboard.client.hosts.future import Future
from callboard.jobs.custody import Awaited
from callboard.workflows.events import Step
from callboard.workflows.history import Record
from callboard.workflows.matcher import Marks, Matcher

State = Literal["working", "waiting", "held", "in_line", "abandoned", "closed"]
"""
- `working`: it will end by itself.
- `waiting`: for what `awaited` says, which the owner could watch as well.
- `held`: it has no record, and may not begin.
- `in_line`: its outcome waits for its turn.
- `abandoned`: it was cancelled last time, and waits to be so again.
"""

_NEW = 1 << 62
"""New outcomes stand in line after all that are replayed."""


@define(eq=False)
class Call:
    step: Step
    """Its record in the making."""
    record: Record | None
    branch: Any
    function: Any = None
    branch_marks: Marks = ()
    state: State = "working"
    awaited: Awaited | None = None
    woken: Future[Any] = Factory(Future)
    """Whatever it is blocked on. It is made anew each time."""
    child: str | None = None
    """The group or the wait that it has made."""
    place: int | None = None
    """In the line."""
    also: list[tuple[str, dict[str, Any]]] = Factory(list)
    """Operations for the commit that saves its outcome."""
    may_be_lost: bool = False
    """Its work would give the same again, so its outcome is saved only with the next record."""

    @property
    def begun(self) -> Step | None:
        """What an earlier process recorded of its beginning."""
        return self.record.step if self.record else None

    def block(self, state: State) -> Future[Any]:
        self.state, self.woken = state, Future()
        return self.woken

    def go_on(self) -> None:
        self.state = "working"
        self.woken.set()


class OpenCalls:
    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self.all: dict[Call, None] = {}
        self.is_pausing = False
        self.was_thwarted: str | None = None
        """The name of a call that was held until its caller gave up."""
        self._held: dict[Call, None] = {}
        self._line: list[tuple[int, Call]] = []
        self._places = itertools.count(_NEW)
        self._alone: Call | None = None

    def add(self, call: Call) -> None:
        if self._alone:
            self._alone.step.raced = True
        self._alone, call.step.raced = None if self.all else call, bool(self.all)
        self.all[call] = None
        if call.record and call.record.raced and call.record.outcome and not call.record.abandoned:
            self.stand_in_line(call, call.record.seq)
        self._advance()

    def remove(self, call: Call) -> None:
        if call.state == "held" and not self.is_pausing:
            self.was_thwarted = call.step.name
        call.state, self._alone = "closed", None
        del self.all[call]
        self._held.pop(call, None)
        self._advance()

    def hold(self, call: Call) -> Future[Any] | None:
        """None if a call that has no outcome may go ahead at once."""
        if not self.is_pausing and (call.begun or self.matcher.may_begin(call.branch_marks)):
            return None
        self._held[call] = None
        return call.block("held")

    def stand_in_line(self, call: Call, place: int | None = None) -> None:
        call.place = next(self._places) if place is None else place
        heapq.heappush(self._line, (call.place, call))

    def await_turn(self, call: Call) -> Future[Any] | None:
        """None if it has its turn."""
        return None if self._whose_turn() is call else call.block("in_line")

    def having(self, state: State) -> list[Call]:
        return [call for call in self.all if call.state == state]

    def make_way(self, queued: list[Marks]) -> bool:
        """For branches that are queued at a lock. Returns whether that changed anything."""
        if changed := self.matcher.set_aside(queued, [call.branch_marks for call in self.all]):
            self._advance()
        return changed

    def unstick(self, *, sure: bool) -> str | None:
        """Nothing can move, or it seems so if not `sure`. Returns the mismatch, if that is why."""
        abandoned, held = self.having("abandoned"), self.having("held")
        if self._line and (first := self._line[0][1]).state == "in_line":
            self.matcher.pass_over(first.place or 0)
        elif abandoned:
            if sure:  # Whatever cancelled it has gone from the code.
                abandoned[0].go_on()
        elif held and not (self._adopt_a_record(held) or self.matcher.waive_harmless()):
            return self.matcher.mismatch(held[0].step.name)
        self._advance()
        return None

    def _adopt_a_record(self, held: list[Call]) -> bool:
        for call in held:
            if record := self.matcher.stand_in_for(call.step):
                call.record, call.step.call = record, record.call
                del self._held[call]
                call.go_on()
                return True
        return False

    def _whose_turn(self) -> Call | None:
        line = self._line
        while line and line[0][1].state == "closed":
            heapq.heappop(line)
        if line and (line[0][0] >= _NEW or self.matcher.may_hand(line[0][0])):
            return line[0][1]
        return None

    def _advance(self) -> None:
        if self._line and (call := self._whose_turn()) and call.state == "in_line":
            call.go_on()
        if self._held and not (self.matcher.has_unclaimed or self.is_pausing):
            for call in [each for each in self._held if self.matcher.may_begin(each.branch_marks)]:
                del self._held[call]
                call.go_on()
