import os
import sqlite3
from contextlib import closing
from functools import partial

import pytest
import trio
import trio.testing

import callboard
from tests.support import lines_of, run_script


def disk_used(store):
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file())


async def test_pruning_gives_disk_back_and_never_reuses_an_id(store):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session()
        await (await session.map(lambda _: os.urandom(5000).hex(), range(500))).results()
        await (await session.run("head -c 5000000 /dev/zero", max_output=4_000_000)).wait()
    assert disk_used(store) > 8_000_000
    async with callboard.open_runtime(store) as runtime:
        assert (await runtime.prune()).removed["job"] == 501
        assert disk_used(store) < 200_000
        with pytest.raises(callboard.NotFoundError, match="job-7 has been pruned"):
            await runtime.job("job-7")
    async with callboard.open_runtime(store) as runtime:
        assert (await (await runtime.session()).run("true")).id == "job-502"


async def test_pruning_leaves_what_live_work_names(runtime, session):
    done = await session.run("echo kept")
    loose = await session.run("true")
    group = await session.map(trio.sleep, [0, 600])
    await session.wait(done, loose, (await group.jobs())[0])
    wait = await session.create_wait(done, callboard.signal("go"))
    assert (await runtime.prune()).removed["job"] == 1
    assert await done.output() == "kept\n"
    assert (await group.info()).counts["succeeded"] == 1
    await session.signal("go")
    assert (await wait.outcome()).ok


async def test_an_environment_goes_with_its_last_job(runtime, session, store):
    gone = await session.run("true", env={"SECRET": "hunter-one"})
    queued = await session.run("echo $SECRET", env={"SECRET": "two"}, after=callboard.signal("go"))
    await gone.wait()
    await runtime.prune()
    assert not any(b"hunter-one" in p.read_bytes() for p in store.rglob("*") if p.is_file())
    await session.signal("go")
    await queued.wait()
    assert await queued.output() == "two\n"


async def test_pruning_can_be_limited_by_age_and_session(virtual_runtime, autojump_clock):
    names = ("a", "a/child", "ab")
    sessions = [await virtual_runtime.session(name) for name in names]
    for session in sessions:
        await (await session.spawn(trio.sleep, 0)).wait()
    await trio.sleep(100)
    await (await sessions[0].spawn(trio.sleep, 0)).wait()
    await virtual_runtime.prune(older_than=50, session="a")
    assert [job.id for job in await virtual_runtime.jobs()] == ["job-3", "job-4"]


@pytest.mark.parametrize(("everything", "times"), [(False, 1), (True, 2)])
def test_pruning_spares_what_a_crashed_run_can_resume(everything, times):
    step = "await (await session.run('echo x >> ledger', key='k')).wait()\n"
    run_script(step + "crash()")
    pruned = run_script(f"print((await rt.prune(everything={everything})).kept_jobs)")
    assert pruned.stdout == f"{2 - times}\n"
    run_script(step)
    assert len(lines_of("ledger")) == times


async def test_pruning_leaves_the_members_of_a_group_that_is_still_being_saved(store):
    async with callboard.open_runtime(store) as runtime:
        job = await (await runtime.session()).spawn(abs, -1)
        await job.wait()
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session()
        with closing(sqlite3.connect(store / "journal.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            async with trio.open_nursery() as nursery:
                for call in (
                    [runtime.pool, "p", 1],
                    [runtime.prune],
                    [session.create_group, "g", job.id],
                ):
                    nursery.start_soon(*call)
                    await trio.testing.wait_all_tasks_blocked()
                other.execute("ROLLBACK")
        assert [each.id for each in await session.jobs()] == [job.id]


async def test_a_job_that_stays_can_be_retried_whether_or_not_its_dependency_was_met(owner):
    session = await owner.session()
    first = await session.run("test -e fixed")
    unmet = await session.run("echo ran", after=callboard.any_of(first, successes=True))
    met = await session.run("echo again >> ledger", after=callboard.timer(0))
    await session.wait(unmet, met)
    await session.create_wait(first, unmet, met, callboard.signal("never"))
    assert (await owner.prune()).removed == {"wait": 2}
    await met.retry()
    await met.result()
    assert lines_of("ledger") == ["again", "again"]
    await unmet.retry()
    assert (await unmet.wait()).status == "cancelled"
    await trio.Path("fixed").touch()
    await first.retry()
    await unmet.retry()
    assert (await unmet.wait()).ok


async def test_an_environment_that_is_taken_up_during_a_pruning_stays(owner, store):
    gone, kept = await owner.session("gone"), await owner.session("kept")
    await (await gone.run("true", env={"WORD": "shared"})).wait()
    await (await kept.map(trio.sleep, [0] * 3000)).results()
    pruning = owner.events((await owner.snapshot(limit=1)).seq, type="store.pruned")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(owner.prune, session="gone"))
        await anext(pruning)
        for _ in range(4):  # Into its search of the jobs that stay.
            await trio.lowlevel.checkpoint()
        await kept.run("true", env={"WORD": "shared"}, after=callboard.signal("go"))
    assert any(b"WORD=shared" in path.read_bytes() for path in (store / "job-env").iterdir())
