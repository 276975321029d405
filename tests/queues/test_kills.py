"""`kill -9` of a runtime, a worker and the server. A ledger outside them all counts launches."""

import os
import signal
from functools import partial
from pathlib import Path

import pytest
import trio

import callboard
from tests.support import GATE, is_alive, lines_of, script, soon

CALLS = """
import os, time

def gated(name):
    with open("ledger", "a") as ledger:
        print(name, file=ledger)
    while not os.path.exists("go"):
        time.sleep(0.02)
    return name
"""


def ledgered(name, then="true"):
    return f"echo {name} >> ledger; echo before >&2; {GATE}; echo after; {then}"


@pytest.fixture
def gated(monkeypatch):
    Path("gated_calls.py").write_text(CALLS)
    monkeypatch.syspath_prepend(".")
    return __import__("gated_calls").gated


async def kill(process):
    process.kill()
    await trio.to_thread.run_sync(process.wait)


async def test_a_killed_runtime_attaches_again_and_launches_nothing_twice(
    temporal, queue, start_worker, launch, store, keeping
):
    start = "await session.run({!r}, key={!r}, queue={!r})"
    commands = {name: ledgered(name, "exit 3") for name in ("running", "sent", "unsent")}
    running, sent, unsent = (start.format(line, name, queue) for name, line in commands.items())
    first = start_worker(queue, "-j", "1")
    body = f"""
        await session.wait(({running}).printed("before"))
        job = {sent}
        await session.wait(job, timeout=0.3)
        {unsent}
        crash()
    """
    assert launch(script(body)).wait() == -signal.SIGKILL
    second = start_worker(queue, "-j", "2")

    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        jobs = [await session.run(line, key=name, queue=queue) for name, line in commands.items()]
        await soon(lambda: len(lines_of("ledger")) == 3)
        Path("go").touch()
        await session.wait(*jobs)
        infos = [await job.info() for job in jobs]
        assert [(info.exit_code, info.reused, info.attempt) for info in infos] == [(3, True, 1)] * 3
        assert [info.worker for info in infos] == [first.name, second.name, second.name]
        assert [await job.output() for job in jobs] == ["before\nafter\n"] * 3
        assert await jobs[0].output(stream="stdout") == "after\n"
    assert sorted(lines_of("ledger")) == sorted(commands)


async def test_a_restarted_worker_reports_the_true_result_and_counts_what_it_adopts(
    temporal, queue, start_worker, owner, monkeypatch
):
    monkeypatch.setenv("CALLBOARD_WORKER_PATIENCE", "6")
    worker, session = start_worker(queue, "-j", "1"), await owner.session("test")
    job = await session.run(ledgered("once", "exit 7"), queue=queue)
    await session.wait(job.printed("before"))
    await kill(worker)
    start_worker(queue, "-j", "1", store=worker.store)
    later = await session.run("true", queue=queue)
    assert (await session.wait(later, timeout=0.5)).timed_out
    assert (await later.info()).worker is None

    Path("go").touch()
    await session.wait(job, later)
    info = await job.info()
    assert (info.status, info.exit_code, info.worker) == ("failed", 7, worker.name)
    assert await job.output() == "before\nafter\n"
    assert lines_of("ledger") == ["once"]


async def test_a_vanished_workers_jobs_are_lost_or_retried_and_ended_if_it_returns(
    temporal, queue, start_worker, owner, monkeypatch
):
    monkeypatch.setenv("CALLBOARD_WORKER_PATIENCE", "3")
    worker, session = start_worker(queue, "-j", "2"), await owner.session("test")
    lost = await session.run("echo $$ > pid; " + ledgered("lost"), queue=queue)
    retried = await session.run(ledgered("retried"), queue=queue, retries=1, backoff=0)
    await session.wait(lost.printed("before"), retried.printed("before"))
    await kill(worker)
    other = start_worker(queue)

    await lost.wait()
    info = await lost.info()
    assert (info.status, info.reason) == ("lost", f"its worker {worker.name} vanished")
    assert await lost.output() == "before\n"
    await soon(lambda: len(lines_of("ledger")) == 3)
    pid = Path("pid").read_text()
    assert is_alive(pid)
    start_worker(queue, store=worker.store)
    await soon(lambda: not is_alive(pid))

    Path("go").touch()
    await retried.wait()
    info = await retried.info()
    assert (info.status, info.attempt, info.worker) == ("succeeded", 2, other.name)
    assert sorted(lines_of("ledger")) == ["lost", "retried", "retried"]


