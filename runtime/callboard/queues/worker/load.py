"""How many jobs keep a worker from taking another order."""

from collections.abc import Collection

import trio
from attrs import define

_QUICK_CALLS, _QUICK_S = 10, 0.25


@define
class _Batch:
    ids: list[str]
    quick_until: float | None = None


class Load:
    """Every live job counts, but for a moment not those of a batch that is racing through.

    Else the worker would stand idle between batches of small calls, while it fetched the next.
    """

    def __init__(self) -> None:
        self._batches: list[_Batch] = []

    def add(self, ids: list[str]) -> None:
        if len(ids) > _QUICK_CALLS:
            self._batches.append(_Batch(ids))

    def weigh(self, live: Collection[str]) -> int:
        load, now = len(live), trio.current_time()
        for batch in list(self._batches):
            if batch.quick_until is None and batch.ids[0] not in live:
                batch.quick_until = now + _QUICK_S
            if batch.quick_until is None:
                continue
            if now > batch.quick_until:
                self._batches.remove(batch)
            elif not any(map(live.__contains__, batch.ids[:_QUICK_CALLS])):
                load -= sum(map(live.__contains__, batch.ids))
        return load
