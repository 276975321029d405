"""Operations on jobs of either kind."""

from typing import Annotated

from attrs import evolve, frozen
from pydantic import Field

from callboard.jobs.commands import environment
from callboard.jobs.commands.options import Inherited
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.events import Command, JobRetried, Remote
from callboard.jobs.groups.find import job_ids
from callboard.jobs.groups.ops import Ids
from callboard.jobs.info import JobInfo, describe_job
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.statuses import JobStatus
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.ids import number_of
from callboard.kernel.operations import Name, operation
from callboard.kernel.slices import Sliced
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.waits.plan import Condition
from callboard.waits.service import Waits
from callboard.waits.state import Wait

PAGE = 5000
CANCELLED_ON_REQUEST = "cancelled on request"
_PAGE_BYTES = 8 << 20


@operation("job.get")
async def get_jobs(
    core: Core, *, jobs: Annotated[list[Name], Field(max_length=PAGE)], settled: bool = False
) -> list[JobInfo]:
    """Jobs as they stand, or with `settled`, once they all have."""
    if settled:
        await core.service(Jobs).until_settled(jobs)
    return [describe_job(core, job) for job in core.entities.all(Job, jobs)]


def lineages_within(core: Core, session: str | None) -> list[str] | None:
    """The `owners` by which to select a session's work. None selects everyone's."""
    if not session:
        return None
    return [each.name for each in core.service(Sessions).all() if is_within(each.name, session)]


@operation("job.list")
async def list_jobs(
    core: Core,
    *,
    session: SessionName | None = None,
    status: list[JobStatus] | None = None,
    before: Annotated[str, Field(pattern=r"^job-[0-9]{1,18}$")] | None = None,
    limit: Annotated[int, Field(ge=1, le=PAGE)] = PAGE,
) -> list[JobInfo]:
    """A page of jobs, newest first. For the next, pass the last one's id as `before`.

    Args:
        session: This lineage and its descendants.
    """
    await core.committed()
    owners, found = lineages_within(core, session), list[JobInfo]()
    below = number_of(before) if before else None
    for ids in core.journal.pages(Job.kind, limit, owners=owners, statuses=status, before=below):
        for job in core.entities.scan(Job, ids):
            if status is None or job.status in status:
                found.append(describe_job(core, job))
                if len(found) == limit:
                    return found
    return found


@frozen
class Results:
    values: list[str | None]
    """As stored, for as many of the jobs asked for as fit. None for a command, or a failure."""
    failures: list[JobInfo]


@operation("job.results", has_text=False)
async def get_results(
    core: Core, *, jobs: Annotated[list[Name], Field(max_length=PAGE)]
) -> Results:
    """Wait until jobs have settled, and give their results in order."""
    await core.service(Jobs).until_settled(jobs)
    results, size = Results([], []), 0
    for job in core.entities.all(Job, jobs):
        assert job.ending
        results.values.append(job.ending.result)
        if job.status != "succeeded":
            results.failures.append(describe_job(core, job))
        if (size := size + job.stored_bytes) > _PAGE_BYTES:
            break
    return results


@operation("job.cancel", cleans_up=True)
async def cancel_jobs(core: Core, *, ids: Ids, reason: Name = CANCELLED_ON_REQUEST) -> list[str]:
    """Cancel jobs and groups, and wait until they have ended. Replies with those that were live."""
    agents = list[str]()

    def cancel() -> Sliced[list[str]]:
        live = yield from cancel_live(core, ids, reason)
        agents.extend(job.spec.agent for job in live if job.spec.agent)
        return [job.id for job in live]

    cancelled = await core.decide_in_slices(cancel)
    await (jobs := core.service(Jobs)).until_cancelled(cancelled)
    if agents:  # A subagent's job ends at once, and its loop hears of that a moment later.
        await jobs.until_agents_stop(agents)
    return cancelled


