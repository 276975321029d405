"""The asyncio side of a worker: Temporal's pollers, which hand each inquiry to Trio."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future

from temporalio import activity, worker
from temporalio.client import Client

from callboard.jobs.remote.protocol import ACTIVITY

Release = Callable[[], None]
Handle = Callable[[bytes, Release], Future[bytes]]
"""Answers an inquiry, and calls `release`, from any thread, once its order's jobs have ended."""

_INQUIRIES = 2000


class _Permit(worker.SlotPermit):
    pass


class _Slots(worker.CustomSlotSupplier):
    """An order keeps its slot after its first exchange has ended, so we poll only when free."""

    def __init__(self, count: int) -> None:
        self._loop, self._free = asyncio.get_running_loop(), asyncio.Semaphore(count)
        self._used: set[worker.SlotPermit] = set()

    async def reserve_slot(self, ctx: worker.SlotReserveContext) -> worker.SlotPermit:
        await self._free.acquire()
        return _Permit()

    def try_reserve_slot(self, ctx: worker.SlotReserveContext) -> None:
        return None

    def mark_slot_used(self, ctx: worker.SlotMarkUsedContext) -> None:
        self._used.add(ctx.permit)

    def release_slot(self, ctx: worker.SlotReleaseContext) -> None:
        if ctx.permit in self._used:
            self._used.remove(ctx.permit)
        else:
            self.release()

    def release(self) -> None:
        self._loop.call_soon_threadsafe(self._free.release)

    async def take(self, count: int) -> list[Release]:
        for _ in range(count):
            await self._free.acquire()
        return [self.release] * count


class Pollers:
    """Made, and used, on the asyncio loop."""

    def __init__(
        self, client: Client, queue: str, private: str, slots: int, handle: Handle
    ) -> None:
        self.slots = _Slots(slots)

        def answering(release: Release) -> Callable[..., object]:
            @activity.defn(name=ACTIVITY)
            async def exchange(inquiry: bytes) -> bytes:
                return await asyncio.shield(asyncio.wrap_future(handle(inquiry, release)))

            return exchange

        one = worker.FixedSizeSlotSupplier(2)
        tuner = worker.WorkerTuner.create_composite(
            workflow_supplier=one,
            activity_supplier=self.slots,
            local_activity_supplier=one,
            nexus_supplier=one,
        )
        self.shared = worker.Worker(
            client, task_queue=queue, activities=[answering(self.slots.release)], tuner=tuner
        )
        self.private = worker.Worker(
            client,
            task_queue=private,
            activities=[answering(lambda: None)],
            max_concurrent_activities=_INQUIRIES,
        )
