"""`callboard worker`, and the settings by which both sides reach Temporal."""

import os
from pathlib import Path

import pytest
import trio

import callboard
from tests.support import GATE, cli, lines_of, soon

KEY = "key-that-must-stay-secret"
CALLS = """
import os, time

def gated(name):
    with open("ledger", "a") as ledger:
        print(name, file=ledger)
    while not os.path.exists("go"):
        time.sleep(0.02)
"""


@pytest.fixture
def gated(monkeypatch):
    Path("slot_calls.py").write_text(CALLS)
    monkeypatch.syspath_prepend(".")
    return __import__("slot_calls").gated


async def test_sigterm_finishes_and_reports_what_it_has_and_takes_no_more(
    temporal, queue, start_worker, owner
):
    worker, session = start_worker(queue, "-j", "1"), await owner.session("test")
    job = await session.run(f"echo before; {GATE}; seq 200000", queue=queue)
    await session.wait(job.printed("before"))
    worker.terminate()
    await soon(lambda: "Finishing" in worker.log.read_text())
    later = await session.run("true", queue=queue)
    Path("go").touch()

    assert await trio.to_thread.run_sync(worker.wait) == 0
    assert (await session.wait(job)).ok
    assert (await job.output()).split() == ["before", *map(str, range(1, 200001))]
    assert (await later.info()).status == "queued"
    assert len(lines_of(worker.log)) == 2


async def test_a_worker_with_a_full_batch_leaves_the_rest_of_the_queue_to_others(
    temporal, queue, start_worker, owner, gated
):
    slots, session = (os.cpu_count() or 1) + 1, await owner.session("test")
    first = start_worker(queue, "-j", "1", "--module", "slot_calls")
    dropped, kept = await (await session.map(gated, "ab", queue=queue, batch=2)).jobs()
    await soon(lambda: lines_of("ledger") == ["a"])
    await dropped.cancel()
    await soon(lambda: lines_of("ledger") == ["a", "b"])

    group = await session.map(gated, range(slots + 2), queue=queue, batch=slots + 2)
    recalled, *rest = await group.jobs()
    await recalled.cancel()
    assert (await recalled.info()).status == "cancelled"
    second = start_worker(queue, "-j", str(slots), "--module", "slot_calls")
    await soon(lambda: len(lines_of("ledger")) >= 2 + slots)
    assert (await session.wait(group, timeout=0.3)).timed_out
    assert len(lines_of("ledger")) == 2 + slots

    Path("go").touch()
    assert (await session.wait(kept, *rest)).ok
    assert (await kept.info()).worker == first.name
    assert {(await job.info()).worker for job in rest} == {second.name}
    assert "0" not in lines_of("ledger")


async def test_a_key_reaches_the_server_and_no_job_journal_or_second_worker(
    temporal, queue, start_worker, owner, store, monkeypatch
):
    monkeypatch.setenv("TEMPORAL_API_KEY", KEY)
    monkeypatch.setenv("TEMPORAL_TLS", "false")
    worker, session = start_worker(queue), await owner.session("test")
    monkeypatch.setenv("ONLY_THE_SUBMITTER", "1")
    job = await session.run("env", queue=queue, env={"NAMED": "yes"})
    await job.wait()

    assert "NAMED=yes" in (output := await job.output())
    assert KEY not in output
    assert "ONLY_THE_SUBMITTER" not in output
    files = [*store.glob("journal*"), *worker.store.glob("journal*"), worker.log]
    assert len(files) > 2
    assert not any(KEY.encode() in file.read_bytes() for file in files)
    refused = cli("worker", "--queue", queue, "--store", worker.store)
    assert refused.returncode
    assert "a --store of its own" in refused.stderr


async def test_settings_are_the_submitters_wherever_the_owner_is(temporal, queue, owner, store):
    Path("elsewhere").mkdir()
    profile = f'[profile.default]\naddress = "{temporal.address}"\nnamespace = "from-the-file"\n'
    Path("elsewhere/temporal.toml").write_text(profile)
    env = {**os.environ, "TEMPORAL_CONFIG_FILE": "temporal.toml"}

    def submit():
        return cli("run", "--store", store, "--queue", queue, "true", cwd="elsewhere", env=env)

    assert "from-the-file" in (await trio.to_thread.run_sync(submit)).stderr


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("TEMPORAL_CONFIG_FILE", "broken.toml", "line 2"),
        ("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "missing.pem", "missing.pem"),
        ("TEMPORAL_API_KEY", f"{KEY}\n", "Temporal"),
        ("CALLBOARD_WORKER_PATIENCE", "soon", "whole seconds"),
    ],
)
async def test_wrong_settings_are_refused_without_showing_a_key(
    temporal, queue, owner, monkeypatch, name, value, cause
):
    Path("broken.toml").write_text(f'[profile.default]\napi_key = "{KEY}\n')
    monkeypatch.setenv(name, value)
    with pytest.raises(callboard.CallboardError, match=cause) as refusal:
        await (await owner.session("test")).run("true", queue=queue)
    assert KEY not in str(refusal.value)
