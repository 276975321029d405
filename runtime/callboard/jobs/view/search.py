"""Search in jobs, their output, and the labels of groups."""

from collections.abc import Iterator

from callboard.jobs.events import JobEnded
from callboard.jobs.groups.state import Group
from callboard.jobs.state import Job
from callboard.jobs.view.matches import OutputSearch, attempt_address
from callboard.jobs.view.nodes import job_node
from callboard.kernel.core import Core
from callboard.page.search import Excerpt, Hit, Names, Needle, first_match, named, searched

_MOST_GROUPS = 1000


@searched(Job, lambda job: job.queued_at)
async def _search_job(core: Core, job: Job, needle: Needle) -> list[Hit]:
    for where, text, address in _texts(job):
        if found := first_match(needle, text):
            return [Hit(job_node(job, core), where, found, address)]
    for attempt in range(job.attempt, 0, -1):
        if line := await OutputSearch(core, job, attempt, needle).first():
            found = Excerpt(line.before, line.match, line.after)
            return [Hit(job_node(job, core), "output", found, line.address)]
    return []


def _texts(job: Job) -> Iterator[tuple[str, str | None, str | None]]:
    """Each with what it is, and its address if the job's own does not show it."""
    spec = job.spec
    yield "label", spec.label, None
    yield "command", spec.command.text if spec.command else spec.function, None
    yield "workflow", spec.workflow, None
    yield "key", spec.workflow and spec.key, None
    endings: list[tuple[JobEnded, str | None]] = [(job.ending, None)] if job.ending else []
    endings += [(each.ending, attempt_address(job.id, each.number)) for each in job.earlier[::-1]]
    for ending, address in endings:
        yield "error", ending.reason, address
        yield "error", ending.error.traceback if ending.error else None, address


@named.register
def _labels(core: Core, owners: list[str] | None) -> Names:
    listed = core.journal.select(Group.kind, owners=owners, exactly=["listed"], limit=_MOST_GROUPS)
    return ((group.id, group.label) for group in core.entities.scan(Group, listed))
