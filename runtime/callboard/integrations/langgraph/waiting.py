"""The two ways to wait for Callboard's thread, so that sync and async methods share their code."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from callboard.client.hosts.future import Future
from callboard.client.hosts.waking import when_done
from callboard.jobs.functions.threads import Mailslot

T = TypeVar("T")
Wait = Callable[[Future[Any]], Awaitable[Any]]


async def blocking(future: Future[T]) -> T:
    """It never suspends, so `drive` can run its caller. It needs no loop of the program's."""
    future.block()
    return future.result()


async def awaiting(future: Future[T]) -> T:
    loop = asyncio.get_running_loop()
    await when_done(future, loop, Mailslot(loop.call_soon_threadsafe))
    return future.result()
