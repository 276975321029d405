"""Workflows that need a person. One that has stopped is among the failed jobs."""

from collections import defaultdict
from collections.abc import Iterator

from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.page.attention import Stall, stalled
from callboard.workflows.service import Workflows
from callboard.workflows.state import custody_of


@stalled
def _unregistered(core: Core) -> Iterator[Stall]:
    """One item for each name, however many wait: the oldest that could run now, or else sleeps."""
    unheld = [j for j in core.service(Jobs).live.values() if j.custody and not j.custody.run]
    if not unheld:
        return
    hosts = core.service(Workflows).hosts.by_run.values()
    registered = {None, *(name for host in hosts for name in host.room)}
    by_name = defaultdict[str | None, list[Job]](list)
    for job in unheld:
        if job.spec.workflow not in registered:
            by_name[job.spec.workflow].append(job)
    for name, jobs in by_name.items():
        due = next((job for job in jobs if not custody_of(job).awaited), None)
        others = f", for this and {len(jobs) - 1:,} more" if len(jobs) > 1 else ""
        reason = f"no process has registered the workflow {name!r}{others}"
        job = due or jobs[0]
        yield f"unregistered {job.id} {job.seq}", "error" if due else "warning", reason, job.id
