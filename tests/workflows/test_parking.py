"""Parking, pausing and cancelling."""

import asyncio
import threading

import pytest
import trio

import callboard
from tests.support import soon
from tests.workflows.watching import until_parked, until_receiving


async def test_a_parked_workflow_holds_nothing_and_its_finally_does_nothing(
    in_memory, autojump_clock
):
    done, entered = [], []

    async def note(what):
        done.append(what)

    @callboard.workflow
    async def order(flow):
        entered.append(trio.current_time())
        try:
            await flow.sleep(3600)
            with pytest.raises(TimeoutError):
                await flow.receive("approved", timeout=86400)
        finally:
            with trio.CancelScope(shield=True):
                await flow.step(note, "refund")
        return await flow.now()

    async with in_memory(order) as (rt, session):
        await rt.pool("one", 1)
        jobs = [await session.start(order, pool="one") for _ in range(2)]
        await trio.sleep(60)
        assert (len(entered), done) == (2, [])
        assert "a timer with 5" in (await jobs[0].info()).waiting_for
        assert [each for each in await rt.actors() if each.kind == "job"] == []
        await trio.sleep(7200)
        assert "the message 'approved'" in (await jobs[0].info()).waiting_for
        assert await jobs[0].result() - (await jobs[0].info()).started_at == pytest.approx(90000)
        await jobs[1].wait()
    assert (len(entered), done) == (6, ["refund"] * 2)


async def test_it_parks_on_children_waits_and_branches(in_memory, autojump_clock):
    @callboard.workflow
    async def child(flow, seconds):
        await flow.sleep(seconds)
        return seconds

    @callboard.workflow
    async def order(flow):
        jobs = [await flow.start(child, seconds) for seconds in (100, 200)]
        async with trio.open_nursery() as nursery:
            nursery.start_soon(jobs[0].wait)
            nursery.start_soon(flow.receive, "end")
        outcome = await flow.wait(callboard.timer(1000), jobs[1])
        return outcome.ok, [await job.result() for job in jobs]

    async with in_memory(order, child) as (_, session):
        job = await session.start(order)
        assert (await until_parked(job)).waiting_for == "the message 'end', or job-2"
        await job.signal("end")
        await trio.sleep(500)
        assert (await job.info()).waiting_for == "wait-1"
        assert await job.result() == (True, [100, 200])
        assert len(await session.jobs()) == 3


async def test_it_parks_between_the_jobs_of_a_group_and_on_news(in_memory, autojump_clock):
    @callboard.workflow
    async def child(flow, seconds):
        await flow.sleep(seconds)

    @callboard.workflow
    async def order(flow):
        jobs = [await flow.start(child, seconds) for seconds in (200, 100)]
        group = await flow.session.create_group("both", *jobs)
        ids = [job.id async for job in group.as_completed()]
        await flow.session.call("wait_create", {"ids": ["signal:ready"]})
        return ids, await flow.session.next_wake()

    async with in_memory(order, child) as (_, session):
        job = await session.start(order)
        assert (await until_parked(job)).waiting_for == "the next job of a group"
        await trio.sleep(500)
        assert (await job.info()).waiting_for == "its session's news"
        await session.signal("ready")
        ids, news = await job.result()
    assert ids == ["job-3", "job-2"]
    assert "ready" in news


async def test_it_does_not_park_over_a_deadline_or_a_bare_await_on_trio(in_memory, autojump_clock):
    @callboard.workflow
    async def order(flow):
        with trio.move_on_after(100):
            await flow.receive("never")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(flow.receive, "never")
            await trio.sleep(100)
            nursery.cancel_scope.cancel()
        return "done"

    async with in_memory(order) as (_, session):
        with trio.fail_after(1000):
            assert await (await session.start(order)).result() == "done"


async def test_leaving_the_block_lets_a_step_finish_and_starts_no_other(deploy):
    done, begun = [], trio.Event()

    async def note(what):
        begun.set()
        await trio.sleep(0.1)
        done.append(what)

    @callboard.workflow
    async def order(flow):
        try:
            await flow.step(note, "charge")
            await flow.step(note, "ship")
        except BaseException:
            with trio.CancelScope(shield=True):
                await flow.step(note, "refund")
            raise

    with pytest.raises(ZeroDivisionError):
        async with deploy(order) as (rt, session):
            job = await session.start(order)
            await begun.wait()
            raise ZeroDivisionError
    assert done == ["charge"]
    async with deploy(order) as (rt, session):
        await (job := await rt.job(job.id)).result()
        assert not any(step.may_have_run for step in await job.steps())
    assert done == ["charge", "ship"]


