"""Fixtures for the public surface.

`runtime` and `session` are on a real store, with the real clock: a test that takes one runs twice,
in the owner and over a websocket. `virtual` is a session in memory, for use with `autojump_clock`.
"""

import gc
import signal
import subprocess
from contextlib import ExitStack, suppress

import psutil
import pytest
import trio

import callboard
from tests import slow, warm
from tests.support import daemon_of, eventually, is_alive


def pytest_configure():
    """A script's `make test &` ignores Ctrl-C, and so would the programs that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules and tests last for the whole run, so the collector need never look through them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in filter(slow.is_slow, items):
        item.add_marker("slow")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CALLBOARD_STORE", raising=False)
    monkeypatch.delenv("CALLBOARD_RESUME", raising=False)


@pytest.fixture
def keeping(_own_folder, monkeypatch):
    """For tests that edit a script or open a gate between runs, and are about what keys find."""
    monkeypatch.setenv("CALLBOARD_RESUME", "keep")


@pytest.fixture(autouse=True)
def _no_daemon_left(tmp_path):
    yield
    for depth in range(3):
        for endpoint in tmp_path.glob("*/" * depth + "endpoint.json"):
            if daemon := daemon_of(endpoint.parent):
                with suppress(psutil.NoSuchProcess):
                    daemon.terminate()
                    daemon.resume()
                eventually(lambda pid=daemon.pid: not is_alive(pid))


@pytest.fixture
def launch(tmp_path, _no_daemon_left):
    """Starts processes that end with the test, as do the commands that wait at `GATE`."""
    with ExitStack() as stack:
        stack.callback((tmp_path / "go").touch)

        def start(argv, **options):
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(warm.start(argv, **pipes | options))
            stack.callback(process.kill)
            return process

        yield start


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
