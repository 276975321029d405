"""All that the steps between two commits have decided, and what is to follow once it is saved."""

from collections.abc import Callable

import trio
from attrs import Factory, define

from callboard.kernel.events import Entity
from callboard.kernel.journal import Transaction


@define
class Batch:
    transaction: Transaction = Factory(Transaction)
    touched: dict[str, Entity] = Factory(dict)
    effects: list[Callable[[], object]] = Factory(list)
    done: trio.Event = Factory(trio.Event)
    saved: bool = False

    @property
    def has_records(self) -> bool:
        return bool(self.transaction.events or self.transaction.receipts)

    def index(self, now: float) -> list[Entity]:
        """Add the index rows of what it has touched. Returns those that are settled."""
        rows, settled = self.transaction.streams, []
        for id, entity in self.touched.items():
            kind, (live, status, owner, key) = entity.kind, entity.listing()
            number = int(id[len(kind) + 1 :])
            rows += (kind, number, 1 if live else 0, status, owner, key, entity.seq, now)
            if not live:
                settled.append(entity)
        return settled

    def release(self) -> None:
        """Its waiters may hold it for a while yet, and need only to know if it was saved."""
        self.transaction.events.clear()
        self.transaction.streams.clear()
        self.touched.clear()
