"""The actor that has the owner save what this process's workflows have done.

All that arrives while one report is being saved goes in the next, so a thousand workflows share
their commits. The order in which things arrive is the order in which they are saved.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Never

import trio

from callboard.client.hosts.future import Future
from callboard.jobs.functions.threads import Mailslot
from callboard.kernel import secrets
from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.errors import BugError, InvalidInputError
from callboard.kernel.operations import Request
from callboard.workflows.exchange import HoldEnd, Recorded, report_workflows

_REPORT_BYTES = 8 << 20
_OVERHEAD_BYTES = 4000
"""It bounds a report's count too: the owner's loop serves nothing else during its step."""

_Item = tuple[Recorded | HoldEnd, Future[bool]]


class Reporter(Actor[Never]):
    kind = "reporter"

    def __init__(
        self,
        supervisor: Supervisor,
        parent: Actor[Any],
        send: Callable[[Request[Any]], Awaitable[Any]],
    ) -> None:
        super().__init__(supervisor, parent, parent.name)
        self._send, self._mailslot = send, Mailslot()
        self._items: deque[_Item] = deque()
        self._arrived = trio.lowlevel.ParkingLot()
        self._is_idle = False

    def add(self, item: Recorded | HoldEnd) -> Future[bool]:
        """From any thread. The future says whether it was saved, or its hold no longer counts."""
        self._items.append((item, saved := Future[bool]()))
        if self._is_idle:
            self._is_idle = False
            self._mailslot.post(self._arrived.unpark_all)
        return saved

    async def run(self) -> None:
        while True:
            self._is_idle = True
            if self._items:
                self._is_idle = False
                await self._report(self._next_batch())
            else:
                await self._arrived.park()

    def _next_batch(self) -> list[_Item]:
        batch: list[_Item] = []
        size = 0
        while self._items:
            size += _size(self._items[0][0])
            if batch and size >= _REPORT_BYTES:
                break
            batch.append(self._items.popleft())
        return batch

    async def _report(self, batch: list[_Item]) -> None:
        steps = [item for item, _ in batch if isinstance(item, Recorded)]
        ends = [item for item, _ in batch if isinstance(item, HoldEnd)]
        try:
            request = report_workflows(steps=steps, ends=ends, hidden=secrets.had_so_far())
            void = set(await self._send(request))
        except (InvalidInputError, BugError) as refusal:
            if len(batch) == 1:
                batch[0][1].set(error=refusal)
            for each in batch if len(batch) > 1 else ():  # It must cost only its own workflow.
                await self._report([each])
            return
        for item, saved in batch:
            saved.set(item.hold not in void)


def _size(item: Recorded | HoldEnd) -> int:
    if isinstance(item, HoldEnd):
        return len(item.result or "") + _OVERHEAD_BYTES
    return len(item.step.result or item.step.raised or "") + _OVERHEAD_BYTES
