"""Fixtures for the public surface.

`runtime` and `session` are on a real store, with the real clock: a test that takes one runs twice,
in the owner and over a websocket. `virtual` is a session in memory, for use with `autojump_clock`.
"""

import pytest
import trio

import callboard


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CALLBOARD_STORE", raising=False)


@pytest.fixture
async def owner(store):
    async with callboard.open_runtime(store) as runtime:
        yield runtime


@pytest.fixture(params=["local", "remote"])
async def runtime(request, owner, store):
    if request.param == "local":
        yield owner
    else:
        async with callboard.connect(store) as runtime:
            yield runtime


@pytest.fixture
async def session(runtime):
    return await runtime.session("test")


@pytest.fixture
async def virtual_runtime(autojump_clock):
    assert trio.lowlevel.current_clock() is autojump_clock, "the test must also take autojump_clock"
    async with callboard.open_runtime(None) as runtime:
        yield runtime


@pytest.fixture
async def virtual(virtual_runtime):
    return await virtual_runtime.session("test")
