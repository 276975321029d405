from attrs import frozen

from callboard.jobs.events import Command
from callboard.kernel.events import Event


@frozen
class Recurrence:
    """With neither an interval nor a cron line, it does not recur."""

    every_s: float | None = None
    cron: str | None = None
    zone: str | None = None


@frozen
class WorkflowCall:
    name: str
    arguments: str
    """Stored values, as `workflow.start` takes them."""
    keywords: str


@frozen
class ScheduleCreated(Event):
    tag = "schedule.created"
    lineage: str
    due: float
    recurrence: Recurrence
    prompt: str | None = None
    command: Command | None = None
    timeout_s: float | None = None
    overlap: bool = False
    label: str | None = None
    by_agent: bool = False
    key: str | None = None
    digest: str | None = None
    origin: str | None = None
    """Where the store was, so that a copy of it leaves the command's folder alone."""
    workflow: WorkflowCall | None = None


@frozen
class ScheduleFired(Event):
    """`made` is its job or its mail, or None if it was skipped. With no `due`, it is done."""

    tag = "schedule.fired"
    made: str | None
    due: float | None


@frozen
class SchedulePaused(Event):
    tag = "schedule.paused"
    by_agent: bool = False


@frozen
class ScheduleResumed(Event):
    tag = "schedule.resumed"
    due: float


@frozen
class ScheduleDeleted(Event):
    tag = "schedule.deleted"
