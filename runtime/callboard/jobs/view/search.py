"""Search in jobs, their output, and the labels of groups."""

from itertools import islice
from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.jobs.groups.state import Group
from callboard.jobs.output import pages
from callboard.jobs.output.service import Outputs, final_size
from callboard.jobs.state import Job
from callboard.jobs.view.nodes import job_node
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.scopes import off_loop
from callboard.page.search import (
    Excerpt,
    Hit,
    Names,
    Needle,
    first_match,
    matches,
    named,
    needle_for,
    searched,
)

_READ_BYTES = 1 << 20


async def _find_in(core: Core, job: Job, needle: Needle) -> tuple[str, Excerpt] | None:
    spec, endings = job.spec, [job.ending, *(each.ending for each in reversed(job.earlier))]
    texts = [
        ("label", spec.label),
        ("command", spec.command.text if spec.command else spec.function),
        ("workflow", spec.workflow),
        ("key", spec.workflow and spec.key),
    ]
    for ending in filter(None, endings):
        texts += [
            ("error", ending.reason),
            ("error", ending.error.traceback if ending.error else None),
        ]
    for where, text in texts:
        if found := first_match(needle, text):
            return where, found
    for attempt in range(job.attempt, 0, -1):
        cursor: int | None = None if final_size(job, attempt) == 0 else 0
        while cursor is not None:
            lines, cursor = await _search_output(core, job, attempt, needle, cursor, 1)
            if lines:
                return "output", lines[0]
    return None


@frozen
class Lines:
    lines: list[Excerpt]
    cursor: int | None
    """Pass it back to go on. None at the end of the output."""


@operation("page.search_output")
async def search_output(
    core: Core,
    *,
    job: Name,
    attempt: Annotated[int, Field(ge=1, le=1 << 30)],
    text: Name,
    cursor: Seq = 0,
    limit: Annotated[int, Field(ge=1, le=1000)] = 200,
) -> Lines:
    """The lines of one attempt's output that have some text, in any case; a megabyte at a time.

    Args:
        limit: Further lines of the same megabyte are left out.
    """
    found_job, needle = core.entities.get(Job, job), needle_for(text)
    found = await _search_output(core, found_job, attempt, needle, cursor, limit)
    return Lines(*found)


async def _search_output(
    core: Core, job: Job, attempt: int, needle: Needle, cursor: int, limit: int
) -> tuple[list[Excerpt], int | None]:
    base, final = core.service(Outputs).base(f"{job.id}.{attempt}"), final_size(job, attempt)

    def look() -> tuple[list[Excerpt], int | None]:
        page = pages.read(pages.View(), cursor, _READ_BYTES, base=base, final=final, lines=False)
        return list(islice(matches(needle, page.text), limit)), page.cursor if page.more else None

    return look() if final is not None and final < 1 << 15 else await off_loop(look)


@searched(Job, lambda job: job.queued_at)
async def _search_job(core: Core, job: Job, needle: Needle) -> list[Hit]:
    found = await _find_in(core, job, needle)
    return [Hit(job_node(job, core), *found)] if found else []


@named.register
def _labels(core: Core, owners: list[str] | None) -> Names:
    listed = core.journal.select(Group.kind, owners=owners, exactly=["listed"], limit=1000)
    return ((group.id, group.label) for group in core.entities.scan(Group, listed))
