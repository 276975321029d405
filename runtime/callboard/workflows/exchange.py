"""The exchange between the owner and a process that runs workflows."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

from attrs import frozen
from pydantic import Field

from callboard.jobs.custody import Awaited, JobAdopted
from callboard.jobs.events import Failure, JobEnded
from callboard.jobs.state import Job
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.secrets import PassedOn
from callboard.sessions.service import Sessions
from callboard.sessions.state import Run
from callboard.workflows.events import Step, StepRecorded, WorkflowFailed
from callboard.workflows.hosts import Order
from callboard.workflows.service import Workflows
from callboard.workflows.state import custody_of, log_of
from callboard.workflows.suspects import is_suspect

PAGE_BYTES = 4 << 20
_TAKEN_AT_A_TIME = 200

Room = Annotated[dict[Name, Annotated[int, Field(ge=1, le=100_000)]], Field(max_length=10_000)]


@frozen
class LogPage:
    seqs: list[int]
    entries: list[str]
    """As they are stored."""
    upto: int
    """The log has no other entry up to this seq."""
    more: bool = False


@frozen
class WorkflowAssignment:
    job: str
    hold: int
    workflow: str
    session: str
    head: str
    """The id of that session."""
    log: LogPage
    """Its first page."""
    is_suspect: bool = False
    trace: str | None = None


@frozen
class WorkflowOrders:
    take: list[WorkflowAssignment]
    stop: list[tuple[str, int]]
    """Each with its hold."""
    mail: list[str]
    """Those whose logs may have a new message."""
    seq: int
    """Pass it as `after`."""
    now: float


@operation("run.take_workflows", repeatable=True, urgent=True, has_text=False)
async def take_workflows(core: Core, *, run: Name, room: Room, after: Seq = 0) -> WorkflowOrders:
    """Say which workflows a run has registered, and wait for those that it is to take or stop.

    Args:
        room: How many of each name it may hold at once.
        after: The `seq` of the last reply. Orders are given again until this confirms them.
    """
    workflows = core.service(Workflows)
    while core.entities.get(Run, run).status != "open":
        await core.changed(run)  # There will be no more.
    with core.step():
        host = workflows.enrol(run, room)
    while host.orders and host.orders[0].seq <= after:
        host.orders.popleft()
    while not host.orders:
        await host.ordered.park()
    await core.committed()
    due: list[Order] = []
    for order in host.orders:
        if order.seq > core.saved_seq or (due[_TAKEN_AT_A_TIME:] and order.seq > due[-1].seq):
            break
        due.append(order)
    held = [(order, job) for order in due if (job := host.held.get(order.job))]
    new = [job for order, job in held if (order.what, order.seq) == ("take", custody_of(job).hold)]
    others = [job for order, job in held if order.what == "look"]
    return WorkflowOrders(
        _assignments(core, new),
        [(job.id, custody_of(job).hold) for job in others if job.cancelling],
        [job.id for job in others if not job.cancelling],
        due[-1].seq if due else after,
        core.clock(),
    )


def _assignments(core: Core, jobs: list[Job]) -> list[WorkflowAssignment]:
    """One read serves them all, as far as its page goes."""
    logs: dict[str, tuple[list[int], list[str]]] = {log_of(job.id): ([], []) for job in jobs}
    rows, cut_at = core.journal.read_page(list(logs), 0, PAGE_BYTES) if jobs else ([], None)
    head_of = cache(lambda name: core.service(Sessions).get(name).head)
    for seq, id, body in rows:
        logs[id][0].append(seq)
        logs[id][1].append(body)
    return [
        WorkflowAssignment(
            job.id,
            custody_of(job).hold,
            job.spec.workflow or "",
            job.spec.lineage,
            head_of(job.spec.lineage),
            _page(core, *logs[id], 0, more=cut_at is not None and id >= cut_at),
            is_suspect(job),
            job.terms.trace,
        )
        for job, id in zip(jobs, logs, strict=True)
    ]


def _page(core: Core, seqs: list[int], entries: list[str], after: int, *, more: bool) -> LogPage:
    last = seqs[-1] if seqs else after
    return LogPage(seqs, entries, last if more else max(last, core.saved_seq), more)


@operation("run.read_workflow", reads=True, has_text=False)
async def read_log(core: Core, *, job: Name, after: Seq = 0) -> LogPage:
    """A page of a workflow's log, as it is stored.

    Args:
        job: The workflow's id.
        after: The `upto` of the last page.
    """
    await core.committed()
    rows, cut_at = core.journal.read_page([log_of(job)], after, PAGE_BYTES)
    seqs, entries = [row[0] for row in rows], [row[2] for row in rows]
    return _page(core, seqs, entries, after, more=cut_at is not None)


@dataclass(slots=True)
class Recorded:
    job: str
    hold: int
    step: Step
    child: str | None = None
    """A group or a wait that the call has made."""
    also: list[tuple[str, dict[str, Any]]] | None = None
    """Plain operations to do in the same commit, with their arguments. A refused one is skipped."""


@dataclass(slots=True)
class HoldEnd:
    job: str
    hold: int
    how: Literal["succeeded", "failed", "halted", "cancelled", "parked", "paused", "cut_off"]
    """A `halted` one has failed in a way that only a person should retry."""
    result: str | None = None
    error: Failure | None = None
    failed_call: str | None = None
    failed_jobs: tuple[str, ...] = ()
    awaited: Awaited | None = None
    heard: int = 0
    """The seq up to which it had read its messages."""


@operation("run.report_workflows", urgent=True)
def report_workflows(
    core: Core,
    *,
    steps: list[Recorded] = [],
    ends: list[HoldEnd] = [],
    hidden: PassedOn = None,
) -> list[int]:
    """Record steps, and then give up holds. Replies with the holds that no longer count."""
    for end in ends:
        if end.result is not None:
            values.check(end.result)
    workflows, void = core.service(Workflows), []
    for each in steps:
        if (job := workflows.held(each.job, each.hold)) is None:
            void.append(each.hold)
            continue
        core.emit(StepRecorded(log_of(job.id), each.step))
        for op, arguments in each.also or ():
            _do_also(core, op, arguments)
        if each.child and each.child not in custody_of(job).children:
            core.emit(JobAdopted(job.id, each.child))
        if each.step.status in ("succeeded", "failed"):
            workflows.note_progress(job)
    for end in ends:
        if job := workflows.held(end.job, end.hold):
            _end_hold(core, workflows, job, end)
    return void


def _do_also(core: Core, op: str, arguments: dict[str, Any]) -> None:
    with suppress(CallboardError):  # An operation refuses before it emits.
        if (operation := core.loadout.operation_named(op)) and not operation.waits:
            operation.handler(core, operation.request.from_wire(arguments))


def _end_hold(core: Core, workflows: Workflows, job: Job, end: HoldEnd) -> None:
    if end.how == "succeeded":
        workflows.end(job, JobEnded(job.id, "succeeded", end.result))
    elif end.how == "parked" and end.awaited:
        workflows.park(job, end.awaited, end.heard)
    elif end.how in ("failed", "halted"):
        if end.failed_call:
            core.emit(WorkflowFailed(log_of(job.id), end.failed_call))
        reason = end.error.headline if end.error else None
        ending = JobEnded(job.id, "failed", None, reason, end.error, halted=end.how == "halted")
        workflows.end(job, ending, end.failed_jobs)
    else:
        workflows.pause(job, cut_off=end.how != "paused")  # This ends one that is being cancelled.
