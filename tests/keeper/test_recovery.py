"""The runtime is killed, the world moves on, and the store is opened again."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest
import trio

import callboard
from tests.keeper.keepers import crash_after, gated, keepers_under, kill
from tests.support import is_alive, lines_of, soon

COMMAND = f"echo $$ >> runs; echo $PPID > keeper; echo before; {gated()}; echo after >&2; exit 7"


@asynccontextmanager
async def reopened():
    async with callboard.open_runtime("store") as runtime:
        yield await runtime.job("job-1")


async def crash_during(command, options=""):
    """Returns the keeper's pid."""
    crash_after(
        f"job = await session.run({command!r}, key='it', {options})\n"
        "while not (await job.info()).pid: await trio.sleep(0.005)"
    )
    return int(*await soon(lambda: lines_of("keeper")))


async def test_a_command_that_ended_meanwhile_has_its_true_ending():
    crash_after(
        f"job = await session.run({COMMAND!r})\nawait session.create_wait(job, detach=True)"
    )
    Path("gate").touch()
    await soon(lambda: not keepers_under(Path.cwd()))
    for _ in range(2):
        async with callboard.open_runtime("store") as runtime:
            job = await runtime.job("job-1")
            info = await job.info()
            assert (info.status, info.exit_code, info.attempt) == ("failed", 7, 1)
            assert await job.output(stream="stdout") == "before\n"
            assert await job.output(stream="stderr") == "after\n"
            [wait] = await (await runtime.session("test")).waits()
            assert wait.pending == []
    assert len(lines_of("runs")) == 1


async def test_a_command_that_still_runs_is_joined(store, keeping):
    await crash_during(COMMAND)
    async with callboard.open_runtime(store) as runtime:
        job = await (await runtime.session("test")).run(COMMAND, key="it")
        info = await job.info()
        assert (info.status, info.reused) == ("running", True)
        assert [str(info.pid)] == lines_of("runs")
        Path("gate").touch()
        assert (await job.wait()).exit_code == 7
        assert await job.output() == "before\nafter\n"
    assert len(lines_of("runs")) == 1


async def test_an_adopted_command_can_be_written_to_and_cancelled():
    await crash_during("echo $PPID > keeper; exec cat", "stdin=True, timeout=60")
    async with reopened() as job:
        await job.write("still here\n")
        assert await anext(job.follow()) == "still here\n"
        await job.cancel()
        info = await job.info()
        assert (info.status, info.signal) == ("cancelled", signal.SIGTERM)


async def test_the_keepers_log_stays_small_and_keeps_what_still_runs(store):
    crash_after(
        f"await session.run({COMMAND!r})\n"
        "for _ in range(30):\n"
        "    await (await session.run(['missing' * 15_000])).wait()"
    )
    [log] = store.glob("keeper/*.log")
    assert log.stat().st_size < 3 << 19
    [pid] = await soon(lambda: lines_of("runs"))
    async with reopened() as job:
        assert (await job.info()).pid == int(pid)
        Path("gate").touch()
        assert (await job.wait()).exit_code == 7
    assert lines_of("runs") == [pid]


async def test_the_cap_holds_while_the_runtime_is_dead(store):
    cap, size = 1 << 20, 30 << 20
    command = (
        f"echo $PPID > keeper; {gated()}; echo head; yes | head -c {size}; echo tail; "
        f"touch written; {gated('second')}"
    )
    await crash_during(command, f"max_output={cap}")
    Path("gate").touch()
    await soon(Path("written").exists)
    assert sum(path.stat().st_size for path in store.rglob("job-1.*/*.log")) <= cap // 2
    Path("second").touch()
    async with reopened() as job:
        info, kept = await job.wait(), await job.raw_output()
    assert kept.startswith(b"head\ny\n")
    assert kept.endswith(b"y\ntail\n")
    assert len(kept) <= cap
    assert info.output_bytes == size + 10 == len(kept) + info.dropped_bytes


async def test_a_time_out_ends_an_endless_writer_while_the_runtime_is_dead(store):
    crash_after("await session.run(['yes'], timeout=0.5, max_output=1 << 20)")
    await soon(lambda: not keepers_under(store))
    output = [path for path in store.rglob("*") if "job-1." in str(path) and path.is_file()]
    assert sum(path.stat().st_size for path in output) <= 1 << 20
    async with reopened() as job:
        info = await job.info()
    assert (info.status, info.signal) == ("timed_out", signal.SIGTERM)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can follow a daemon")
async def test_a_command_whose_keeper_is_gone_is_lost_and_its_survivors_are_ended():
    kill(await crash_during(f"(setsid sleep 600 & echo $! > daemon); {COMMAND}"))
    survivors = lines_of("daemon")
    assert is_alive(*survivors)
    async with reopened() as job:
        info = await job.wait()
        assert not any(map(is_alive, survivors + lines_of("runs")))
    assert (info.status, info.exit_code) == ("lost", None)
    assert len(lines_of("runs")) == 1


