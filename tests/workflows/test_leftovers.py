"""What copying a store, pruning it and cancelling between attempts do to a workflow's work."""

import shutil

import pytest
import trio

import callboard
from callboard.copies import backup
from tests.workflows.watching import finish, until_receiving


async def test_a_copied_store_runs_no_workflow_of_the_original_unasked(deploy, store):
    @callboard.workflow
    async def order(flow):
        await flow.spawn(trio.sleep, 600)
        await flow.receive("end")
        return "shipped"

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
        await session.start("unregistered")
        schedule = await session.schedule(workflow="order", every=3600)
    shutil.copytree(store, "copy")
    async with callboard.open_runtime("copy", workflows=[order], serve=False) as rt:
        assert {info.id: info.status for info in await rt.jobs()} == {
            "job-1": "lost",
            "job-2": "lost",
            "job-3": "cancelled",
        }
        [copied] = await (await rt.session("shop")).schedules()
        assert (copied.id, copied.status) == (schedule.id, "paused")
        await (await rt.job(job.id)).retry()
        assert await finish(rt, job) == "shipped"
    shutil.move(store, "moved")
    async with callboard.open_runtime("moved", workflows=[order], serve=False) as rt:
        assert await finish(rt, job) == "shipped"


async def test_a_cancel_between_attempts_reaches_what_it_started(in_memory, autojump_clock):
    @callboard.workflow
    async def order(flow):
        await flow.start("unregistered")
        raise ConnectionError

    async with in_memory(order) as (rt, session):
        job = await session.start(order, retries=1, backoff=300)
        await trio.sleep(100)
        assert (await job.info()).earlier_attempts
        await job.cancel()
        assert [info.status for info in await rt.jobs()] == ["cancelled", "cancelled"]


@pytest.mark.parametrize("kept_by", ["its parent", "its group"])
async def test_a_failed_workflow_that_pruning_spares_keeps_its_jobs(deploy, kept_by):
    is_broken = True

    def check():
        if is_broken:
            raise ConnectionError

    @callboard.workflow
    async def order(flow):
        job = await flow.spawn(abs, -1)
        await job.wait()
        await flow.step(check)
        return await job.result()

    @callboard.workflow
    async def batch(flow):
        await (await flow.start(order)).wait()
        raise ConnectionError

    async with deploy(order, batch) as (rt, session):
        await (top := await session.start(batch if kept_by == "its parent" else order)).wait()
        [failed] = [info for info in await rt.jobs() if info.workflow == "order"]
        await session.create_group("kept", top, await session.start("unregistered"))
        await rt.prune()
        is_broken = False
        await (job := await rt.job(failed.id)).retry()
        assert await job.result() == 1


async def test_pruning_a_backup_keeps_what_a_lost_workflow_needs(deploy, store):
    @callboard.workflow
    async def order(flow):
        await (job := await flow.spawn(abs, -1)).wait()
        await flow.receive("end")
        return await job.result()

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    await trio.to_thread.run_sync(backup, store, "copy")
    async with callboard.open_runtime("copy", workflows=[order], serve=False) as rt:
        session = await rt.session("shop")
        await session.create_group("kept", job.id, await session.start("unregistered"))
        await rt.prune()
        await (await rt.job(job.id)).retry()
        assert await finish(rt, job) == 1