async def test_a_call_that_its_worker_cut_off_is_lost_and_one_not_begun_still_runs(
    temporal, queue, start_worker, owner, gated, monkeypatch
):
    monkeypatch.setenv("CALLBOARD_WORKER_PATIENCE", "6")
    flags, session = ("-j", "1", "--module", "gated_calls"), await owner.session("test")

    async def cut_off(name, *signals):
        start = partial(start_worker, queue + name, *flags, store=name)
        worker = start()
        group = await session.map(gated, [f"{name} 1", f"{name} 2"], queue=queue + name, batch=2)
        await soon(lambda: f"{name} 1" in lines_of("ledger"))
        for number in signals:
            os.kill(worker.pid, number)
        await trio.to_thread.run_sync(worker.wait)
        start()
        return await group.jobs()

    jobs = await cut_off("killed", signal.SIGKILL)
    jobs += await cut_off("hurried", signal.SIGTERM, signal.SIGINT)
    Path("go").touch()
    await session.wait(*jobs)
    infos = [await job.info() for job in jobs]
    assert [(info.status, info.attempt) for info in infos] == [("lost", 1), ("succeeded", 1)] * 2
    assert sorted(lines_of("ledger")) == ["hurried 1", "hurried 2", "killed 1", "killed 2"]


async def test_an_outage_longer_than_the_patience_delays_jobs_and_loses_none(
    own_temporal, queue, start_worker, owner, monkeypatch
):
    monkeypatch.setenv("CALLBOARD_WORKER_PATIENCE", "2")
    workers = [start_worker(queue, "-j", "1") for _ in range(2)]
    session = await owner.session("test")
    ending = await session.run(ledgered("ending"), queue=queue)
    doomed = await session.run("echo doomed >> ledger; echo before; sleep 60", queue=queue)
    await session.wait(ending.printed("before"), doomed.printed("before"))
    waiting = await session.run(ledgered("waiting"), queue=queue)

    own_temporal.close()
    Path("go").touch()
    late = await session.run(ledgered("late"), queue=queue)
    unwanted = await session.run(ledgered("unwanted"), queue=queue)

    async def shows_the_outage():
        return "cannot be reached" in ((await ending.info()).waiting_for or "")

    async with trio.open_nursery() as nursery:
        nursery.start_soon(doomed.cancel)
        nursery.start_soon(unwanted.cancel)
        assert (await session.wait(ending, timeout=2.1)).timed_out
        await soon(shows_the_outage)
        await trio.to_thread.run_sync(own_temporal.start)

    jobs = [ending, waiting, late, doomed, unwanted]
    await session.wait(*jobs)
    assert [(await job.info()).status for job in jobs] == ["succeeded"] * 3 + ["cancelled"] * 2
    assert await ending.output() == "before\nafter\n"
    assert sorted(lines_of("ledger")) == ["doomed", "ending", "late", "waiting"]
    assert [worker.poll() for worker in workers] == [None, None]


async def test_a_killed_runs_unsent_job_is_sent_only_once_someone_waits_on_it(
    temporal, queue, start_worker, launch, store
):
    start_worker(queue)
    body = f"""
        lines = [{ledgered("sent")!r}, "echo unsent >> ledger"]
        group = await session.run_all(lines, limit=1, key="both", queue={queue!r})
        await session.wait((await group.jobs())[0].printed("before"))
        crash()
    """
    assert launch(script(body)).wait() == -signal.SIGKILL
    Path("go").touch()

    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        sent, unsent = await runtime.job("job-1"), await runtime.job("job-2")

        async def has_settled():
            return (await sent.info()).settled

        await soon(has_settled)  # A wait on it would wake its run.
        await (await session.run("echo other >> ledger", queue=queue)).wait()
        assert (await unsent.info()).status == "queued"
        assert lines_of("ledger") == ["sent", "other"]
        await unsent.wait()
    assert lines_of("ledger") == ["sent", "other", "unsent"]
