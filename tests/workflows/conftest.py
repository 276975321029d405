"""`deploy` opens the test's store with some workflows. Leaving its block pauses them."""

from contextlib import asynccontextmanager

import pytest
import trio

import callboard


@pytest.fixture
def deploy(store):
    @asynccontextmanager
    async def opened(*workflows):
        async with callboard.open_runtime(store, workflows=workflows, serve=False) as rt:
            yield rt, await rt.session("shop")

    return opened


@pytest.fixture
def in_memory():
    """For a test that also takes `autojump_clock`."""

    @asynccontextmanager
    async def opened(*workflows):
        async with callboard.open_runtime(None, workflows=workflows) as rt:
            with trio.fail_after(1e6):
                yield rt, await rt.session("shop")

    return opened
