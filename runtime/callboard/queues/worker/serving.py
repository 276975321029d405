"""A worker's life: own a store, poll, and on a signal finish what it has taken."""

import os
import signal
import socket
from collections.abc import Callable, Collection, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import trio

from callboard.client.client import open_client
from callboard.client.feed.server import open_feed
from callboard.features import FEATURES
from callboard.jobs.pools.ops import set_pool
from callboard.jobs.service import Jobs
from callboard.kernel.errors import CallboardError
from callboard.kernel.files import write_private
from callboard.kernel.owner import Owner, open_owner
from callboard.kernel.pruning import prune
from callboard.kernel.scopes import open_background
from callboard.kernel.store import Store
from callboard.queues.bridge import on_asyncio
from callboard.queues.protocol import KEPT_S, STOPPED, Inquiry, private_queue
from callboard.queues.service import sdk
from callboard.queues.worker.orders import POOL, SESSION, WorkerOrders
from callboard.sessions.ops import open_session

if TYPE_CHECKING:
    from callboard.queues.temporal import Server

_PRUNE_EVERY_S = 3600


def _name_in(store: Store) -> str:
    """It belongs to the store, so that a restarted worker is asked about what it took before."""
    if not (path := store.folder("worker") / "name").exists():
        write_private(
            path, f"{socket.gethostname().partition('.')[0]}-{os.urandom(4).hex()}".encode()
        )
    return path.read_text().strip()


async def serve(
    store: Path,
    queue: str,
    slots: int,
    modules: Collection[str],
    env: Mapping[str, str],
    say: Callable[[str], None],
) -> None:
    temporal = await sdk()
    with (
        trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals,
        Store.own(store, serves=True) as held,
    ):
        server = await temporal.Server.connect(env, name := _name_in(held))
        async with (
            open_owner(held, FEATURES) as owner,
            open_feed(owner, None, daemon=False),
            open_client(owner) as client,
            open_background() as nursery,
        ):
            await owner.call(open_session(session=SESSION))
            await owner.call(set_pool(name=POOL, size=slots))
            orders = WorkerOrders(owner, client, name, modules)
            worker = _Worker(owner, orders, server, nursery)
            await worker.begin(queue, private_queue(queue, name), slots)
            say(f"The worker {name} is serving {queue}, {slots} at a time.")

            async def leave_when_done() -> None:
                await worker.finish()
                nursery.cancel_scope.cancel()

            await anext(signals)
            say("Finishing what it has taken. Signal again to leave its commands running.")
            nursery.start_soon(leave_when_done)
            await anext(signals)
            await worker.break_off()


class _Worker:
    """Joins the pollers, on asyncio, to the orders."""

    def __init__(
        self, owner: Owner, orders: WorkerOrders, server: "Server", nursery: trio.Nursery
    ) -> None:
        self._owner, self._orders, self._server, self._nursery = owner, orders, server, nursery
        self._token = trio.lowlevel.current_trio_token()

    async def begin(self, queue: str, private: str, slots: int) -> None:
        from callboard.queues.worker.polling import Pollers, PollSlots

        self._jobs = (await self._owner.core()).service(Jobs)
        self._orders.unreported.update(self._jobs.live)
        adopted = len(self._jobs.live)

        async def make() -> Pollers:
            return Pollers(
                self._server.client, queue, private, PollSlots(slots, adopted), self._handle
            )

        self._pollers = await on_asyncio(make())
        for each in (self._pollers.shared, self._pollers.private):
            self._nursery.start_soon(_poll, each.run())
        self._nursery.start_soon(self._weigh)
        self._nursery.start_soon(_prune, self._owner)

    async def finish(self) -> None:
        await on_asyncio(self._pollers.shared.shutdown())
        busy_at = trio.current_time()
        while self._jobs.live or not self._orders.is_done:
            if self._jobs.live or (self._orders.unreported and await self._is_cut_off()):
                busy_at = trio.current_time()
            elif trio.current_time() - busy_at > self._server.patience_s:
                break
            await trio.sleep(0.25)
        await on_asyncio(self._pollers.private.shutdown())

    async def _is_cut_off(self) -> bool:
        """No runtime can collect a result during an outage, so that time does not count."""
        try:
            await self._server.is_polled(self._pollers.private.task_queue)
        except CallboardError:
            return True
        return False

    async def break_off(self) -> None:
        """Functions end with this process. The reason keeps that from passing for a cancel."""
        core = await self._owner.core()
        with core.step():
            jobs = core.service(Jobs)
            for job in [job for job in jobs.live.values() if job.is_hosted]:
                jobs.cancel(job, STOPPED)

    async def _weigh(self) -> None:
        while True:
            try:
                core = await self._owner.core()
            except CallboardError:
                await trio.sleep(1)
                continue
            self._jobs = core.service(Jobs)
            self._tell_load()
            await core.next_commit()

    def _tell_load(self) -> None:
        self._pollers.slots.set_load(self._orders.load.weigh(self._jobs.live))

    def _handle(self, given: bytes, taken: Callable[[], None]) -> Future[bytes]:
        reply = Future[bytes]()

        async def answer() -> None:
            def count() -> None:
                self._tell_load()
                taken()

            try:
                report = await self._orders.answer(Inquiry.model_validate_json(given), count)
                reply.set_result(report.model_dump_json(exclude_defaults=True).encode())
            except Exception as error:  # Temporal records it, and other orders go on.
                reply.set_exception(error)

        def start() -> None:
            if not self._nursery.cancel_scope.cancel_called:
                self._nursery.start_soon(answer)

        self._token.run_sync_soon(start)
        return reply


async def _poll(running: Coroutine[Any, Any, None]) -> None:
    """The SDK rides out an outage. After any other failure, to stay would be to seem to serve."""
    try:
        await on_asyncio(running)
    except RuntimeError as error:
        raise CallboardError(
            f"Temporal no longer lets this worker poll: {error.__cause__ or error}. Its commands "
            "run on. Start it again with the same store."
        ) from None


async def _prune(owner: Owner) -> None:
    while True:
        with suppress(CallboardError):
            await owner.call(prune(older_than=KEPT_S, everything=True, session=SESSION))
        await trio.sleep(_PRUNE_EVERY_S)
