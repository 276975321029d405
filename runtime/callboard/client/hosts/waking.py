"""How a task of asyncio waits for a result that another thread sets."""

import asyncio
from functools import partial
from typing import Any

from callboard.client.hosts.future import Future
from callboard.jobs.functions.threads import Mailslot


def when_done(
    future: Future[Any], loop: asyncio.AbstractEventLoop, to_loop: Mailslot
) -> asyncio.Future[None]:
    """What a task of `loop` awaits in its place. Cancelling that leaves `future` alone."""
    woken = loop.create_future()
    future.when_done(partial(to_loop.post, _wake, woken))
    return woken


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)
