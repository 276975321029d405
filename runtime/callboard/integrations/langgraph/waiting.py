"""The two ways to wait for Callboard's thread, so that sync and async methods share their code."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from callboard.client.hosts.future import Future

T = TypeVar("T")
Wait = Callable[[Future[Any]], Awaitable[Any]]


async def blocking(future: Future[T]) -> T:
    """It never suspends, so `drive` can run its caller. It needs no loop of the program's."""
    future.block()
    return future.result()


async def awaiting(future: Future[T]) -> T:
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with suppress(RuntimeError):  # The loop has closed, and nobody is waiting.
            loop.call_soon_threadsafe(done.set)

    future.when_done(wake)
    await done.wait()
    return future.result()
