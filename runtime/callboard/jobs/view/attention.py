"""Jobs that have failed, or fallen silent."""

from collections.abc import Iterator
from itertools import islice

from callboard.agents.view.nodes import agent_of
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.view.census import BAD, Census
from callboard.jobs.view.nodes import job_node
from callboard.kernel.core import Core
from callboard.page.attention import MOST_WATCHED, SHOWN, Concern, Dismissals, concerns

SILENT_S = 300.0


@concerns.register
def _failures(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
    ids = core.service(Census).bad(dismissed.upto)
    maybe_dismissed = {key.partition(".")[0] for key in dismissed.keys}.intersection(ids)
    gone = {
        job.id
        for job in core.entities.scan(Job, list(maybe_dismissed))
        if job.attempt_name in dismissed.keys
    }
    newest = list(islice((id for id in ids if id not in gone), SHOWN))
    return len(ids) - len(gone), (
        Concern(job.attempt_name, "error", (node := job_node(job, core)).detail or job.status, node)
        for job in core.entities.scan(Job, newest)
        if job.status in BAD
    )


@concerns.register
def _silences(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
    now, outputs, found = core.clock(), core.service(Outputs), []
    jobs = (job for job in core.service(Jobs).live.values() if not job.custody)  # No output.
    old = (j for j in jobs if now - (j.progressed_at or j.started_at or now) >= SILENT_S)
    for job in islice(old, MOST_WATCHED):
        extent, since_s = (
            outputs.measure(job.attempt_name),
            now - (job.progressed_at or job.started_at or now),
        )
        silent_s = since_s if extent.idle_s is None else min(since_s, extent.idle_s)
        key = f"silent {job.attempt_name} {extent.size} {job.seq}"
        if silent_s >= SILENT_S and key not in dismissed.keys and not agent_of(core, job):
            reason = f"no output or progress for {silent_s // 60:,.0f} minutes"
            found.append(Concern(key, "warning", reason, job_node(job, core)))
    return len(found), iter(found)
