import asyncio
import contextvars
import sqlite3
import sys
from contextlib import closing

import pytest

import callboard
from callboard import aio
from tests.client.hosts.loops import forever, on_asyncio, until

WHO = contextvars.ContextVar("who")


async def double(n):
    await asyncio.sleep(0)
    return 2 * n


async def fail():
    raise ValueError("no good")


async def tidy(begun, log):
    try:
        begun.set()
        await forever()
    finally:
        await asyncio.sleep(0.02)
        log.append("tidied")


@on_asyncio
async def test_the_main_api_works(place):
    async with place(aio) as rt:
        session = await rt.session("test")
        cat = await session.run("cat", stdin=True)
        await cat.write("one\ntwo\n")
        await cat.close_stdin()
        assert [line async for line in cat.follow()] == ["one\n", "two\n"]
        numbers = await session.map(double, range(5), limit=2)
        assert sorted([await job.result() async for job in numbers.as_completed()])[-1] == 8
        assert await numbers.results() == [0, 2, 4, 6, 8]
        assert await (await session.spawn(len, "abc")).result() == 3
        assert await (await session.spawn(lambda: double(4))).result() == 8
        assert (await session.wait(cat, numbers)).ok
        async with session.group("all") as block:
            member = await block.spawn(double, 1)
        assert block.outcome.ok and (await member.info()).status == "succeeded"
        async with session.group("race", mode="any") as race:
            slow, fast = await race.spawn(forever), await race.spawn(double, 1)
        assert race.winner == fast and (await slow.info()).status == "cancelled"
        assert (await anext(rt.events(0, job=cat.id, type="job.ended")))["type"] == "job.ended"


@on_asyncio
async def test_errors_keep_their_types_and_a_failed_job_can_be_retried(place):
    async with place(aio) as rt:
        session = await rt.session("test")
        job = await session.spawn(fail)
        with pytest.raises(callboard.JobError, match="no good") as raised:
            await job.result()
        assert raised.value.info.error.traceback.count("File ") == 1
        await job.retry()
        assert (await job.wait()).attempt == 2
        with pytest.raises(callboard.NotFoundError):
            await rt.job("job-99")
        await session.spawn(forever, key="k")
        with pytest.raises(callboard.KeyConflictError):
            await session.spawn(double, 1, key="k")


@on_asyncio
async def test_a_coroutine_job_lives_on_the_hosts_loop(place):
    queue, loop = asyncio.Queue(), asyncio.get_running_loop()

    async def work():
        assert asyncio.get_running_loop() is loop
        inner = await session.spawn(double, await queue.get())
        return [WHO.get(), callboard.current_job().id, await inner.result()]

    async with place(aio) as rt:
        session = await rt.session("test")
        WHO.set("caller")
        job = await session.spawn(work)
        queue.put_nowait(21)
        assert await job.result() == ["caller", job.id, 42]


@on_asyncio
async def test_a_result_is_what_the_job_returned_though_the_host_changes_it_later(store):
    async def work():
        shared = ["as returned"]
        asyncio.get_running_loop().call_soon(shared.clear)
        return shared

    async with aio.open_runtime(store) as rt:
        assert await (await (await rt.session()).spawn(work)).result() == ["as returned"]


@on_asyncio
async def test_a_job_cleans_up_before_its_cancel_time_out_or_close_is_over(place):
    begun, log = asyncio.Event(), []
    async with place(aio) as rt:
        session = await rt.session("test")
        job = await session.spawn(tidy, begun, log)
        await begun.wait()
        await job.cancel()
        assert (await job.info()).status == "cancelled" and log == ["tidied"]
        begun, log = asyncio.Event(), []
        job = await session.spawn(tidy, begun, log, timeout=0.1)
        assert (await job.wait()).status == "timed_out"
        assert log == ["tidied"] or not begun.is_set()
        begun, log = asyncio.Event(), []
        await session.spawn(tidy, begun, log)
        await begun.wait()
    assert log == ["tidied"]
    assert len(asyncio.all_tasks()) <= 2  # This test, and its time limit.


