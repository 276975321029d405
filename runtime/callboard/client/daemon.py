"""A process that does nothing but own a store and serve its feed."""

import importlib
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

import trio

from callboard.client.feed.endpoint import Endpoint
from callboard.client.feed.server import Feed, open_feed
from callboard.features import FEATURES
from callboard.jobs.service import ResumeAll
from callboard.kernel.errors import CallboardError
from callboard.kernel.feature import Feature
from callboard.kernel.manifest import Manifest
from callboard.kernel.owner import open_owner
from callboard.kernel.retention import keep_pruning
from callboard.kernel.scopes import open_background
from callboard.kernel.store import Store

_LOOK_EVERY_S = 1.0


async def serve(
    store: str,
    port: int | None,
    idle_s: float | None,
    resume: bool,
    retain_s: float | None,
    ready: Callable[[Endpoint], None],
) -> None:
    """Return when told to stop, or after `idle_s` with no client and no live work.

    With `resume`, it also starts the commands that crashed runs left queued.
    With `retain_s`, it prunes what settled that long ago.
    Stopping cancels no command: the keeper has them, and the next owner adopts them.
    Raises if the store is deleted or moved, so that whoever opens it next can own it, and if
    a client comes after our installation has gone, so that it can start another daemon.
    """
    importlib.import_module("callboard.client.feed.door")  # To hear that client at all.
    stepped_down = was_missed = False
    features: list[Feature | Manifest] = [*FEATURES]
    if resume:
        features.append(Feature((), (), (ResumeAll,)))
    with (
        trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals,
        Store.own(store, serves=True) as held,
    ):
        async with (
            open_owner(held, features) as owner,
            open_feed(owner, port, daemon=True) as feed,
            open_background() as nursery,
        ):

            async def until_signalled() -> None:
                await anext(signals)
                feed.shutdown.set()

            async def until_gone() -> None:
                await owner.until_gone()
                feed.shutdown.set()

            async def until_gone_from_pages() -> None:
                """Pages that only read meet no refused commit."""
                nonlocal was_missed
                while not was_missed:
                    await trio.sleep(_LOOK_EVERY_S)
                    was_missed = bool(feed.pages) and feed.clients == feed.pages and held.is_gone()
                feed.shutdown.set()

            async def until_idle(seconds: float) -> None:
                await _idle_for(feed, seconds)
                nursery.cancel_scope.cancel()

            def step_down() -> None:
                nonlocal stepped_down
                stepped_down = True
                nursery.cancel_scope.cancel()

            feed.step_down = step_down
            nursery.start_soon(until_signalled)
            nursery.start_soon(until_gone)
            nursery.start_soon(until_gone_from_pages)
            if idle_s is not None:
                nursery.start_soon(until_idle, idle_s)
            if retain_s is not None:
                nursery.start_soon(keep_pruning, owner.call, retain_s)
            ready(feed.endpoint)
            await feed.shutdown.wait()
        if was_missed:
            held.check_in_place()
    if owner.gone:
        raise owner.gone
    if stepped_down:
        raise CallboardError(
            f"The Callboard in {sys.prefix} was deleted or replaced, so its daemon has made way "
            "for another."
        )


async def _idle_for(feed: Feed, seconds: float) -> None:
    while True:
        await feed.deserted()
        with suppress(CallboardError):  # With a store that fails, there is nothing to stay for.
            core = await feed.owner.core()
            if any(service.is_busy() for service in core.services.values()):
                await core.next_commit()
                continue
        arrivals = feed.arrivals
        await trio.sleep_until(max(trio.current_time() + seconds, feed.stay_until))
        if feed.arrivals == arrivals and not feed.clients:
            return
