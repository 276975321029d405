"""The view of a job, and lists of jobs."""

from typing import Annotated

from attrs import evolve, frozen
from pydantic import Field

from callboard.agents.view.nodes import agent_of
from callboard.jobs.groups.find import get_group
from callboard.jobs.info import JobInfo, describe_job
from callboard.jobs.state import Job
from callboard.jobs.statuses import JobStatus
from callboard.jobs.view.nodes import job_node
from callboard.jobs.view.pools import JobSlots, slots_of
from callboard.kernel.core import Core
from callboard.kernel.ids import number_of
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.previews import preview
from callboard.kernel.text import shorten
from callboard.page.nodes import Node, nodes
from callboard.sessions.ops import SessionName

_TEXT_CHARS = 20_000


@frozen
class JobView:
    info: JobInfo
    node: Node
    result: str | None
    cannot_retry: str | None
    """Why a settled job cannot be retried from here."""
    agent: str | None
    """The session of the subagent that it stands for."""
    traceback: str | None
    """That of the attempt that was asked for."""
    slots: JobSlots


@operation("page.job")
def view_job(core: Core, *, id: Name, attempt: Seq | None = None) -> JobView:
    """A job, with its result as text, and the traceback of an `attempt` or else of its ending."""
    job = core.entities.get(Job, id)
    stored, info = job.ending and job.ending.result, describe_job(core, job)
    info = evolve(
        info, label=shorten(info.label), command=info.command and shorten(info.command, _TEXT_CHARS)
    )
    refusal = "Only the process that has this function can retry it." if job.is_hosted else None
    if job.spec.agent:
        refusal = "A subagent is not retried. Send it a message, or start another."
    result = shorten(preview(stored), _TEXT_CHARS) if stored else None
    ending = next((each.ending for each in job.earlier if each.number == attempt), job.ending)
    traceback = ending.error.traceback if ending and ending.error else None
    node, agent = job_node(job, core), agent_of(core, job)
    return JobView(info, node, result, refusal, agent, traceback, slots_of(core, job))


@frozen
class Rows:
    total: int
    rows: list[Node]


@operation("page.rows")
async def list_rows(
    core: Core,
    *,
    group: Name | None = None,
    session: SessionName | None = None,
    status: JobStatus | None = None,
    changed_after: Seq = 0,
    offset: Seq = 0,
    limit: Annotated[int, Field(ge=1, le=200)] = 100,
) -> Rows:
    """A window on a list of jobs: a group's in order, and otherwise the newest first."""
    await core.committed()
    members = list(get_group(core, group).members) if group else None
    if members is not None and status is None:
        total, ids = len(members), members[offset:][:limit]
    else:
        numbers = list(map(number_of, members or ()))
        after, before = min(numbers, default=1) - 1, max(numbers, default=0) + 1
        is_range = bool(numbers) and len(numbers) == before - after - 1  # Far quicker to read.
        total, ids = core.journal.window(
            Job.kind,
            offset,
            limit,
            among=None if is_range else members,
            after=after,
            before=before if numbers else None,
            owners=[session] if session else None,
            exactly=[status] if status else None,
            changed_after=changed_after,
        )
    return Rows(total, nodes(core, ids))
