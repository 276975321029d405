"""The view of a group, with a timeline of its members."""

import statistics

from attrs import frozen

from callboard.jobs.groups import ops as groups
from callboard.jobs.groups.find import get_group
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.view.nodes import group_node, job_node
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.page.nodes import Node

_BARS, _MOST_STRAGGLERS, _MOST_MEASURED = 120, 20, 3000


@frozen
class Bar:
    """Times are seconds from the start of the timeline."""

    node: Node
    queued: float
    started: float | None
    ended: float
    straggler: bool


@frozen
class GroupView:
    info: groups.GroupInfo
    node: Node | None
    span_s: float
    bars: list[Bar]
    """Every member of a small group. Of a large one, an even sample, with the stragglers seen."""
    median_s: float | None
    can_retry: bool
    """Only commands and workflows can be retried from here."""


@operation("page.group")
def view_group(core: Core, *, id: Name) -> GroupView:
    """A group, with its timeline."""
    group, now, live = get_group(core, id), core.clock(), core.service(Jobs).live
    members = list(group.members)
    running = [each for each in members if each in live and live[each].status == "running"]
    measured = {*_evenly(members, _MOST_MEASURED), *running[:_BARS]}
    jobs = list(core.entities.scan(Job, [each for each in members if each in measured]))
    took = {job.id: (job.ended_at or now) - job.started_at for job in jobs if job.started_at}
    done = [took[job.id] for job in jobs if job.ending and job.id in took]
    median_s = statistics.median(done) if len(done) >= 3 else None
    stragglers = set() if median_s is None else _stragglers(took, median_s)
    drawn = {*_evenly([job.id for job in jobs], _BARS), *stragglers}
    start = min((job.queued_at for job in jobs), default=now)
    bars = [
        Bar(
            job_node(job, core),
            job.queued_at - start,
            None if job.started_at is None else job.started_at - start,
            (job.ended_at or now) - start,
            job.id in stragglers,
        )
        for job in jobs
        if job.id in drawn
    ]
    span_s = max((job.ended_at or now for job in jobs), default=now) - start
    can_retry = all(job.outlives_its_run or job.custody for job in jobs)
    info, node = groups.describe(core, group), group_node(group, core)
    return GroupView(info, node, span_s, bars, median_s, can_retry)


def _stragglers(took: dict[str, float], median_s: float) -> set[str]:
    slow = [id for id in took if took[id] > max(3 * median_s, median_s + 1)]
    return set(sorted(slow, key=took.__getitem__)[-_MOST_STRAGGLERS:])


def _evenly(ids: list[str], count: int) -> list[str]:
    return ids[:: -(-len(ids) // count) or 1]
