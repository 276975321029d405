import pytest
import trio

import callboard
from tests.client.work import echo, nap, statuses


async def test_a_pool_serves_sessions_in_order_of_arrival_and_shows_the_queue(runtime):
    await runtime.pool("gpu", 1)
    gate, ledger, jobs = trio.Event(), [], []

    async def use(n):
        ledger.append(("in", n))
        await gate.wait()
        await trio.lowlevel.checkpoint()
        ledger.append(("out", n))

    for n in range(10):
        session = await runtime.session(f"s{n * 3 % 5}")
        jobs.append(await session.spawn(use, n, pool="gpu"))
    infos = [await job.info() for job in jobs]
    assert [info.queue_position for info in infos] == [None, *range(1, 10)]
    assert infos[1].waiting_for == "pool gpu"
    assert [(p.name, p.running, p.queued) for p in await runtime.pools()] == [("gpu", 1, 9)]

    await jobs[1].cancel()
    assert (await jobs[2].info()).queue_position == 1
    gate.set()
    await session.wait(jobs)
    assert ledger == [(way, n) for n in range(10) if n != 1 for way in ("in", "out")]


async def test_commands_and_functions_share_a_pool_and_a_dead_holder_frees_it(runtime, session):
    await runtime.pool("one", 1)
    holder = await session.run("read line; kill -9 $$", stdin=True, pool="one")
    waiter = await session.spawn(echo, 1, pool="one")
    assert await statuses(holder, waiter) == ["running", "queued"]
    await holder.write("go\n")
    assert await waiter.result() == 1
    assert (await holder.info()).signal == 9


async def test_resizing_starts_jobs_and_stops_none(virtual_runtime, virtual, autojump_clock):
    await virtual_runtime.pool("p", 0)
    jobs = await (await virtual.map(nap, [10, 20, 10], pool="p")).jobs()
    assert await statuses(*jobs) == ["queued"] * 3
    assert (await virtual_runtime.pool("p", 2)).running == 2
    await virtual_runtime.pool("p", 1)
    await trio.sleep(15)
    assert await statuses(*jobs) == ["succeeded", "running", "queued"]


async def test_a_job_held_by_its_limit_does_not_hold_up_the_pool(
    virtual_runtime, virtual, autojump_clock
):
    await virtual_runtime.pool("p", 2)
    await virtual.map(nap, [10, 10], limit=1, pool="p")
    assert await statuses(await virtual.spawn(nap, 10, pool="p")) == ["running"]


async def test_an_unknown_pool_or_a_negative_size_is_refused(runtime, session):
    await runtime.pool("gpu", 1)
    with pytest.raises(callboard.NotFoundError, match=r"no pool named 'gup'.*has: gpu"):
        await session.spawn(echo, 1, pool="gup")
    with pytest.raises(callboard.InvalidInputError, match="size"):
        await runtime.pool("gpu", -1)
