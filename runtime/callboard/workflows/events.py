"""The entries of a workflow's log. That of `job-12` is the stream `workflow-12`."""

from dataclasses import dataclass
from typing import Literal

from attrs import frozen

from callboard.jobs.events import Failure
from callboard.kernel.events import Event

Kind = Literal["step", "sleep", "receive", "value", "call", "agent"]
"""A `value` is the time or a UUID, and a `call` is a method of a session or of its handles. An
`agent` is the start of a run of one whose loop is in the workflow.
"""
StepStatus = Literal["begun", "succeeded", "failed", "abandoned"]
"""`abandoned`: the workflow's own code cancelled the call, as it does with the loser of a race."""


@dataclass(slots=True)  # It also arrives in requests, and pydantic checks a dataclass.
class Step:
    """What is recorded of one call of `flow`."""

    call: str
    """The same at each replay: a digest of its name and arguments, or key, and then its count."""
    name: str
    started_at: float
    kind: Kind = "step"
    status: StepStatus = "succeeded"
    key: str | None = None
    result: str | None = None
    """Its stored result, or if it has only begun, what it needs to go on."""
    error: Failure | None = None
    raised: str | None = None
    """The stored exception, if it can be rebuilt."""
    until: float | None = None
    attempts: int = 1
    raced: bool = False
    """Another call was open at the same time, so the order of their outcomes matters."""
    timers: int = 0
    """How many of the code's own timers rang while it was open. See host/timers.py."""
    may_have_run: bool = False
    message: int | None = None
    """The seq of the message that it took."""
    unsuccessful: tuple[str, ...] = ()
    """The jobs of whose failure or cancel its result tells."""
    marks: tuple[str, ...] = ()
    """Digests of its function's object and of its branch, which tell identical calls apart."""


@frozen
class WorkflowCreated(Event):
    tag = "workflow.created"
    lineage: str
    arguments: str
    keywords: str
    salt: str
    """Makes its idempotency keys differ from those of any other store."""


@frozen
class StepRecorded(Event):
    tag = "workflow.step"
    step: Step


@frozen
class MessageSent(Event):
    tag = "workflow.message"
    name: str
    payload: str


@frozen
class WorkflowRecovered(Event):
    """A run has taken it up, after another crashed or left."""

    tag = "workflow.recovered"
    run: str
    after: Literal["paused", "cut_off", "crashed"]


@frozen
class WorkflowFailed(Event):
    """The outcome of `call` ended it, so another attempt makes that call again."""

    tag = "workflow.failed"
    call: str


@frozen
class StepsForgotten(Event):
    """Every record from the seq `since` on is void."""

    tag = "workflow.forgot"
    since: int


@frozen
class StepsWaived(Event):
    """A person has said that the code need not ask for the records so far. It still may."""

    tag = "workflow.waived"


Entry = (
    StepRecorded | MessageSent | WorkflowRecovered | WorkflowFailed | StepsForgotten | StepsWaived
)
