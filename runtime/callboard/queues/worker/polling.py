"""The asyncio side of a worker: Temporal's pollers, which hand each inquiry to Trio."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta

from temporalio import activity, worker
from temporalio.client import Client

from callboard.queues.protocol import ACTIVITY

Handle = Callable[[bytes, Callable[[], None]], Future[bytes]]
"""Answers an inquiry. It calls back once, when the order's jobs count in the load."""

_INQUIRIES = 2000
_GRACE = timedelta(seconds=5)


class PollSlots(worker.CustomSlotSupplier):
    """We poll only while live jobs and open polls together leave a slot free.

    So a batch keeps a worker from taking more until it is nearly through. Any thread may call.
    """

    def __init__(self, count: int, load: int) -> None:
        self._count, self._load, self._told = count, load, load
        self._loop, self._changed = asyncio.get_running_loop(), asyncio.Event()
        self._polling: set[worker.SlotPermit] = set()
        self._arrived: list[worker.SlotPermit] = []

    async def reserve_slot(self, ctx: worker.SlotReserveContext) -> worker.SlotPermit:
        while self._load + len(self._polling) + len(self._arrived) >= self._count:
            self._changed.clear()
            await self._changed.wait()
        self._polling.add(permit := worker.SlotPermit())
        return permit

    def try_reserve_slot(self, ctx: worker.SlotReserveContext) -> None:
        return None

    def mark_slot_used(self, ctx: worker.SlotMarkUsedContext) -> None:
        self._change(self._arrive, ctx.permit)

    def release_slot(self, ctx: worker.SlotReleaseContext) -> None:
        self._change(self._forget, ctx.permit)

    def taken(self) -> None:
        """An order that has arrived now counts in the load, though its exchange goes on."""
        self._change(self._forget_oldest)

    def set_load(self, jobs: int) -> None:
        """From one thread only. Most changes make no difference, and are not worth a wake-up."""
        if (jobs := min(jobs, self._count)) != self._told:
            self._told = jobs
            self._change(setattr, self, "_load", jobs)

    def _change(self, change: Callable[..., None], *args: object) -> None:
        def apply() -> None:
            change(*args)
            self._changed.set()

        self._loop.call_soon_threadsafe(apply)

    def _arrive(self, permit: worker.SlotPermit) -> None:
        self._polling.discard(permit)
        self._arrived.append(permit)

    def _forget(self, permit: worker.SlotPermit) -> None:
        self._polling.discard(permit)
        if permit in self._arrived:
            self._arrived.remove(permit)

    def _forget_oldest(self) -> None:
        del self._arrived[:1]


class Pollers:
    """Made on the asyncio loop."""

    def __init__(
        self, client: Client, queue: str, private: str, slots: PollSlots, handle: Handle
    ) -> None:
        self.slots = slots

        def answering(taken: Callable[[], None]) -> Callable[..., object]:
            @activity.defn(name=ACTIVITY)
            async def exchange(inquiry: bytes) -> bytes:
                return await asyncio.shield(asyncio.wrap_future(handle(inquiry, taken)))

            return exchange

        unused = worker.FixedSizeSlotSupplier(2)
        tuner = worker.WorkerTuner.create_composite(
            workflow_supplier=unused,
            activity_supplier=slots,
            local_activity_supplier=unused,
            nexus_supplier=unused,
        )
        self.shared = worker.Worker(
            client,
            task_queue=queue,
            activities=[answering(slots.taken)],
            tuner=tuner,
            graceful_shutdown_timeout=_GRACE,
        )
        self.private = worker.Worker(
            client,
            task_queue=private,
            activities=[answering(lambda: None)],
            max_concurrent_activities=_INQUIRIES,
            graceful_shutdown_timeout=_GRACE,
        )
