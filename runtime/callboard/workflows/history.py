"""What a workflow's log means to its next replay. No I/O."""

from collections import defaultdict
from functools import partial
from typing import assert_never

from attrs import Factory, define, frozen

from callboard.workflows import events as e
from callboard.workflows.events import Step

IN_PART = "/"
"""In the name of a call, it follows the part of the code that made it, which a replay may skip."""


@define
class Record:
    """All that stands of one call."""

    call: str
    seq: int
    step: Step | None
    """Its outcome, or its beginning. None if it was abandoned with neither."""
    raced: bool
    abandoned: bool = False
    waived: bool = False
    """The code need not ask for it."""
    marks: tuple[str, ...] = ()

    @property
    def outcome(self) -> Step | None:
        return self.step if self.step and self.step.status != "begun" else None


@frozen
class Message:
    seq: int
    name: str
    payload: str
    sent_at: float


@define
class History:
    created: e.WorkflowCreated | None = None
    records: dict[str, Record] = Factory(dict)
    """By call, in the order of their seqs."""
    messages: list[Message] = Factory(list)
    redone: defaultdict[str, int] = Factory(partial(defaultdict, int))
    """How often each call has been forgotten after it succeeded."""
    cut_off: bool = False
    """Steps that have no record may have run."""

    def apply(self, event: e.WorkflowCreated | e.Entry, seq: int, at: float) -> None:
        match event:
            case e.StepRecorded():
                self._record(event.step, seq)
            case e.WorkflowCreated():
                self.created = event
            case e.MessageSent():
                self.messages.append(Message(seq, event.name, event.payload, at))
            case e.WorkflowRecovered():
                self.cut_off = self.cut_off or event.after != "paused"
            case e.WorkflowFailed():
                self._reopen(event.call)
            case e.StepsForgotten():
                self._forget(event.since)
            case e.StepsWaived():
                for record in self.records.values():
                    record.waived = True
            case _:
                assert_never(event)

    def unread(self) -> list[Message]:
        taken = {record.step.message for record in self.records.values() if record.step}
        return [message for message in self.messages if message.seq not in taken]

    def _record(self, step: Step, seq: int) -> None:
        earlier, record = (
            self.records.pop(step.call, None),
            Record(step.call, seq, step, step.raced, marks=step.marks),
        )
        record.waived = IN_PART in step.call
        if step.status == "abandoned":
            record.abandoned, record.step = True, _left_by(earlier)
        elif step.status != "begun":
            self.cut_off = False
        if step.raced and self.records:
            # It may have ended before its rival had begun, and so have seen no race.
            next(reversed(self.records.values())).raced = True
        self.records[step.call] = record

    def _reopen(self, call: str) -> None:
        """Forget a failure and the setbacks that followed it. What succeeded meanwhile stands."""
        if (failed := self.records.pop(call, None)) is None:
            return
        for record in self._since(failed.seq):
            step, record.abandoned, record.waived = record.step, False, True
            if step is None or step.unsuccessful or (step.error and not is_unknown(step)):
                del self.records[record.call]
        self.cut_off = True

    def _forget(self, since: int) -> None:
        for record in self._since(since):
            del self.records[record.call]
            if record.step and record.step.status == "succeeded":
                self.redone[record.call] += 1

    def _since(self, seq: int) -> list[Record]:
        return [record for record in self.records.values() if record.seq >= seq]


def is_unknown(step: Step) -> bool:
    """Whether it is a step with `once` that was cut off, which only a person may have run again."""
    return step.error is not None and step.error.type == "OutcomeUnknownError"


def _left_by(abandoned: Record | None) -> Step | None:
    """An abandoned `receive` gives its message back. Whatever else was done stays done."""
    step = abandoned.step if abandoned else None
    return None if step and step.kind == "receive" else step
