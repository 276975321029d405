import os
import socket

import pytest

import callboard
from tests.jobs.elsewhere import same


@pytest.fixture
def nowhere(monkeypatch):
    """An address that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TEMPORAL_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("TEMPORAL_ADDRESS", address := f"127.0.0.1:{held.getsockname()[1]}")
        yield address


@pytest.fixture
async def session(owner):
    session = await owner.session("test")
    yield session
    assert await session.jobs() == []


async def test_an_unreachable_server_is_named(nowhere, session):
    with pytest.raises(callboard.CallboardError, match=f"Cannot reach Temporal at {nowhere}"):
        await session.run("true", queue="q")


async def test_a_wrong_namespace_is_named(temporal, session, monkeypatch):
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "misspelt")
    with pytest.raises(callboard.NotFoundError, match=r"misspelt.*TEMPORAL_NAMESPACE"):
        await session.run("true", queue="q")


async def test_an_oversized_argument_is_named_with_the_limit(temporal, session, queue):
    with pytest.raises(callboard.InvalidInputError, match=r"Item 1 is 2,000,\d+ bytes.*1,048,576"):
        await session.map(same, ["small", "x" * 2_000_000], queue=queue)


async def test_a_mistake_in_the_call_is_found_without_a_server(nowhere, session):
    wrong = {
        "lambda.*cannot be imported": lambda: session.spawn(lambda: 1, queue="q"),
        "has no stdin": lambda: session.run("cat", queue="q", stdin=True),
        "queue": lambda: session.run("true", queue=""),
        "cwd.*4096": lambda: session.run("true", queue="q", cwd="x" * 4097),
        "Give queue= too": lambda: session.map(same, [1], batch=2),
        "`batch`.* 1 to 1,000.*got 0": lambda: session.map(same, [1], queue="q", batch=0),
    }
    for message, start in wrong.items():
        with pytest.raises(callboard.InvalidInputError, match=message):
            await start()