@on_asyncio
async def test_a_job_that_exits_or_cancels_itself_ends_only_itself(place):
    async def leave():
        sys.exit(3)

    async def give_up():
        raise asyncio.CancelledError

    async with place(aio) as rt:
        session = await rt.session("test")
        assert (await (await session.spawn(leave)).wait()).error.type == "SystemExit"
        assert (await (await session.spawn(give_up)).wait()).status == "cancelled"
        assert await (await session.spawn(double, 1)).result() == 2


@on_asyncio
async def test_cancelling_a_task_cancels_its_call_and_wait_but_not_the_job(place):
    async with place(aio) as rt:
        session, gate = await rt.session("test"), asyncio.Event()
        job = await session.spawn(gate.wait)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.01):
                await job.result()
        for _ in range(10):
            with pytest.raises(ExceptionGroup):
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(session.wait(job))

                    async def waiting():
                        return any(each.status == "waiting" for each in await session.waits())

                    await until(waiting)
                    await session.waits()  # By now the task has its wait's id.
                    raise ValueError
            assert {each.status for each in await session.waits()} == {"cancelled"}
        gate.set()
        assert await job.result() is True


@on_asyncio
async def test_no_member_outlives_a_block_that_is_cancelled_as_it_starts_one(place):
    async def block():
        async with session.group("block") as group:
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
            await group.spawn(forever)

    async with place(aio) as rt:
        session = await rt.session("test")
        for _ in range(20):
            await asyncio.wait([asyncio.create_task(block())])
            assert await session.jobs(["queued", "running"]) == []


@on_asyncio
async def test_a_block_cancelled_again_and_again_still_closes_first(store):
    begun, log = asyncio.Event(), []

    async def host():
        async with aio.open_runtime(store) as rt:
            await (await (await rt.session()).spawn(tidy, begun, log)).wait()

    task = asyncio.create_task(host())
    await begun.wait()
    while task.cancel():  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    assert task.cancelled() and log == ["tidied"]


@on_asyncio
async def test_a_cancel_at_any_point_of_opening_frees_the_store(store):
    async def host():
        async with aio.open_runtime(store):
            await forever()

    for delay in (0, 0.0005, 0.002, 0.005, 0.02):
        task = asyncio.create_task(host())
        await asyncio.sleep(delay)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
    async with aio.open_runtime(store, serve=False) as rt:
        assert rt.url is None


@on_asyncio
async def test_the_loop_runs_on_while_a_call_is_held_up(store):
    async with aio.open_runtime(store) as rt:
        (journal,) = (path.with_name(path.name[:-4]) for path in store.glob("*-wal"))
        with closing(sqlite3.connect(journal)) as other:
            other.execute("BEGIN IMMEDIATE")
            call = asyncio.create_task(rt.session("test"))
            await asyncio.sleep(0.05)
            assert not call.done()
        assert (await call).name == "test"


@on_asyncio
async def test_calls_in_flight_and_later_ones_fail_when_the_runtime_closes(place):
    async def keep_asking():
        while True:
            await rt.sessions()

    async with place(aio) as rt:
        calls = [asyncio.create_task(keep_asking()) for _ in range(20)]
        calls.append(asyncio.create_task(anext(rt.events(type="never"))))
        await rt.sessions()
    for call in (*calls, rt.session("late")):
        with pytest.raises(callboard.CallboardError, match="closed"):
            await call


@on_asyncio
async def test_a_failed_open_raises_its_own_error(store):
    store.write_text("a file")
    for block in (aio.open_runtime, aio.connect):
        with pytest.raises(callboard.StoreError, match="store"):
            async with block(store):
                pass


@on_asyncio
async def test_two_runtimes_share_a_loop_and_an_exception_leaves_both_unwrapped(store):
    mine = KeyError("mine")
    with pytest.raises(KeyError) as raised:
        async with aio.open_runtime(store) as one, aio.open_runtime(None) as two:
            first = await (await one.session()).map(double, range(3000))
            second = await (await two.session()).spawn(first.results)
            assert await second.result() == list(range(0, 6000, 2))
            raise mine
    assert raised.value is mine
