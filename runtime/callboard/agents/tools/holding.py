"""Holding a tool call until its jobs end. `conversations/waiting.py` has the rules."""

import math
from typing import Annotated

import trio
from attrs import evolve
from pydantic import Field

from callboard.agents.conversations.waiting import find_held_call, get_standing, hold_call
from callboard.agents.tools.tool import Reply, ToolContext, as_data
from callboard.jobs.ops import get_jobs
from callboard.kernel.operations import Seconds
from callboard.kernel.text import some_of
from callboard.waits.ops import await_wait

WaitSeconds = Annotated[
    Seconds | None,
    Field(
        description="Wait up to this long, and get their output. Waiting is free, so be generous. "
        "What has not ended by then goes on. Leave it out only to do something else meanwhile."
    ),
]


async def with_results(ctx: ToolContext, started: Reply, wait_s: float | None) -> Reply:
    """`started`, having waited for the jobs that it names."""
    if not wait_s:
        return started
    holding = hold_call(
        session=ctx.session,
        jobs=started.data["jobs"],
        seconds=wait_s,
        call=ctx.call_id,
        unique=ctx.is_id_unique,
    )
    return await _hold(ctx, started, await ctx.client.call(holding))


async def held_again(ctx: ToolContext) -> Reply | None:
    """The reply to a call that a crash cut off while it waited. None for any other."""
    finding = find_held_call(session=ctx.session, call=ctx.call_id, unique=ctx.is_id_unique)
    if held := await ctx.client.call(finding):
        started = Reply(f"This call is for {some_of(held.jobs, 200)}.", {"jobs": held.jobs})
        reply = await _hold(ctx, started, held.wait)
        return evolve(reply, text=ctx.redact(reply.text))
    return None


async def _hold(ctx: ToolContext, started: Reply, wait: str) -> Reply:
    data = started.data | {"wait": wait}
    if ctx.hold_s == 0:  # The host holds the call, and words the rest.
        return Reply(started.text, data, parks=True)
    with trio.move_on_after(ctx.hold_s or math.inf):
        await ctx.client.call(await_wait(wait=wait, resume=False))
    standing = await ctx.client.call(get_standing(session=ctx.session, wait=wait, take=True))
    if standing.pending:
        text = f"{started.text} You will be woken with the results, by {wait}."
        return Reply(text, data, parks=True)
    jobs = await ctx.client.call(get_jobs(jobs=started.data["jobs"]))
    data["results"] = as_data(
        [{"id": job.id, "status": job.status, "exit_code": job.exit_code} for job in jobs]
    )
    return Reply(f"{started.text}\n{standing.text}", data, failed_job=standing.failed_job)
