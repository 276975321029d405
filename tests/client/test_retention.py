"""`retain` prunes old settled work in the background."""

import asyncio
from datetime import timedelta

import pytest
import trio

import callboard
from tests.client.work import echo, nap
from tests.support import CALLBOARD, cli, cli_json, eventually, kill_daemon, soon

DAY = 86400


async def ids(runtime):
    return sorted(job.id for job in await runtime.jobs())


async def test_old_work_goes_and_live_or_recent_work_stays(autojump_clock):
    async with callboard.open_runtime(None, retain=timedelta(days=1)) as runtime:
        session = await runtime.session()
        old = await session.spawn(nap, 0)
        recent = await session.spawn(nap, DAY / 2)
        live = await session.spawn(nap, 10 * DAY)
        await trio.sleep(DAY - 60)
        assert await ids(runtime) == [old.id, recent.id, live.id]
        await trio.sleep(2 * 3600)
        assert await ids(runtime) == [recent.id, live.id]
        with pytest.raises(callboard.NotFoundError, match="pruned"):
            await old.info()


async def test_a_workflow_goes_with_what_it_started_and_its_key_runs_again(autojump_clock):
    runs = []

    async def note(item):
        runs.append(item)

    @callboard.workflow(name="order")
    async def order(flow):
        await (await flow.map(note, ["A"])).results()
        await flow.sleep(3 * DAY)

    async with callboard.open_runtime(None, workflows=[order], retain=DAY) as runtime:
        session = await runtime.session()
        for count in (1, 2):
            await (await session.start(order, key="A")).result()
            await (await session.start(order, key="A")).result()
            assert len(runs) == count
            await trio.sleep(2 * DAY)
            assert await ids(runtime) == []


async def test_nothing_goes_by_default(virtual_runtime, virtual, autojump_clock):
    job = await virtual.spawn(nap, 0)
    await trio.sleep(1000 * DAY)
    assert await ids(virtual_runtime) == [job.id]


async def test_an_idle_runtime_is_left_alone_until_there_is_work_again(autojump_clock):
    class Steps(trio.abc.Instrument):
        count = 0

        def before_task_step(self, task):
            self.count += 1

    async with callboard.open_runtime(None, retain=60) as runtime:
        session = await runtime.session()
        for _ in range(2):
            await session.spawn(nap, 0)
            await trio.sleep(300)
            assert await ids(runtime) == []
            trio.lowlevel.add_instrument(steps := Steps())
            await trio.sleep(DAY)
            trio.lowlevel.remove_instrument(steps)
            assert steps.count < 10


@pytest.mark.slow
async def test_a_group_that_is_larger_than_a_step_goes_whole(autojump_clock):
    async with callboard.open_runtime(None, retain=60) as runtime:
        await (await (await runtime.session()).map(nap, [0] * 12_000)).results()
        await trio.sleep(300)
        assert await ids(runtime) == []


@pytest.mark.slow
async def test_an_attached_process_has_its_own_jobs_and_their_output_pruned(owner, store):
    async with callboard.connect(store, retain=1) as runtime:
        job = await (await runtime.session()).run("echo bulky")
        await job.wait()
        assert list(store.rglob(f"{job.id}.*"))
        await soon(lambda: not list(store.rglob(f"{job.id}.*")))
        assert await ids(runtime) == []


@pytest.mark.slow
def test_it_goes_on_under_the_next_owner(store):
    with callboard.sync.connect(store, retain=1) as runtime:
        session = runtime.session()
        assert session.spawn(str, 1).result() == "1"
        kill_daemon(store)
        assert session.spawn(str, 2).result() == "2"
        eventually(lambda: not runtime.jobs())


@pytest.mark.slow
def test_asyncio_and_sync_programs_prune(store):
    async def on_asyncio():
        async with callboard.aio.open_runtime(store, retain=1) as runtime:
            await (await runtime.session()).spawn(echo, 1)
            await asyncio.to_thread(eventually, lambda: not cli_json("ps", "--store", store))

    asyncio.run(on_asyncio())
    with callboard.sync.open_runtime(store, retain=1) as runtime:
        assert runtime.session().spawn(str, 1).result() == "1"
        eventually(lambda: not runtime.jobs())


@pytest.mark.slow
def test_a_daemon_prunes_and_a_pruned_key_runs_again(launch):
    assert "Serving" in launch([CALLBOARD, "serve", "--retain", "1s"]).stdout.readline()
    for count in (1, 2):
        assert cli("run", "--key", "k", "echo x >> ran; wc -l < ran").stdout.split()[0] == str(
            count
        )
        eventually(lambda: not cli_json("ps"))


@pytest.mark.parametrize("retain", [0, -1, True, "7d", float("nan"), timedelta(0)])
async def test_a_bad_age_is_refused_before_a_store_is_made(store, retain):
    with pytest.raises(callboard.InvalidInputError, match="`retain` is a timedelta"):
        async with callboard.open_runtime(store, retain=retain):
            pass
    assert not store.exists()