async def test_a_process_that_has_reused_the_pid_is_never_signalled(store):
    kill(await crash_during(f"echo $$ > runs; echo $PPID > keeper; {gated()}"))
    Path("gate").touch()
    await soon(lambda: not is_alive(*lines_of("runs")))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:  # noqa: ASYNC220
        # A pid cannot be had on demand, so the record is moved to the stranger's.
        [log] = store.glob("keeper/*.log")
        records = [json.loads(line) for line in lines_of(log) if line]
        assert records[-1]["op"] == "spawned"
        records[-1]["pid"] = stranger.pid
        log.write_text("\n".join(map(json.dumps, records)))
        async with reopened() as job:
            assert (await job.wait()).status == "lost"
    assert stranger.returncode == 0


# The commit of the signal starts the job. The instrument kills us before anything follows it.
UNHEARD = """
import sqlite3
first = await session.run("echo $PPID > keeper")
await first.result()
await session.run("echo >> runs; exit 4", after=callboard.signal("go"))
journal = sqlite3.connect("store/journal.db")
class DieOnceStarted(trio.abc.Instrument):
    def before_task_step(self, task):
        query = "SELECT 1 FROM streams WHERE kind = 'job' AND status = 'running'"
        if journal.execute(query).fetchall():
            {first}
            crash()
trio.lowlevel.add_instrument(DieOnceStarted())
await session.signal("go")
await trio.sleep(60)
raise SystemExit("the start was never seen")
"""


async def test_a_start_that_the_keeper_provably_never_heard_runs_once(store):
    crash_after(UNHEARD.format(first="pass"))
    await soon(lambda: not keepers_under(store))
    assert lines_of("runs") == []
    async with callboard.open_runtime(store) as runtime:
        info = await (await runtime.job("job-2")).wait()
    assert (info.exit_code, info.attempt, len(lines_of("runs"))) == (4, 1, 1)


async def test_a_start_that_a_killed_keeper_may_have_heard_is_lost_and_not_run(store):
    crash_after(UNHEARD.format(first="os.kill(int(open('keeper').read()), 9)"))
    async with callboard.open_runtime(store) as runtime:
        assert (await (await runtime.job("job-2")).wait()).status == "lost"
    assert lines_of("runs") == []


@pytest.mark.parametrize("holder", ["running", "killed", "lost"])
async def test_a_pools_order_survives_a_crash_whatever_becomes_of_its_holder(store, holder):
    hold = f"echo $$ > holder; echo $PPID > keeper; {gated()}"
    crash_after(
        "await rt.pool('gpu', 1)\n"
        f"await session.run({hold!r}, pool='gpu')\n"
        "for name in 'dbeac':\n"
        "    turn = f'echo in {name} >> turns; sleep 0.01; echo out {name} >> turns'\n"
        "    await (await rt.session(name)).run(turn, pool='gpu')"
    )
    await soon(lambda: lines_of("keeper"))
    if holder != "running":
        kill(*lines_of("holder" if holder == "killed" else "keeper"))
    async with callboard.open_runtime(store) as runtime:
        if holder == "running":
            await (await runtime.session("test")).create_wait("job-1")  # This wakes their run.
            assert [job.queue_position for job in await runtime.jobs("queued")] == [1, 2, 3, 4, 5]
            Path("gate").touch()
        ended = [await (await runtime.job(job.id)).wait() for job in await runtime.jobs()]
    first = {"running": "succeeded", "killed": "failed", "lost": "lost"}[holder]
    assert [job.status for job in ended] == [first] + ["succeeded"] * 5
    assert lines_of("turns") == [f"{way} {name}" for name in "dbeac" for way in ("in", "out")]


async def test_a_slow_commit_does_not_cost_a_newer_keeper_its_log(owner, store):
    def logs():
        return set(Path(store, "keeper").glob("*.log"))

    session = await owner.session()
    await (await session.spawn(trio.sleep, 0)).wait()
    async with trio.open_nursery() as nursery:
        with closing(sqlite3.connect(Path(store, "journal.db"))) as other:
            other.execute("BEGIN IMMEDIATE")
            nursery.start_soon(session.signal, "held up")
            nursery.start_soon(session.run, "true")
            [first] = await soon(logs)
            await soon(lambda: owner._client._link._core.batch.effects)  # It has been taken on.
            kill(json.loads(first.read_text().split("\n", 99)[-2])["pid"])
            [second] = await soon(lambda: logs() - {first})
    await (await session.run("true")).result()
    assert logs() == {second}
