import asyncio
import contextvars
import threading

import pytest
import trio

import callboard
from callboard import aio, sync
from tests.client.work import echo, statuses

WHO = contextvars.ContextVar("who")


async def test_results_are_in_the_order_of_the_calls_whatever_starts_them(session):
    async with session.group("mixed") as group:
        for n in range(3):
            assert group.start_soon(echo, n) is None
        group.start_soon(abs, -3)
        await group.spawn(echo, 4)
        group.start_soon(lambda: 5)
    assert await group.results() == [0, 1, 2, 3, 4, 5]
    assert group.outcome.ok
    assert [(await job.info()).label for job in await group.jobs()][2:4] == ["echo", "abs"]


async def test_a_job_starts_with_no_further_call(session):
    began = trio.Event()

    async def begin():
        began.set()
        await trio.sleep_forever()

    async with session.group("early") as group:
        group.start_soon(begin)
        await began.wait()
        assert await statuses(*await group.jobs()) == ["running"]
        await group.cancel()


async def test_a_loop_of_calls_is_saved_in_one_step(runtime, session):
    async with session.group("many") as group:
        for n in range(50):
            group.start_soon(echo, n)
    assert len({(await job.info()).queued_at for job in await group.jobs()}) == 1


async def test_no_later_request_overtakes_it(runtime, session):
    async with session.group("seen") as group:
        other = await runtime.group(group.id)
        group.start_soon(trio.sleep_forever)
        assert (await other.info()).total == 1
        group.start_soon(trio.sleep_forever)
        await other.cancel()
    assert await statuses(*await group.jobs()) == ["cancelled"] * 2


async def test_each_job_has_the_context_of_its_own_call(session):
    async with session.group("contexts") as group:
        for name in "abc":
            WHO.set(name)
            group.start_soon(WHO.get)
    assert await group.results() == ["a", "b", "c"]


async def test_members_add_members_from_tasks_and_threads(session):
    async def in_a_task(depth):
        group.start_soon(in_a_thread, depth - 1)
        return depth

    def in_a_thread(depth):
        if depth:
            group.start_soon(in_a_task, depth - 1)
        return depth

    async with session.group("crawl") as group:
        group.start_soon(in_a_task, 5)
    assert await group.results() == [5, 4, 3, 2, 1, 0]


async def test_a_keyed_function_keeps_keyed_work_that_an_ended_member_began(store):
    calls = []

    async def dear():
        calls.append("dear")

    async def leaf(session):
        await (await session.spawn(dear, key="dear")).result()

    async def pass_on(group, session):
        group.start_soon(leaf, session)

    async def script():
        async def outer():
            async with session.group("relay", check=True) as group:
                group.start_soon(pass_on, group, session)
            halfway.set()
            await trio.sleep_forever()

        async with callboard.open_runtime(store, serve=False) as rt:
            session, halfway = await rt.session("test"), trio.Event()
            await session.spawn(outer, key="outer")
            await halfway.wait()

    await script()
    await script()
    assert calls == ["dear"]


async def test_the_limit_holds(virtual, autojump_clock):
    async with virtual.group("slow", limit=2) as group:
        for _ in range(6):
            group.start_soon(trio.sleep, 10)
    assert trio.current_time() == pytest.approx(30)


async def test_an_exception_in_the_block_leaves_every_job_saved_and_cancelled(session):
    with pytest.raises(ZeroDivisionError):
        async with session.group("broken") as group:
            group.start_soon(trio.sleep_forever)
            raise ZeroDivisionError
    assert await statuses(*await group.jobs()) == ["cancelled"]


async def test_so_does_a_cancel_of_the_block(session):
    with trio.CancelScope() as scope:
        async with session.group("cancelled") as group:
            scope.cancel()
            group.start_soon(trio.sleep_forever)
    assert await statuses(*await group.jobs()) == ["cancelled"]


async def test_wrong_calls_are_refused_at_once(session):
    group = session.group("closed")
    with pytest.raises(callboard.CallboardError, match="only inside"):
        group.start_soon(echo, 1)
    async with group:
        with pytest.raises(callboard.InvalidInputError, match="coroutine object"):
            group.start_soon(echo(1))
        group.start_soon(echo, 1)
    with pytest.raises(callboard.CallboardError, match="only inside"):
        group.start_soon(echo, 2)
    assert await group.results() == [1]


async def test_a_refusal_is_raised_by_the_group_and_stops_the_later_jobs(session):
    def unnameable():
        pass

    unnameable.__qualname__ = "x" * 2000
    with pytest.raises(callboard.InvalidInputError, match="function"):
        async with session.group("refused") as group:
            group.start_soon(trio.sleep_forever)
            group.start_soon(unnameable)
            group.start_soon(echo, 1)
            with pytest.raises(callboard.InvalidInputError, match="function"):
                await group.results()
            with pytest.raises(callboard.InvalidInputError, match="function"):
                group.start_soon(echo, 2)
    assert [job.status for job in await session.jobs()] == ["cancelled"]


def test_on_asyncio_its_jobs_run_on_the_hosts_loop(store):
    async def main():
        loop, began = asyncio.get_running_loop(), asyncio.Event()

        async def job(n):
            began.set()
            return n, asyncio.get_running_loop() is loop

        async with aio.open_runtime(store) as rt:
            async with (await rt.session()).group("hosted") as group:
                group.start_soon(job, 0)
                await began.wait()
                group.start_soon(job, 1)
            return await group.results()

    assert asyncio.run(main()) == [(0, True), (1, True)]


def test_a_sync_program_may_call_it_from_many_threads(store):
    def add(first):
        for n in range(first, first + 50):
            group.start_soon(abs, -n)

    with sync.open_runtime(store) as rt:
        with rt.session().group("threads") as group:
            threads = [threading.Thread(target=add, args=[first]) for first in (0, 50, 100)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        assert sorted(group.results()) == list(range(150))


async def test_a_workflow_is_told_to_use_spawn(store):
    @callboard.workflow
    async def order(flow):
        async with flow.group("recorded") as group:
            group.start_soon(echo, 1)

    async with callboard.open_runtime(store, workflows=[order]) as rt:
        job = await (await rt.session()).start(order)
        with pytest.raises(callboard.JobError, match=r"await group\.spawn"):
            await job.result()
