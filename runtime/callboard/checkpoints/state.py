"""A thread is a log, which its readers fold."""

from typing import Self

from attrs import define

from callboard.checkpoints.events import ThreadMade, ThreadSaved, ThreadVisited
from callboard.kernel.codec import Decoder
from callboard.kernel.events import Entity, Event, Listing


@define
class Thread(Entity):
    kind = "thread"
    events = (ThreadMade, ThreadSaved, ThreadVisited)
    is_log = True

    lineage: str
    name: str

    @classmethod
    def create(cls, event: ThreadMade, seq: int, at: float) -> Self:
        return cls(event.id, event.lineage, event.name)

    def apply(self, event: Event, seq: int, at: float) -> None:
        pass

    def listing(self) -> Listing:
        return Listing(False, "kept", self.lineage, self.name)


decode = Decoder()
decode.add([Thread])
