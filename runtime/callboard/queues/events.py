from attrs import frozen

from callboard.kernel.events import Event


@frozen
class QueueUsed(Event):
    tag = "queue.used"
    name: str


@frozen
class QueueTroubled(Event):
    """Why its jobs are not moving; or None, once they can again."""

    tag = "queue.troubled"
    problem: str | None
