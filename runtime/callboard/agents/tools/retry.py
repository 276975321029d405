"""Retrying commands, for a model."""

from typing import Annotated

from pydantic import Field

from callboard.agents.approvals.text import visible
from callboard.agents.conversations.ops import check_owned
from callboard.agents.conversations.waiting import retry_tracked
from callboard.agents.policy import Effect
from callboard.agents.tools.holding import WaitSeconds, with_results
from callboard.agents.tools.tool import Arguments, Reply, ToolContext, built_in
from callboard.jobs.ops import get_jobs
from callboard.jobs.tools import Ids, as_typed
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.ids import kind_of
from callboard.kernel.text import some_of


class JobRetry(Arguments):
    ids: Annotated[Ids, Field(min_length=1)]
    wait_s: WaitSeconds = Field(default=None, description="As for job_start.")


async def _retrying(ctx: ToolContext, args: JobRetry) -> Effect:
    """It is judged as a start of the same commands would be."""
    await _check(ctx, args)
    jobs, lines = await ctx.client.call(get_jobs(jobs=args.ids)), []
    for job in jobs:
        if job.command is None:
            raise InvalidInputError(f"{job.id} is not a command, so you cannot retry it.")
        place = f"on a worker of queue {job.queue}" if job.queue else f"in {job.cwd}"
        lines += [visible(f"Run {job.id} again, {place}:"), *as_typed([job.command])]
    if len({job.queue for job in jobs}) > 1:
        raise InvalidInputError("These jobs ran in different places. Retry each queue's apart.")
    here = all(not job.queue and job.cwd in (str(ctx.cwd), str(ctx.cwd.resolve())) for job in jobs)
    subjects = tuple(job.command or "" for job in jobs) if here else ()
    return Effect("command", "\n".join(lines), subjects, jobs[0].queue)


async def _check(ctx: ToolContext, args: JobRetry) -> None:
    await ctx.client.call(check_owned(session=ctx.session, ids=args.ids))
    if others := [id for id in args.ids if kind_of(id) != "job"]:
        raise InvalidInputError(f"{others[0]} is not a job. job_list shows your jobs.")
    for job in await ctx.client.call(get_jobs(jobs=args.ids)):
        if job.workflow:  # Its host may not have allowed that name.
            raise InvalidInputError(f"{job.id} is a workflow, so you cannot retry it.")


@built_in("jobs", "destroys", effect=_retrying)
async def job_retry(ctx: ToolContext, args: JobRetry) -> Reply:
    """Run commands that have ended again, as the same jobs."""
    await _check(ctx, args)
    inherited = ctx.environment()
    jobs = await ctx.client.call(
        retry_tracked(session=ctx.session, jobs=args.ids, inherited=inherited)
    )
    started = Reply(f"Started {some_of(jobs, 200)} again.", {"jobs": jobs})
    return await with_results(ctx, started, args.wait_s)
