from functools import partial

import pytest

import callboard
from tests import feed


@pytest.fixture
async def virtual_runtime(autojump_clock):
    async with callboard.open_runtime(None, serve=True) as runtime:
        yield runtime


@pytest.fixture
def ask(virtual_runtime):
    return partial(feed.ask, virtual_runtime)
