from typing import Self

from attrs import define

from callboard.kernel.events import Entity, Listing
from callboard.queues.events import QueueTroubled, QueueUsed


@define
class Queue(Entity):
    kind = "queue"
    events = (QueueUsed, QueueTroubled)
    prunable = False

    name: str
    since: float
    problem: str | None = None

    @classmethod
    def create(cls, event: QueueUsed, seq: int, at: float) -> Self:
        return cls(event.id, event.name, at)

    def apply(self, event: QueueTroubled, seq: int, at: float) -> None:
        self.problem, self.since = event.problem, at

    def listing(self) -> Listing:
        return Listing(
            self.problem is not None, "troubled" if self.problem else "used", None, self.name
        )
