"""All that the steps between two commits have decided, and what is to follow once it is saved."""

from collections.abc import Callable

import trio
from attrs import Factory, define

from callboard.kernel.events import Entity
from callboard.kernel.journal import Transaction
from callboard.kernel.slices import Sliced


@define
class Batch:
    transaction: Transaction = Factory(Transaction)
    touched: dict[str, Entity] = Factory(dict)
    settled: list[Entity] = Factory(list)
    effects: list[Callable[[], object]] = Factory(list)
    done: trio.Event = Factory(trio.Event)
    saved: bool = False
    steps: int = 0
    """How many have added events to it."""

    @property
    def has_records(self) -> bool:
        return bool(self.transaction.events or self.transaction.receipts)

    def index(self, now: float) -> Sliced[None]:
        """Add the index rows of what it has touched. Note those that are `settled`."""
        rows, settled = self.transaction.streams, self.settled
        for id, entity in self.touched.items():
            kind, (live, status, owner, key) = entity.kind, entity.listing()
            number = int(id[len(kind) + 1 :])
            rows += (kind, number, 1 if live else 0, status, owner, key, entity.seq, now)
            if not live:
                settled.append(entity)
            yield

    def release(self) -> None:
        """Its waiters may hold it for a while yet, and need only to know if it was saved."""
        self.transaction.events.clear()
        self.transaction.streams.clear()
        self.touched.clear()
        self.settled.clear()
