from typing import Self

from attrs import define

from callboard.jobs.pools.events import PoolCreated, PoolResized
from callboard.kernel.events import Entity, Listing


@define
class Pool(Entity):
    kind = "pool"
    events = (PoolCreated, PoolResized)

    name: str
    size: int

    @classmethod
    def create(cls, event: PoolCreated, seq: int, at: float) -> Self:
        return cls(event.id, event.name, event.size)

    def apply(self, event: PoolResized, seq: int, at: float) -> None:
        self.size = event.size

    def listing(self) -> Listing:
        return Listing(True, "open", None, self.name)
