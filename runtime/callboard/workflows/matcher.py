"""Which record belongs to which call, and what to do when the code no longer fits. No I/O.

1. A call is named by its signature, and by its count among the calls with that signature. Its
   place in the code and in time does not matter.
2. A record is *unclaimed* until a call asks for it. A call that has no record must not begin while
   any is: it may be that same work under another name, or with another timestamp.
3. Outcomes that raced are handed back in their recorded order, so each waits for the unclaimed
   records before it.
4. When nothing can move, the order of rule 3 is given up first. Then records that had no effect
   are. What is left is a mismatch, which only a person can judge.
"""

from collections import Counter, OrderedDict

from callboard.workflows.events import Step
from callboard.workflows.history import Record


class Matcher:
    def __init__(self, records: dict[str, Record]) -> None:
        self._records = records
        self._counts = Counter[str]()
        self._unclaimed = OrderedDict(
            (call, record)
            for call, record in records.items()
            if not (record.waived or record.abandoned)
        )
        self._passed_over = 0

    def identify(self, signature: str) -> str:
        self._counts[signature] = count = self._counts[signature] + 1
        return f"{signature}.{count}"

    def claim(self, call: str) -> Record | None:
        self._unclaimed.pop(call, None)
        return self._records.pop(call, None)

    @property
    def may_begin(self) -> bool:
        """Whether a call that has no record may."""
        return not self._unclaimed

    def may_hand(self, seq: float) -> bool:
        """Whether the outcome at `seq` has its turn, as far as the unclaimed records go."""
        oldest = self._oldest()
        return oldest is None or seq < oldest.seq or seq <= self._passed_over

    # When nothing can move

    def pass_over(self, seq: int) -> None:
        """The calls were reordered, or some were removed."""
        self._passed_over = seq

    def stand_in_for_sleep(self) -> Record | None:
        """A sleep whose length was edited takes the oldest record, if that is of a sleep."""
        oldest = self._oldest()
        return self.claim(oldest.call) if oldest and _step(oldest).kind == "sleep" else None

    def waive_harmless(self) -> bool:
        """Returns whether there were any."""
        harmless = [call for call, each in self._unclaimed.items() if _is_harmless(_step(each))]
        for call in harmless:
            del self._unclaimed[call]
        return bool(harmless)

    def mismatch(self, name: str) -> str:
        """Why the call `name`, which has no record, was not made."""
        steps = [_step(record) for record in self._unclaimed.values()]
        other = next((step for step in steps if step.name == name), steps[0])
        differing = " with other arguments" * (other.name == name)
        more = f", and {len(steps) - 1:,} more" * (len(steps) > 1)
        return (
            f"It asked for {name!r}, which has no record, and not for the recorded "
            f"{other.name!r}{differing}{more}. Its code has changed, or an argument differs from "
            f"run to run, as a timestamp does. Mend that and retry it, or if {name!r} should run "
            "all the same, retry it with `go_on`."
        )

    def _oldest(self) -> Record | None:
        return next(iter(self._unclaimed.values()), None)


def _step(record: Record) -> Step:
    assert record.step
    return record.step


def _is_harmless(step: Step) -> bool:
    """Whether it has changed nothing, and taken no message."""
    return step.kind in ("sleep", "value") or (step.kind, step.status) == ("receive", "begun")
