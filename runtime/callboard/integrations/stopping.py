"""Cancelling a model call or a tool from another thread, on whichever loop it runs."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import trio

from callboard.workflows.host.steps import asyncio_is_running

T = TypeVar("T")
Stops = set[Callable[[], object]]


async def until_stopped(stops: Stops, work: Callable[[], Awaitable[T]]) -> list[T]:
    """Its result, or nothing if the function that it keeps in `stops` meanwhile was called."""
    if trio.lowlevel.in_trio_task():
        return await _on_trio(stops, work)
    if asyncio_is_running():
        return await _on_asyncio(stops, work)
    return [await work()]  # A thread cannot be stopped.


async def _on_trio(stops: Stops, work: Callable[[], Awaitable[T]]) -> list[T]:
    with trio.CancelScope() as scope:
        stops.add(stop := partial(trio.lowlevel.current_trio_token().run_sync_soon, scope.cancel))
        try:
            return [await work()]
        finally:
            stops.discard(stop)
    return []


async def _on_asyncio(stops: Stops, work: Callable[[], Awaitable[T]]) -> list[T]:
    loop = asyncio.get_running_loop()

    def expire() -> None:
        if stop in stops:
            limit.reschedule(loop.time())

    def stop() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(expire)

    try:
        async with asyncio.timeout(None) as limit:
            stops.add(stop)
            return [await work()]
    except TimeoutError:
        if not limit.expired():
            raise
    finally:
        stops.discard(stop)
    return []
