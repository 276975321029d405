"""Queues whose jobs cannot move."""

from collections import Counter
from collections.abc import Iterator

from attrs import frozen

from callboard.jobs.service import Jobs
from callboard.jobs.statuses import tally
from callboard.kernel.core import Core
from callboard.kernel.operations import operation
from callboard.kernel.text import shorten
from callboard.page.attention import SHOWN, Concern, Dismissals, concerns
from callboard.page.nodes import Node
from callboard.queues.state import Queue


@frozen
class QueueTroubles:
    seq: int
    problems: dict[str, str]
    """By the queue's name."""


@operation("page.troubles")
def view_troubles(core: Core) -> QueueTroubles:
    """Why the jobs of each troubled queue are not moving."""
    problems = {each.name: each.problem for each in core.entities.live(Queue) if each.problem}
    return QueueTroubles(core.seq, problems)


@concerns.register
def _queues(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
    found, live = [], core.service(Jobs).live.values()
    for queue in core.entities.live(Queue):
        its = (job for job in live if job.spec.remote and job.spec.remote.queue == queue.name)
        held = Counter[str](job.status for job in its)
        if held and (key := f"troubled {queue.id} {queue.since}") not in dismissed.keys:
            reason = shorten(f"{tally(held)}, and held up: {queue.problem}")
            address = "jobs:queued" if held["queued"] else "jobs:running"
            node = Node(address, f"Queue {queue.name}", "blocked", reason, queue.since)
            found.append(Concern(key, "error", reason, node))
    return len(found), iter(found[:SHOWN])
