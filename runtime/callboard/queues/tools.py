"""`job_start` for a host that lets its model use queues. Others offer no `queue` at all."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any

from attrs import evolve
from pydantic import Field

from callboard.agents.approvals.text import visible
from callboard.agents.conversations.ops import send_tracked
from callboard.agents.policy import Effect
from callboard.agents.tools.tool import Reply, Tool, ToolContext
from callboard.jobs import tools as jobs
from callboard.queues.ops import temporal_settings
from callboard.queues.protocol import queue_name

_ABOUT = "Run them on this queue's workers, which have their own files, environment and shell."


def queue_names(given: Iterable[str]) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(given)
    return tuple(dict.fromkeys(map(queue_name, names)))


def allowing(queues: Iterable[str], tools: Iterable[Tool[Any]]) -> dict[str, Tool[Any]]:
    """`tools` by name, with a `job_start` that can name those queues."""
    names = queue_names(queues)
    return {t.name: _job_start(names) if names and t is jobs.job_start else t for t in tools}


@lru_cache(maxsize=64)
def _job_start(names: tuple[str, ...]) -> Tool[Any]:
    allowed = jobs.one_of(names, "the queues that you may use")

    class JobStart(jobs.JobStart):
        queue: Annotated[str, *allowed] | None = Field(default=None, description=_ABOUT)

    def effect(ctx: ToolContext, args: JobStart) -> Effect:
        if args.queue is None:
            return jobs.running(ctx, args)
        # It has no subjects, since a rule speaks of this machine's programs and files.
        place = (
            f"Run on a worker of queue {args.queue}, in {visible(args.cwd or 'its own folder')}:"
        )
        return Effect(
            "command", "\n".join([place, *jobs.as_typed(args.commands)]), queue=args.queue
        )

    async def run(ctx: ToolContext, args: JobStart) -> Reply:
        if args.queue is None:
            return await jobs.job_start.run(ctx, args)
        request = send_tracked(
            queue=args.queue,
            settings=temporal_settings(),
            commands=list(args.commands),
            **jobs.start_of(ctx, args, cwd=args.cwd or None),
        )
        return await jobs.announce(ctx, await ctx.client.call(request), args.wait_s)

    local: Tool[Any] = jobs.job_start
    return evolve(local, arguments=JobStart, run=run, effect=effect)