@pytest.mark.slow
async def test_a_step_that_outlasts_the_grace_is_cut_off_and_marked(deploy):
    marks, begun = [], trio.Event()

    async def charge():
        marks.append(callboard.current_step().may_have_run)
        if not begun.is_set():
            begun.set()
            await trio.sleep_forever()

    @callboard.workflow
    async def order(flow):
        await flow.step(charge)

    async with deploy(order) as (rt, session):
        job = await session.start(order)
        await begun.wait()
    async with deploy(order) as (rt, session):
        await (await rt.job(job.id)).result()
    assert marks == [False, True]


def test_unwinding_on_asyncio_is_one_cancel_from_the_top(store):
    seen = []

    @callboard.workflow
    async def order(flow):
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(flow.receive("end"))
            seen.append("went on")
        finally:
            await asyncio.sleep(0.05)
            seen.append("cleaned up")

    async def main():
        async with callboard.aio.open_runtime(store, workflows=[order]) as rt:
            await until_receiving(await (await rt.session()).start(order))

    asyncio.run(main())
    assert seen == ["cleaned up"]


def test_asyncio_ending_every_task_is_a_pause(store):
    done, blocks = [], []

    @callboard.workflow
    async def order(flow):
        try:
            await flow.receive("end")
        except asyncio.CancelledError:
            await flow.step(done.append, "refund", key="refund")
            raise

    async def serve(started):
        async with callboard.aio.open_runtime(store, workflows=[order]) as rt:
            await until_receiving(await (await rt.session()).start(order))
            started.set()
            await asyncio.Event().wait()

    async def main():
        blocks.append(asyncio.create_task(serve(started := asyncio.Event())))
        await started.wait()

    asyncio.run(main())
    with callboard.sync.open_runtime(store) as rt:
        assert [step.status for step in rt.job("job-1").steps()] == ["begun"]
        assert (rt.job("job-1").info().status, done) == ("running", [])


async def test_a_message_that_comes_after_the_deadline_is_too_late(deploy):
    @callboard.workflow
    async def order(flow):
        try:
            return await flow.receive("end", timeout=0.3)
        except TimeoutError:
            return "late"

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    await trio.sleep(0.3)
    async with deploy() as (rt, session):
        if not (await (job := await rt.job(job.id)).info()).settled:
            await job.signal("end", "in time")
    async with deploy(order) as (rt, session):
        assert await (await rt.job(job.id)).result() == "late"


@pytest.mark.parametrize("held", [True, False])
async def test_cancelling_it_cancels_what_it_started(deploy, held):
    @callboard.workflow
    async def child(flow):
        await flow.run("sleep 600")
        await flow.receive("end")

    @callboard.workflow
    async def order(flow):
        await flow.start(child)
        await flow.run_all(["sleep 600"])
        await flow.spawn(trio.sleep, 600)
        await flow.receive("end")

    async with deploy(order, child) as (rt, session):
        await until_receiving(job := await session.start(order))
        await until_receiving(await rt.job("job-2"))
    async with deploy(*[order, child] * held) as (rt, session):
        assert [info.settled for info in await session.jobs()] == [False] * 5
        await (await rt.job(job.id)).cancel()
        assert [info.status for info in await session.jobs()] == ["cancelled"] * 5


async def test_a_cancel_waits_for_the_jobs_of_a_child_that_has_ended(deploy, tmp_path):
    ready = tmp_path / "ready"

    @callboard.workflow
    async def child(flow):
        await flow.run(f"trap 'sleep 0.1; exit' TERM; touch '{ready}'; sleep 600 & wait")
        await flow.receive("end")

    @callboard.workflow
    async def order(flow):
        await flow.start(child)
        await flow.receive("end")

    async with deploy(order, child) as (rt, session):
        await until_receiving(job := await session.start(order))
        await until_receiving(await rt.job("job-2"))
        await soon(trio.Path(ready).exists)
    async with deploy() as (rt, session):
        await (await rt.job(job.id)).cancel()
        assert [info.status for info in await session.jobs()] == ["cancelled"] * 3


async def test_a_plain_def_is_cancelled_where_it_blocks(deploy):
    unwound = threading.Event()

    @callboard.workflow
    def order(flow):
        try:
            flow.receive("end")
        finally:
            unwound.set()

    async with deploy(order) as (_, session):
        await until_receiving(job := await session.start(order))
        await session.cancel()
        assert (await job.info()).status == "cancelled"
        assert unwound.wait(30)


async def test_its_timeout_counts_while_it_is_parked(in_memory, autojump_clock):
    @callboard.workflow
    async def order(flow):
        await flow.receive("never")

    async with in_memory(order) as (_, session):
        info = await (await session.start(order, timeout=3600)).wait()
    assert (info.status, info.elapsed_s) == ("timed_out", pytest.approx(3600))
