"""A workflow's log as users see it."""

from collections.abc import Iterable
from typing import Literal

import orjson
from attrs import frozen

from callboard.jobs.events import Failure
from callboard.kernel import values
from callboard.kernel.previews import preview
from callboard.kernel.text import shorten
from callboard.workflows import events as e

_SHOWN_CHARS = 2000
_AFTER = {"crashed": "a crash", "paused": "a pause", "cut_off": "a pause that cut a step off"}


@frozen
class StepInfo:
    """One call of `flow`, or something that happened to the workflow. Times are Unix seconds."""

    seq: int
    kind: Literal[e.Kind, "message", "recovery", "retry"]
    name: str
    started_at: float
    ended_at: float | None
    status: e.StepStatus = "succeeded"
    call: str | None = None
    """The same for the beginning and the end of one call, and for its later attempts."""
    key: str | None = None
    result: str | None = None
    """The start of it, for people to read."""
    error: Failure | None = None
    until: float | None = None
    """When a sleep ends, or a `receive` times out."""
    attempts: int = 1
    may_have_run: bool = False
    """It was among the first after a recovery, so it may also have run, unrecorded, before that."""


def describe_entry(event: e.WorkflowCreated | e.Entry, seq: int, at: float) -> StepInfo | None:
    match event:
        case e.StepRecorded(step=step):
            is_over = step.status != "begun"
            return StepInfo(
                seq,
                step.kind,
                step.name,
                step.started_at,
                at if is_over else None,
                step.status,
                step.call,
                step.key,
                _shown(step.result) if is_over else None,
                step.error,
                step.until,
                step.attempts,
                step.may_have_run,
            )
        case e.MessageSent():
            return StepInfo(seq, "message", event.name, at, at, result=_shown(event.payload))
        case e.WorkflowRecovered():
            return StepInfo(seq, "recovery", f"{event.run}, after {_AFTER[event.after]}", at, at)
        case e.StepsForgotten():
            return StepInfo(seq, "retry", f"from step {event.since}", at, at)
        case e.StepsWaived():
            return StepInfo(seq, "retry", "told to go on", at, at)
        case _:
            return None


def merged(entries: Iterable[StepInfo]) -> list[StepInfo]:
    """Each call's end takes the place of its beginning."""
    steps, begun = list[StepInfo](), dict[str | None, int]()
    for entry in entries:
        if (place := begun.pop(entry.call, None)) is None:
            place = len(steps)
            steps.append(entry)
        steps[place] = entry
        if entry.status == "begun":
            begun[entry.call] = place
    return steps


def arguments_in_words(arguments: str, keywords: str) -> str:
    """Stored arguments, as they would stand between the brackets of a call."""
    listed = (arguments if values.is_plain(arguments) else preview(arguments)).strip()[1:-1]
    if values.is_plain(keywords):
        pairs = orjson.loads(keywords).items()
        named = [f"{name}={orjson.dumps(value).decode()}" for name, value in pairs]
    else:
        named = [f"**{preview(keywords)}"]
    return shorten(", ".join(filter(None, [listed, *named])), _SHOWN_CHARS)


def _shown(stored: str | None) -> str | None:
    return None if stored is None else shorten(preview(stored), _SHOWN_CHARS)
