"""Starting functions, and the exchange with the process that runs them."""

from typing import Annotated, Unpack

from pydantic import Field

from callboard.jobs.events import JobEnded, JobProgressed, JobQueued, Terms
from callboard.jobs.functions.reports import AttemptEnd, AttemptNews
from callboard.jobs.functions.service import Functions, Orders
from callboard.jobs.options import Start
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.start import Started, Starter, wait_for_cancels
from callboard.jobs.state import MAX_PER_CALL, Job
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Name, operation
from callboard.kernel.secrets import PassedOn
from callboard.kernel.slices import Sliced
from callboard.sessions.state import Run


@operation("job.spawn", done_once_saved=True)
async def spawn_functions(
    core: Core,
    *,
    function: Name,
    threaded: bool = False,
    process: bool = False,
    count: Annotated[int, Field(ge=0, le=MAX_PER_CALL)] = 1,
    digests: list[Name] | None = None,
    **start: Unpack[Start],
) -> Started:
    """Record calls of a function that `run` has, and will run when ordered to.

    Args:
        digests: Of each call's arguments, which are never sent themselves. A key needs them.
    """
    session, run, grouped = start["session"], start["run"], start["grouped"]
    if run is None:
        raise InvalidInputError("Functions need a `run`.")
    if not start["key"]:
        digests = None
    elif len(digests or ()) != count:
        raise InvalidInputError("With a key, give one digest for each call.")
    name = function.rpartition(":")[2].rpartition("<locals>.")[2]
    label = start["label"] or name

    def draft(id: str, place: int, terms: Terms, key: str | None, digest: str | None) -> JobQueued:
        own = f"{label}[{place}]" if grouped else label
        return JobQueued(
            id, session, terms, run, own, None, function, threaded, None, key, digest, process
        )

    def record() -> Sliced[Started]:
        starter = yield from Starter(core, start, count, digests).look_up()
        return (yield from starter.emit(draft, name))

    await wait_for_cancels(core, start)
    return await core.decide_in_slices(record)


@operation("run.orders", repeatable=True, urgent=True, has_text=False)
async def next_orders(
    core: Core, *, run: Name, receipt: str = "", doubted: list[str] = [], hidden: PassedOn = None
) -> Orders:
    """Wait for the attempts that a run is to start and stop. Pass back the last reply's receipt.

    Args:
        doubted: Jobs whose release may have crossed a retry. Those that are settled are released.
    """
    core.entities.get(Run, run)
    return await core.service(Functions).next_orders(run, receipt, doubted)


@operation("run.report", repeatable=True, urgent=True)
def report_functions(
    core: Core,
    *,
    run: Name,
    news: list[AttemptNews] = [],
    ends: list[AttemptEnd] = [],
    returned: list[tuple[str, int]] = [],
    hidden: PassedOn = None,
) -> None:
    """Tell the owner how a run's attempts are doing. Repeating a report changes nothing."""
    for end in ends:
        if end.result is not None:
            values.check(end.result)
    jobs, outputs = core.service(Jobs), core.service(Outputs)
    lingering = core.service(Functions).of_run(core.entities.get(Run, run).id).lingering

    def running(report: AttemptNews | AttemptEnd) -> Job | None:
        job = jobs.live.get(report.job)
        if not job or job.status != "running" or job.attempt != report.attempt:
            return None
        if job.run != run or job.outlives_its_run:
            return None
        if report.progress and report.progress != job.progress:
            core.emit(JobProgressed(job.id, report.progress))
        return job

    for report in news:
        if job := running(report):
            outputs.grew(job.attempt_name)
    for end in ends:
        if job := running(end):
            reason = None if end.status == "succeeded" else _reason(job, end)
            ending = JobEnded(job.id, end.status, end.result, reason, end.error)
            if end.output_bytes:
                ending = outputs.measured(job, ending, end.output_bytes)
            if end.lingers:
                lingering[job.id, job.attempt] = jobs.claims.pop(job.id)
            jobs.end(job, ending)
    for attempt in returned:
        if claim := lingering.pop(attempt, None):
            jobs.slots.leave(claim)


def _reason(job: Job, end: AttemptEnd) -> str | None:
    if end.status == "timed_out":
        return job.timeout_reason
    if end.error:
        return end.error.headline
    if end.status == "cancelled":
        return job.cancelling or "its own process interrupted it"
    return "the process that started it no longer has its function"
