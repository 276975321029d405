"""Queues whose jobs cannot move: no worker serves them, or their server is away."""

from typing import ClassVar

from attrs import frozen

from callboard.jobs.remote.state import Queue
from callboard.kernel.core import Core
from callboard.kernel.operations import Request


@frozen
class QueueTroubles:
    seq: int
    problems: dict[str, str]
    """By the queue's name."""


class ViewQueueTroubles(Request[QueueTroubles]):
    """Why the jobs of each troubled queue are not moving."""

    op: ClassVar[str] = "page.troubles"


def view_troubles(core: Core, request: ViewQueueTroubles) -> QueueTroubles:
    problems = {each.key: each.problem for each in core.entities.live(Queue) if each.problem}
    return QueueTroubles(core.seq, problems)
