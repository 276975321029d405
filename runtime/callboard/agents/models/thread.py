"""The thread on which models are called.

Some providers' SDKs run only on asyncio, and all take seconds to import and walk the whole
transcript at each call. So every one runs here, and never on the runtime's loop.
"""

import asyncio
import math
import os
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import trio

T = TypeVar("T")
Listener = Callable[[str], None]
_STARTING = threading.Lock()


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """It outlives runtimes, as does a user's own client, whose connections belong to one loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="callboard models", daemon=True).start()
    return loop


async def on_asyncio(
    function: Callable[[Listener], Coroutine[Any, Any, T]], listener: Listener = lambda _: None
) -> T:
    """Run `function` there. What it tells its argument reaches `listener` here, in order."""
    send, receive = trio.open_memory_channel[str | None](math.inf)
    token = trio.lowlevel.current_trio_token()

    def tell(text: str | None) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(send.send_nowait, text)

    with _STARTING:
        loop = _loop_of(os.getpid())
    future = asyncio.run_coroutine_threadsafe(function(tell), loop)
    future.add_done_callback(lambda _: tell(None))
    try:
        while (text := await receive.receive()) is not None:
            listener(text)
        return future.result()
    finally:
        future.cancel()
