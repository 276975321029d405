"""Trio tasks for `async def` functions. A fan-out begins a slice in each turn of the loop."""

from collections import deque
from collections.abc import Awaitable, Callable
from contextvars import Context

import trio

_PER_TURN = 128

Work = Callable[[], Awaitable[object]]


class Tasks:
    """No job waits for another to end, and between slices the loop serves its other callers.

    A job that ends without having waited, as on a hit in a cache, leaves its task to the next. One
    that has waited does not: locks and limiters know their holders by task.
    """

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._waiting: deque[tuple[Context, Work]] = deque()
        self._due = 0  # Those that have a task, and begin in the loop's next turn.
        self._growing = False

    def submit(self, context: Context, work: Work) -> None:
        """`work` runs in a copy of `context`."""
        self._waiting.append((context, work))
        if not self._growing:
            self._add_tasks()
            if self._waiting:
                self._growing = True
                self._nursery.start_soon(self._grow)

    def _add_tasks(self) -> None:
        while self._waiting and self._due < _PER_TURN:
            context, work = self._waiting.popleft()
            self._due += 1
            context.run(self._nursery.start_soon, self._serve, work)

    @trio.lowlevel.enable_ki_protection
    async def _grow(self) -> None:
        while self._waiting:
            await trio.lowlevel.checkpoint()
            self._add_tasks()
        self._growing = False

    @trio.lowlevel.enable_ki_protection
    async def _serve(self, work: Work) -> None:
        task = trio.lowlevel.current_task()
        while True:
            self._due -= 1
            task.custom_sleep_data = self  # Trio clears this whenever it wakes the task.
            await work()
            if task.custom_sleep_data is not self or not self._waiting:
                return
            context, work = self._waiting.popleft()
            task.context = context.copy()  # In force from its next turn.
            self._due += 1
            await trio.lowlevel.cancel_shielded_checkpoint()
