from typing import Self

from attrs import define

from callboard.jobs.pools.events import PoolCreated, PoolRateSet, PoolResized, StartCounted
from callboard.kernel.events import Entity, Listing

MAX_SIZE = 1_000_000


@define
class Pool(Entity):
    kind = "pool"
    events = (PoolCreated, PoolResized, PoolRateSet)

    name: str
    size: int
    rate: int | None = None
    per_s: float = 60.0

    @classmethod
    def create(cls, event: PoolCreated, seq: int, at: float) -> Self:
        return cls(event.id, event.name, event.size)

    def apply(self, event: PoolResized | PoolRateSet, seq: int, at: float) -> None:
        if isinstance(event, PoolResized):
            self.size = event.size
        else:
            self.rate, self.per_s = event.rate, event.per_s

    def listing(self) -> Listing:
        return Listing(True, "open", None, self.name)


@define
class CountedStart(Entity):
    """A stream of its own: it must outlast its job's pruning, and a pool's is never pruned."""

    kind = "start"
    events = (StartCounted,)

    pool: str
    at: float

    @classmethod
    def create(cls, event: StartCounted, seq: int, at: float) -> Self:
        return cls(event.id, event.pool, at)

    def listing(self) -> Listing:
        return Listing(False, "counted")
