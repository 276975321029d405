"""What `callboard logs` prints for a workflow, which has steps in place of output."""

import sys
from collections import deque
from collections.abc import AsyncIterator

from callboard.cli.text import print_json
from callboard.client.client import Client
from callboard.client.feed.watching import Filter, read_events
from callboard.jobs.handles.job import Job
from callboard.jobs.output.patterns import Pattern
from callboard.kernel.errors import InvalidInputError
from callboard.workflows.cli.text import step_cells
from callboard.workflows.info import StepInfo
from callboard.workflows.ops import list_steps
from callboard.workflows.timeline import notes_on


async def print_log(
    client: Client, job: str, *, follow: bool, tail: int | None, grep: str | None, json: bool
) -> None:
    """A line for each entry. A call that waits has one as it begins, and one as it ends."""
    if tail is not None and tail < 1:
        raise InvalidInputError(f"--tail takes a number of lines from 1, not {tail}.")
    pattern, held = grep and Pattern(grep), deque[StepInfo](maxlen=tail)
    async for steps, more in _pages(client, job, follow=follow):
        held += (step for step in steps if not pattern or any(pattern.lines(_line(step))))
        if more and held.maxlen:
            continue
        for step in held:
            print_json(step) if json else print(_line(step))
        sys.stdout.flush()
        held = deque()


async def _pages(
    client: Client, job: str, *, follow: bool
) -> AsyncIterator[tuple[list[StepInfo], bool]]:
    after = 0
    while True:
        seen = (await client.call(read_events())).seq
        is_last = not follow or (await Job(client, job).info()).settled
        page = await client.call(list_steps(job=job, after=after))
        after = page.seq
        yield page.steps, page.more
        if not page.more:
            if is_last:
                return
            await client.call(read_events(after=seen, only=Filter(job=(job,))))


def _line(step: StepInfo) -> str:
    return "  ".join(step_cells(step, step.status if step.call else "event", notes_on(step)))
