from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from callboard.jobs.events import Failure, JobEnded, JobProgressed, JobQueued, Progress, Terms
from callboard.jobs.functions.service import Functions, Orders
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.start import Start, Started, Starter, outwait_cancels
from callboard.jobs.state import MAX_PER_CALL, Job
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Name, Operation, operation
from callboard.kernel.secrets import ForAModel
from callboard.sessions.state import Run


class StartFunctions(Start):
    """Record calls of a function that `run` has, and will run when ordered to."""

    op: ClassVar[str] = "job.spawn"
    function: Name
    threaded: bool = False
    process: bool = False
    count: Annotated[int, Field(ge=0, le=MAX_PER_CALL)] = 1
    digests: list[Name] | None = None
    """Of each call's arguments. Needed with a key, and the arguments themselves are never sent."""


def start_functions(core: Core, request: StartFunctions) -> Started:
    digests = request.digests if request.key else None
    if request.run is None or (request.count != 1 and not request.batch):
        raise InvalidInputError("Functions need a `run`, and several need `batch`.")
    if request.key and len(digests or ()) != request.count:
        raise InvalidInputError("With a key, give one digest for each call.")
    session, run, function = request.session, request.run, request.function
    name = function.rpartition(":")[2].rpartition("<locals>.")[2]
    batch, label = request.batch, request.label or name
    threaded, process = request.threaded, request.process

    def draft(id: str, place: int, terms: Terms, key: str | None, digest: str | None) -> JobQueued:
        own = f"{label}[{place}]" if batch else label
        return JobQueued(
            id, session, terms, run, own, None, function, threaded, None, key, digest, process
        )

    return Starter(core, request, request.count, digests).emit(draft, name)


class NextOrders(ForAModel[Orders]):
    """Wait for the attempts that a run is to start and stop. Pass back the last reply's receipt."""

    op: ClassVar[str] = "run.orders"
    has_text: ClassVar[bool] = False
    run: Name
    receipt: str = ""


async def next_orders(core: Core, request: NextOrders) -> Orders:
    core.entities.get(Run, request.run)
    return await core.service(Functions).next_orders(request.run, request.receipt)


@dataclass(slots=True)
class AttemptEnd:
    job: str
    attempt: int
    status: Literal["succeeded", "failed", "timed_out", "cancelled", "lost"]
    result: str | None = None
    error: Failure | None = None
    output_bytes: Annotated[int, Field(ge=0, lt=1 << 62)] = 0
    progress: Progress | None = None
    lingers: bool = False
    """Its thread has not returned. It keeps its slots until a later report has it as `returned`."""


@dataclass(slots=True)
class AttemptNews:
    job: str
    attempt: int
    progress: Progress | None = None


@operation("run.report", repeatable=True)
def report_functions(
    core: Core,
    *,
    run: Name,
    news: list[AttemptNews] = [],
    ends: list[AttemptEnd] = [],
    returned: list[tuple[str, int]] = [],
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

    for found in news:
        if job := running(found):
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
        return f"timed out after {job.terms.timeout_s or 0:g} s"
    if end.error:
        first_line = end.error.message.partition("\n")[0][:500]
        return f"{end.error.type}: {first_line}".removesuffix(": ")
    if end.status == "cancelled":
        return job.cancelling or "its own process interrupted it"
    return "the process that started it no longer has its function"


OPERATIONS = (
    Operation(StartFunctions, start_functions, before=outwait_cancels),
    Operation(NextOrders, next_orders, repeatable=True),
)
