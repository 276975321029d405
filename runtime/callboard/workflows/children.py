"""What becomes of the jobs and waits that a workflow has started, when it ends or starts over."""

from collections.abc import Iterable, Iterator

from callboard.jobs.events import JobEnded, JobRetried
from callboard.jobs.groups.state import Group
from callboard.jobs.ops import retry_jobs
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.ids import kind_of
from callboard.kernel.slices import Sliced
from callboard.sessions.events import LineageCancelled
from callboard.sessions.service import Sessions
from callboard.waits.service import Waits, outermost_first
from callboard.waits.state import Wait
from callboard.workflows.entries import entries_of
from callboard.workflows.events import StepRecorded
from callboard.workflows.state import custody_of


def agents_session(job: str, lineage: str) -> str:
    """The session under which a workflow's agents work."""
    return f"{lineage}/{job}"


def cancel_all(core: Core, workflow: Job) -> tuple[str, ...]:
    """Returns the jobs that were live."""
    jobs, live = core.service(Jobs), list(_live(core, workflow))
    for job in live:
        if job.id in jobs.live:
            # Later in the step, since workflows can nest to any depth.
            core.soon(lambda it: jobs.cancel(it, f"{workflow.id} was cancelled"), job)
    if agents := core.service(Sessions).find(agents_session(workflow.id, workflow.spec.lineage)):
        core.emit(LineageCancelled(agents.id, agents.name))
    return tuple(job.id for job in live)


def leave(core: Core, workflow: Job) -> None:
    """It has settled. Its jobs go on, but for functions that no process has any more."""
    jobs, is_open = core.service(Jobs), core.service(Sessions).is_open
    is_cancelled = workflow.status in ("cancelled", "timed_out")  # Then so are they about to be.
    for job in [] if is_cancelled else list(_live(core, workflow)):
        if job.is_hosted and not is_open(job.run):
            reason = f"its process had gone when {workflow.id} ended"
            jobs.end(job, JobEnded(job.id, "lost", reason=reason, cut_off=True))
    if workflow.status != "failed":
        cancel_waits(core, workflow)
    elif workflow.ending and not workflow.ending.halted:  # A stop must move no deadline.
        live = filter(core.entities.is_live, _made(workflow, Wait.kind))
        cancel_waits(core, workflow, but=_handed_out(core, workflow, live))


def cancel_waits(core: Core, workflow: Job, but: Iterable[str] = ()) -> None:
    ids = filter(core.entities.is_live, sorted(set(_made(workflow, Wait.kind)).difference(but)))
    for wait in outermost_first(core.entities.scan(Wait, list(ids))):
        core.service(Waits).cancel(wait, swept=True)


def reopen_waits(core: Core, workflow: Job) -> Sliced[None]:
    """At a retry. The replay gets the same handles, which must not find their waits cancelled."""
    made = core.entities.scan(Wait, _made(workflow, Wait.kind))
    ids = _handed_out(core, workflow, (each.id for each in made if each.swept))
    for wait in reversed(outermost_first(core.entities.scan(Wait, ids))):
        yield from core.service(Waits).reopen(wait)


def awaited_again(core: Core, workflow: Job) -> Iterator[str]:
    """What its waits would look at, if a retry reopened them."""
    ids = _made(workflow, Wait.kind)
    while swept := [each for each in core.entities.scan(Wait, ids) if each.swept]:
        named = dict.fromkeys(id for wait in swept for id in wait.awaits())
        yield from named
        ids = [id for id in named if kind_of(id) == Wait.kind]


def _handed_out(core: Core, workflow: Job, among: Iterable[str]) -> list[str]:
    """The waits that its code has handles of. A retry makes only those of `flow.wait` anew."""
    left = set(among)
    for _, event, _ in entries_of(core, workflow.id) if left else ():
        if isinstance(event, StepRecorded) and event.step.status == "begun":
            left.discard(event.step.result or "")
            if not left:
                break
    return sorted(left)


def retry(core: Core, workflow: Job, ids: tuple[str, ...]) -> None:
    """Those of `ids` that are its own and did not succeed. A function waits for the replay."""
    for job in list(core.entities.scan(Job, sorted(set(ids)))):
        if job.terms.workflow != workflow.id or job.ending is None or job.status == "succeeded":
            continue
        if job.is_hosted:
            core.service(Jobs).admit([core.emit(JobRetried(job.id, job.terms))])
            continue
        try:
            retry_jobs.function(core, ids=[job.id])
        except CallboardError:
            continue  # It stays as it ended, and the workflow fails on it again.


def _live(core: Core, workflow: Job) -> Iterator[Job]:
    live, ids = core.service(Jobs).live, _made(workflow, Job.kind)
    for group in core.entities.scan(Group, _made(workflow, Group.kind)):
        ids += group.members
    jobs = filter(None, map(live.get, dict.fromkeys(ids)))
    return (job for job in jobs if job.terms.workflow == workflow.id)


def _made(workflow: Job, kind: str) -> list[str]:
    return [id for id in custody_of(workflow).children if id.startswith(f"{kind}-")]
