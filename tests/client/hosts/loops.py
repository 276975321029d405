import asyncio
import functools

from tests.support import PATIENCE_S


def on_asyncio(test):
    """Keeps an async test from pytest-trio."""

    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), PATIENCE_S))

    return run


async def until(check):
    while not await check():  # noqa: ASYNC110
        await asyncio.sleep(0.005)


async def forever():
    await asyncio.Event().wait()
