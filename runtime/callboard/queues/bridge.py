"""Temporal's SDK needs asyncio, so it gets a loop in a thread, and Trio awaits what runs there."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import trio

T = TypeVar("T")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="callboard temporal", daemon=True).start()
    return loop


async def on_asyncio(coroutine: Coroutine[Any, Any, T]) -> T:
    """A cancel is passed on, and not waited for."""
    token, done = trio.lowlevel.current_trio_token(), trio.Event()

    def wake(_: object) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    (future := asyncio.run_coroutine_threadsafe(coroutine, _loop())).add_done_callback(wake)
    try:
        await done.wait()
    finally:
        future.cancel()
    return future.result()
