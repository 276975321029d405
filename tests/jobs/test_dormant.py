"""What starts the commands that a killed owner left queued."""

import subprocess
from pathlib import Path

import pytest

import callboard
from tests import warm
from tests.support import CALLBOARD, GATE, cli, cli_json, eventually, lines_of, run_script

START = f"group = await session.run_all([{GATE!r}, 'echo ran >> ledger'], limit=1, key='k')\n"
FAIL = "await (await session.run('false', key='failed')).wait()\n"
STORE = ("--store", "store")


@pytest.fixture(autouse=True)
def killed(monkeypatch):
    monkeypatch.setenv("CALLBOARD_RESUME", "keep")
    run_script(START + FAIL + "await session.create_wait(group); crash()")
    Path("go").touch()
    eventually(lambda: cli_json("ps", *STORE)[0]["status"] == "succeeded")


@pytest.mark.parametrize("opening", [callboard.open_runtime, callboard.connect])
async def test_other_work_in_the_store_starts_none(opening):
    assert cli("prune", *STORE).returncode == 0
    async with opening("store") as runtime:
        await (await (await runtime.session("test")).run("true")).wait()
        left = await runtime.job("job-2")
        info = await left.info()
        assert (info.status, info.waiting_for) == ("queued", "its run to be resumed")
        assert lines_of("ledger") == []
        assert (await left.wait()).ok


@pytest.mark.parametrize(
    "request_",
    [
        START + "await session.run('true')",
        "await (await rt.wait('wait-1')).outcome()",
        "await session.run('true', after='group-1')",
        "await session.create_wait('job-2')",
    ],
)
def test_resuming_or_waiting_starts_them(request_):
    until = "\nwhile not os.path.exists('ledger'): await trio.sleep(0.01)"
    assert run_script(request_ + until).returncode == 0


def test_serve_starts_them():
    with warm.start([CALLBOARD, "serve", *STORE], stdout=subprocess.DEVNULL) as daemon:
        try:
            assert eventually(lambda: lines_of("ledger")) == ["ran"]
        finally:
            daemon.terminate()


def test_one_that_was_cancelled_can_be_retried():
    assert cli("cancel", "job-2", *STORE).returncode == 0
    assert cli("retry", "job-2", *STORE).returncode == 0
    assert eventually(lambda: lines_of("ledger")) == ["ran"]


async def test_a_start_that_reuses_nothing_of_their_run_starts_none():
    async with callboard.open_runtime("store") as runtime:
        session = await runtime.session("test")
        await (await session.run("true", key="failed")).wait()
        assert (await (await runtime.job("job-2")).info()).status == "queued"
