"""Which record belongs to which call, and what to do when the code no longer fits. No I/O.

1. A call is named by its signature, and by its count among the calls with that signature. Its
   place in the code and in time does not matter. Among identical calls, it takes the count of the
   record whose marks are most like its own.
2. A record is *unclaimed* until a call asks for it. A call that has no record must not begin while
   any is: it may be that same work under another name, or with another timestamp.
3. Outcomes that raced are handed back in their recorded order, so each waits for the unclaimed
   records before it.
4. When nothing can move, the order of rule 3 is given up first. Then records that had no effect
   are. What is left is a mismatch, which only a person can judge.
5. A record is set aside for its branch while that is queued at a lock, which a held call may have.
   It then holds back only that branch, and the workflow's first.
"""

from collections import Counter, OrderedDict, defaultdict
from itertools import islice

from callboard.workflows.events import Step
from callboard.workflows.history import Record

Marks = tuple[str, ...]

_COMPARED = 200
"""How many records a call is compared with, when none has just its marks."""


class Matcher:
    def __init__(self, records: dict[str, Record]) -> None:
        self._records = records
        self._counts = defaultdict[str, int](int)
        self._unclaimed = OrderedDict(
            (call, record)
            for call, record in records.items()
            if not (record.waived or record.abandoned)
        )
        self._passed_over = 0
        self._out_of_turn: set[str] = set()
        self._marked = defaultdict[str, dict[Marks, OrderedDict[str, None]]](dict)
        """The calls that nobody has asked for, by signature and marks, in the order of count."""
        for record in sorted((each for each in records.values() if each.marks), key=_count):
            alike = self._marked[record.call.rpartition(".")[0]]
            alike.setdefault(record.marks, OrderedDict())[record.call] = None
        self._known_as: dict[tuple[str, Marks], Marks] = {}
        self._given_away: set[tuple[str, Marks]] = set()
        self._set_aside: dict[str, tuple[Record, set[str]]] = {}
        """Each with those of its marks that branches do not share. Any of them holds one back."""

    def identify(self, signature: str, marks: Marks) -> tuple[str, Marks]:
        """The call, and the marks to record. A caller that has changed keeps its first ones."""
        while (call := f"{signature}.{self._counts[signature] + 1}") in self._out_of_turn:
            self._counts[signature] += 1
        if (likest := self._likest(signature, marks, call)) != call:
            self._out_of_turn.add(likest)
        else:
            self._counts[signature] += 1
        if (record := self._records.get(likest)) and record.marks != marks:
            self._known_as[signature, marks] = record.marks
            self._given_away.add((signature, record.marks))
        return likest, self._known_as.get((signature, marks), marks)

    def _likest(self, signature: str, marks: Marks, next_in_turn: str) -> str:
        alike, record = self._marked.get(signature), self._records.get(next_in_turn)
        if not (marks and alike):
            return next_in_turn
        if marks in alike:
            return next(iter(alike[marks]))
        if record is None:
            return next_in_turn
        own = set(marks)
        best = max(islice(alike, _COMPARED), key=lambda each: len(own.intersection(each)))
        is_closer = len(own.intersection(best)) > len(own.intersection(record.marks))
        return next(iter(alike[best])) if is_closer else next_in_turn

    def has_only_others(self, signature: str, marks: Marks) -> bool:
        """Whether the records of such calls all have other marks."""
        alike = self._marked.get(signature, {})
        return bool(alike) and marks not in alike

    def was_given_away(self, signature: str, marks: Marks) -> bool:
        """Whether the record with just these marks went to a call that had others."""
        return (signature, marks) in self._given_away and marks not in self._marked[signature]

    def claim(self, call: str) -> Record | None:
        self._unclaimed.pop(call, None)
        self._set_aside.pop(call, None)
        if (record := self._records.pop(call, None)) and record.marks:
            alike = self._marked[call.rpartition(".")[0]]
            del alike[record.marks][call]
            if not alike[record.marks]:
                del alike[record.marks]
        return record

    @property
    def has_unclaimed(self) -> bool:
        return bool(self._unclaimed)

    def may_begin(self, branch: Marks = ()) -> bool:
        """Whether a call that has no record may, in the branch that has these marks."""
        return not self._unclaimed and all(
            branch and telling.isdisjoint(branch) for _, telling in self._set_aside.values()
        )

    def may_hand(self, seq: float) -> bool:
        """Whether the outcome at `seq` has its turn, as far as the unclaimed records go."""
        oldest = self._oldest()
        return oldest is None or seq < oldest.seq or seq <= self._passed_over

    # When nothing can move

    def set_aside(self, queued: list[Marks], in_calls: list[Marks]) -> bool:
        """Takes the marks of the branches. Returns whether those that are queued had records."""
        counts = Counter(mark for branch in (*queued, *in_calls) for mark in set(branch))
        telling = {mark for branch in queued for mark in branch if counts[mark] == 1}
        before = len(self._unclaimed)
        for call, record in list(self._unclaimed.items()):
            if not telling.isdisjoint(record.marks):
                its = {mark for mark in record.marks if counts[mark] < 2}
                self._set_aside[call] = (self._unclaimed.pop(call), its)
        return len(self._unclaimed) < before

    def pass_over(self, seq: int) -> None:
        """The calls were reordered, or some were removed."""
        self._passed_over = seq

    def stand_in_for(self, step: Step) -> Record | None:
        """A sleep of another length, or an agent with another prompt, takes the oldest record."""
        if step.kind not in ("sleep", "agent") or (oldest := self._oldest()) is None:
            return None
        is_alike = (_step(oldest).kind, _step(oldest).name) == (step.kind, step.name)
        return self.claim(oldest.call) if is_alike else None

    def waive_harmless(self) -> bool:
        """Returns whether there were any."""
        harmless = [each.call for each in self._owed() if _is_harmless(_step(each))]
        for call in harmless:
            self._unclaimed.pop(call, None)
            self._set_aside.pop(call, None)
        return bool(harmless)

    def mismatch(self, name: str) -> str:
        """Why the call `name`, which has no record, was not made."""
        steps = [_step(record) for record in self._owed()]
        other = next((step for step in steps if step.name == name), steps[0])
        differing = " with other arguments" * (other.name == name)
        more = f", and {len(steps) - 1:,} more" * (len(steps) > 1)
        return (
            f"It asked for {name!r}, which has no record, and not for the recorded "
            f"{other.name!r}{differing}{more}. Its code has changed, or an argument differs from "
            f"run to run, as a timestamp does. Mend that and retry it, or if {name!r} should run "
            "all the same, retry it with `go_on`."
        )

    def _owed(self) -> list[Record]:
        return [*self._unclaimed.values(), *(record for record, _ in self._set_aside.values())]

    def _oldest(self) -> Record | None:
        return next(iter(self._unclaimed.values()), None)


def _count(record: Record) -> int:
    return int(record.call.rpartition(".")[2])


def _step(record: Record) -> Step:
    assert record.step
    return record.step


def _is_harmless(step: Step) -> bool:
    """Whether it has changed nothing, and taken no message."""
    return step.kind in ("sleep", "value") or (step.kind, step.status) == ("receive", "begun")
