"""Jobs and groups, each as one line."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, islice

from callboard.jobs.events import JobRetried
from callboard.jobs.groups.state import Group
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.statuses import tally
from callboard.jobs.view.census import Census
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.text import figure, shorten
from callboard.page.explorer import owned
from callboard.page.graph import Drawn, Layer, drawings
from callboard.page.news import Telling, tell
from callboard.page.nodes import Node, first, node_of, skim, skimmed
from callboard.waits.state import Wait
from callboard.waits.view import due_of

_REMEMBERED = 1000


class Tallies(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._groups: dict[str, tuple[int | None, int, Counter[str]]] = {}
        self._sessions: tuple[int, dict[str, Counter[str]]] = (-1, {})
        core.subscribe(JobRetried, lambda _: self._groups.clear())

    def of(self, group: Group) -> Counter[str]:
        """A settled group's counts hold until it is edited or a job is retried; others, one seq."""
        seq, revision, counts = self._groups.get(group.id, (-1, -1, Counter[str]()))
        if seq not in (None, self.core.seq) or revision != group.revision:
            if len(self._groups) >= _REMEMBERED:
                self._groups.clear()
            counts = self.core.entities.count(Job, group.members)
            live = counts["queued"] or counts["running"]
            self._groups[group.id] = (self.core.seq if live else None, group.revision, counts)
        return counts

    def live_by_session(self) -> dict[str, Counter[str]]:
        if self._sessions[0] != self.core.seq:
            live = self.core.service(Jobs).live.values()
            found = defaultdict[str, Counter[str]](Counter)
            for (name, status), count in Counter((j.spec.lineage, j.status) for j in live).items():
                found[name][status] = count
            self._sessions = (self.core.seq, found)
        return self._sessions[1]


@node_of.register
def job_node(job: Job, core: Core) -> Node:
    detail = job.ending.reason if job.ending else job.cancelling and "cancelling"
    if job.status == "queued":
        what, place = core.service(Jobs).waiting_for(job)
        detail = f"waiting for {what or 'its turn'}" + (
            f", number {place:,} in line" if place else ""
        )
    elif job.custody and not job.ending and not detail:
        what = core.service(Jobs).workflows.held_up_by(job)
        detail = what and f"waiting for {what}"
    elif not job.ending and not detail and (progress := job.progress):
        share = " of ".join(figure(n) for n in (progress.done, progress.total) if n is not None)
        detail = f"{share} {progress.message or ''}".strip()
    if remote := job.spec.remote:
        worker = f"{job.worker} of " if job.worker else ""
        named = job.status == "queued" and job.sent  # What it waits for names the queue.
        where = None if named else f"on {worker}queue {remote.queue}"
        detail = "; ".join(filter(None, [detail, where]))
    elapsed_s = job.elapsed_s(core.clock())
    at = job.ended_at or job.started_at or job.queued_at
    label, due = shorten(job.label), _due(job, core) if job.status == "queued" else None
    return Node(job.id, label, job.status, shorten(detail or ""), at, elapsed_s, due)


def _due(job: Job, core: Core) -> float | None:
    """When a queued job's back-off ends, its pool's rate admits it, or its timer rings."""
    if job.retry_at is not None and job.retry_at > core.clock():
        return job.retry_at
    if (delay_s := core.service(Jobs).rate_delay_s(job)) is not None:
        return core.clock() + delay_s
    if (after := job.terms.after) and core.entities.is_live(after):
        return due_of(core.entities.get(Wait, after))
    return None


@node_of.register
def group_node(group: Group, core: Core) -> Node | None:
    if group.deleted:
        return None
    counts = core.service(Tallies).of(group)
    order = ("running", "queued", "failed", "timed_out", "lost", "succeeded", "cancelled")
    status = next((each for each in order if counts[each]), "empty")
    if status == "succeeded" and counts["cancelled"]:
        status = "settled"  # A race that was won and a fan-out that was cut short look alike.
    return Node(group.id, shorten(group.label), status, tally(counts), group.created_at)


@skimmed(Group)
def _skim_group(core: Core, id: str) -> Group | None:
    return core.entities.find(Group, id)


@owned.register
def _owned(core: Core, name: str, hidden: Collection[str]) -> Iterator[str]:
    live = [job for job in core.service(Jobs).live.values() if job.spec.lineage == name]
    if "groups" not in hidden:
        busy = filter(None, (job.terms.group for job in live))
        yield from first(10, busy, core.journal.select(Group.kind, owners=[name], limit=10))
    if "jobs" not in hidden:
        newest = core.entities.scan(Job, core.journal.select(Job.kind, owners=[name], limit=200))
        alone = (job for job in chain(live, newest) if job.terms.group is None)
        shown = (job for job in alone if not (job.spec.agent and "subagents" in hidden))
        yield from first(15, (job.id for job in shown))


@drawings.register
def _drawn(core: Core) -> Iterator[Drawn]:
    """The jobs are in the order of their groups."""
    live = core.service(Jobs).live.values()
    running = islice((job.id for job in live if job.status == "running"), 10)
    ids = first(10, running, core.journal.select(Job.kind, limit=10))
    jobs = list(core.entities.scan(Job, ids))
    busy = (job.terms.group for job in (*jobs, *islice(live, 5000)))
    groups = [g for g in skim(core, Group, first(5, filter(None, busy))) if not g.deleted]
    order = {group.id: place for place, group in enumerate(groups)}
    jobs.sort(key=lambda job: (order.get(job.terms.group or "", len(order)), job.turn))
    yield from (Drawn(g.id, Layer.HOLDERS, g.lineage, before=g.members) for g in groups)
    yield from (Drawn(job.id, Layer.WORK, job.session) for job in jobs)


tell(
    Job,
    Telling(
        changed=lambda core, seq: core.service(Census).changed(seq),
        address=lambda status, seq: f"jobs:{status}:{seq}",
    ),
)
tell(
    Group,
    Telling(
        verb=lambda status: "made or changed" if status == "listed" else status, in_activity=False
    ),
)
