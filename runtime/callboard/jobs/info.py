"""A job as users see it."""

from attrs import frozen

from callboard.jobs.commands.service import Commands
from callboard.jobs.events import Failure, JobEnded, Process, Progress
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.state import Attempt, Job
from callboard.jobs.statuses import Ending, JobStatus
from callboard.kernel.core import Core
from callboard.kernel.text import duration
from callboard.sessions.service import Sessions

_NO_ENDING = JobEnded("", "lost")


@frozen
class AttemptInfo:
    attempt: int
    status: Ending
    reason: str | None
    exit_code: int | None
    started_at: float
    ended_at: float


@frozen(kw_only=True)
class JobInfo:
    """Times are Unix seconds."""

    id: str
    status: JobStatus
    label: str
    session: str
    exit_code: int | None = None
    """None unless a command exited by itself, which one that is timed out or cancelled may do."""
    signal: int | None = None
    reason: str | None = None
    """One line on why it did not succeed, or on why it is being cancelled."""
    error: Failure | None = None
    command: str | None = None
    cwd: str | None = None
    function: str | None = None
    agent: str | None = None
    """The session of the subagent that it stands for."""
    workflow: str | None = None
    """The name of the workflow that it is."""
    parent: str | None = None
    """The job of the workflow that started it."""
    halted: bool = False
    """It is a workflow that was stopped for a person to look at. `reason` says why."""
    pid: int | None = None
    queue: str | None = None
    worker: str | None = None
    """The one of that queue that has it, or had it."""
    key: str | None = None
    reused: bool = False
    """A start found it by its key, and did not run it again."""
    detached: bool = False
    orphaned: bool = False
    """It is live, and the run that it is attached to has crashed."""
    cancelling: bool = False
    run: str | None = None
    group: str | None = None
    pool: str | None = None
    priority: int = 0
    waiting_for: str | None = None
    queue_position: int | None = None
    """From 1, in the line for `waiting_for`."""
    expected_at: float | None = None
    """While it waits for its pool's rate: when that will let it start, as the line stands."""
    attempt: int = 0
    earlier_attempts: tuple[AttemptInfo, ...] = ()
    progress: Progress | None = None
    queued_at: float
    started_at: float | None = None
    ended_at: float | None = None
    elapsed_s: float | None = None
    silent_s: float | None = None
    """While it runs: the time since its last output, or else since its start."""
    output_bytes: int = 0
    dropped_bytes: int = 0
    leftovers: tuple[Process, ...] = ()
    """What the command left running. These were ended, unless it was to keep its children."""
    escaped: tuple[Process, ...] = ()
    """Processes that outlived SIGKILL, or that we may not signal."""

    @property
    def ok(self) -> bool:
        return self.status == "succeeded"

    @property
    def settled(self) -> bool:
        return self.status not in ("queued", "running")


def _describe_attempt(attempt: Attempt) -> AttemptInfo:
    end = attempt.ending
    return AttemptInfo(
        attempt.number, end.status, end.reason, end.exit_code, attempt.started_at, attempt.ended_at
    )


def describe_job(core: Core, job: Job) -> JobInfo:
    spec, ending, now = job.spec, job.ending or _NO_ENDING, core.clock()
    size, dropped, silent_s, pid = ending.output_bytes, ending.dropped_bytes, None, None
    waiting_for, position, attached = None, None, not (job.ending or job.terms.detached)
    expected_at = None
    if job.status == "queued":
        waiting_for, position = core.service(Jobs).waiting_for(job)
        if (delay_s := core.service(Jobs).rate_delay_s(job)) is not None:
            waiting_for, expected_at = f"{waiting_for} ({duration(delay_s)} more)", now + delay_s
    elif job.status == "running" and spec.remote:
        waiting_for = core.service(Jobs).remotes.held_up_by(job)
    elif job.status == "running" and job.custody:
        waiting_for = core.service(Jobs).workflows.held_up_by(job)
    elapsed_s = job.elapsed_s(now)
    if job.status == "running" and not (spec.agent or job.custody):
        extent = core.service(Outputs).measure(job.attempt_name)
        size, dropped = extent.size, extent.dropped
        silent_s = elapsed_s if extent.idle_s is None else extent.idle_s
        pid = core.service(Commands).pids.get(job.attempt_name)
    return JobInfo(
        id=job.id,
        status=job.status,
        label=job.label,
        session=job.session,
        exit_code=ending.exit_code,
        signal=ending.signal,
        reason=ending.reason or job.cancelling,
        error=ending.error,
        command=spec.command.text if spec.command else None,
        cwd=spec.command.cwd if spec.command else None,
        function=spec.function,
        agent=spec.agent,
        workflow=spec.workflow,
        parent=job.terms.workflow,
        halted=ending.halted,
        pid=pid,
        queue=spec.remote.queue if spec.remote else None,
        worker=job.worker,
        key=spec.key,
        reused=job.reused,
        detached=job.terms.detached,
        orphaned=attached and not job.is_held(core.service(Sessions).is_open),
        cancelling=job.cancelling is not None,
        run=job.custody.run if job.custody else job.run,
        group=job.terms.group,
        pool=job.terms.pool,
        priority=job.terms.priority,
        waiting_for=waiting_for,
        queue_position=position,
        expected_at=expected_at,
        attempt=job.attempt,
        earlier_attempts=tuple(map(_describe_attempt, job.earlier)),
        progress=job.progress,
        queued_at=job.queued_at,
        started_at=job.started_at,
        ended_at=job.ended_at,
        elapsed_s=elapsed_s,
        silent_s=silent_s,
        output_bytes=size,
        dropped_bytes=dropped,
        leftovers=ending.leftovers,
        escaped=ending.escaped,
    )