def cancel_live(core: Core, ids: list[str], reason: str) -> Sliced[list[Job]]:
    jobs, live = core.service(Jobs), []
    for job in core.entities.all(Job, job_ids(core, ids)):
        if not job.ending:
            live.append(job)
        yield
    for job in live:
        jobs.cancel(job, reason)
        yield
    return live


@operation("job.retry")
def retry_jobs(
    core: Core,
    *,
    ids: Ids,
    run: Name | None = None,
    has_function: bool = False,
    inherited: Annotated[Inherited | None, Field(repr=False)] = None,
) -> list[str]:
    """Give a new attempt to settled jobs, and to each group's settled members that did not succeed.

    With no `run`, commands are detached. Replies with the jobs retried.

    Args:
        inherited: The caller's environment, for providers' keys. By default, the owner's.
    """
    waits, named = core.service(Waits), set(ids)
    dependencies = core.service(Jobs).dependencies
    found = sorted(core.entities.all(Job, job_ids(core, ids)), key=lambda job: number_of(job.id))
    jobs = [job for job in found if job.id in named or (job.ending and job.status != "succeeded")]
    conditions: dict[str | None, Condition] = {}
    for job in jobs:
        core.service(Sessions).check(job.spec.lineage, run)
        if job.ending is None:
            raise CallboardError(
                f"{job.id} is still {job.status}. Only a settled job can be retried."
            )
        if job.spec.agent:
            raise CallboardError(f"{job.id} is a subagent. Send it a message, or start another.")
        if job.is_hosted and not (run and has_function):
            raise CallboardError(
                f"{job.id} is the function {job.spec.function}, which only the process that has it "
                "can retry. Call retry() on its handle there, or run that program again."
            )
        # Dependencies that once let it through have done their work, and may have been pruned.
        guard = core.entities.find(Wait, job.terms.after) if job.terms.after else None
        if guard and not guard.ok and guard.id not in conditions:
            conditions[guard.id] = _ask_again(waits, guard)
            dependencies.check(job.spec.lineage, conditions[guard.id])
    renewed = _keep_keys_again(core, jobs, inherited)
    # In the order of their ids, so that a dependency is queued again before its wait is made.
    guards: dict[str | None, str] = {}
    for job in jobs:
        if (after := job.terms.after) in conditions and after not in guards:
            guards[after] = dependencies.check(job.spec.lineage, conditions[after]).emit()
        detached = job.terms.detached or run is None
        terms = evolve(job.terms, after=guards.get(after), detached=detached)
        retried = JobRetried(job.id, terms, run or job.run, *_with_files(job, renewed))
        core.service(Jobs).admit([core.emit(retried)])
    return [job.id for job in jobs]


def _keep_keys_again(core: Core, jobs: list[Job], inherited: bytes | None) -> dict[str, str]:
    """Returns the new name of each private file that has one."""
    files, offered = core.service(PrivateFiles), inherited or environment.capture()
    users = {name: job for job in jobs for name in job.files}
    whole = {name: files.refill(job, name, offered) for name, job in users.items()}
    return {name: new for name, data in whole.items() if data and (new := files.keep(data)) != name}


def _with_files(job: Job, renewed: dict[str, str]) -> tuple[Command | None, Remote | None]:
    if renewed.keys().isdisjoint(job.files):
        return None, None
    names = [renewed.get(name, name) for name in job.files]
    command, remote = job.spec.command, job.spec.remote
    return (
        evolve(command, env=names[-1]) if command else None,
        evolve(remote, settings=names[0], parcel=names[1]) if remote else None,
    )


def _ask_again(waits: Waits, wait: Wait) -> Condition:
    nested = {child.id: _ask_again(waits, child) for child in waits.children(wait)}
    rule = wait.spec.rule
    return Condition(
        targets=[nested.get(leaf, leaf) for leaf in wait.spec.leaves],
        count=rule.need if rule.mode == "any" else None,
        successes=rule.successes,
        fail_fast=rule.fail_fast,
    )
