"""A worker's life: own a store, poll, and on a signal finish what it has taken."""

import os
import signal
import socket
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import trio
from pydantic import ValidationError

from callboard.api.features import FEATURES
from callboard.api.launcher import Launcher
from callboard.api.opener import open_opener
from callboard.jobs.actor import Jobs
from callboard.jobs.pools.ops import SetPool
from callboard.jobs.remote.actor import sdk
from callboard.jobs.remote.bridge import on_asyncio
from callboard.jobs.remote.protocol import KEPT_S, Inquiry, private_queue
from callboard.kernel.errors import CallboardError
from callboard.kernel.owner import Owner, open_owner
from callboard.kernel.pruning import Prune
from callboard.kernel.scopes import open_background
from callboard.kernel.store import Store, write_private
from callboard.sessions.ops import OpenSession
from callboard.surfaces.feed.server import open_feed
from callboard.surfaces.worker.desk import POOL, SESSION, Desk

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
    from callboard.surfaces.worker.polling import Pollers, Release

    with (
        trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals,
        Store.own(store, serves=True) as held,
    ):
        server = await temporal.Server.connect(env, name := _name_in(held))
        async with (
            open_owner(held, FEATURES) as owner,
            open_feed(owner, None, daemon=False),
            open_opener(owner) as opener,
            open_background() as nursery,
        ):
            await owner.call(OpenSession(session=SESSION))
            await owner.call(SetPool(name=POOL, size=slots))
            desk = Desk(owner, Launcher(opener, SESSION), name, modules)
            token = trio.lowlevel.current_trio_token()

            async def free(ids: list[str], release: Release) -> None:
                await (await owner.core()).service(Jobs).until_settled(ids)
                release()

            async def answer(given: bytes, release: Release, reply: Future[bytes]) -> None:
                ids = list[str]()
                try:
                    report = await desk.answer(Inquiry.model_validate_json(given), ids.extend)
                    reply.set_result(report.model_dump_json(exclude_defaults=True).encode())
                except (CallboardError, ValidationError, OSError) as error:
                    reply.set_exception(error)
                await free(ids, release)

            def handle(given: bytes, release: Release) -> Future[bytes]:
                token.run_sync_soon(
                    nursery.start_soon, answer, given, release, reply := Future[bytes]()
                )
                return reply

            adopted = list((await owner.core()).service(Jobs).live)
            desk.unreported.update(adopted)

            async def make() -> tuple[Pollers, list[Release]]:
                made = Pollers(server.client, queue, private_queue(queue, name), slots, handle)
                return made, await made.slots.take(min(slots, len(adopted)))

            pollers, taken = await on_asyncio(make())
            for id, release in zip(adopted, taken, strict=False):
                nursery.start_soon(free, [id], release)
            for each in (pollers.shared, pollers.private):
                nursery.start_soon(on_asyncio, each.run())
            nursery.start_soon(_prune, owner)
            say(f"The worker {name} is serving {queue}, {slots} at a time.")

            await anext(signals)
            say("Finishing what it has taken. Signal again to leave its commands running.")
            async with open_background() as stopping:

                async def impatient() -> None:
                    await anext(signals)
                    stopping.cancel_scope.cancel()

                stopping.start_soon(impatient)
                await on_asyncio(pollers.shared.shutdown())
                jobs = (await owner.core()).service(Jobs)
                await jobs.until_settled(list(jobs.live))
                with trio.move_on_after(server.patience_s):
                    while desk.unreported:
                        await trio.sleep(0.1)
                await on_asyncio(pollers.private.shutdown())


async def _prune(owner: Owner) -> None:
    while True:
        with suppress(CallboardError):
            await owner.call(Prune(older_than_s=KEPT_S, everything=True, session=SESSION))
        await trio.sleep(_PRUNE_EVERY_S)
