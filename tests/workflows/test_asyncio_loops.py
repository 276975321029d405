"""What asyncio's own timers and futures do to a workflow, on the standard loop and on uvloop."""

import asyncio
from contextlib import AsyncExitStack

import anyio
import pytest
import uvloop

import callboard
from tests.workflows.watching import finish, until_parked, until_receiving

on_each_loop = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])


@pytest.mark.slow
@on_each_loop
def test_only_those_park_whose_every_branch_is_seen(store, run):
    gate, entered, outside = asyncio.Event(), [], []

    async def in_a_group(flow):
        async with asyncio.TaskGroup() as group:
            group.create_task(flow.receive("end"))

    async def after_a_timeout(flow):
        async with asyncio.timeout(600):
            await asyncio.sleep(0.01)
        await flow.receive("end")

    async def under_a_timeout(flow):
        async with asyncio.timeout(600):
            await flow.receive("end")

    async def under_a_stack(flow):
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(asyncio.timeout(600))
            await flow.receive("end")

    async def under_anyio(flow):
        with anyio.fail_after(600):
            await flow.receive("end")

    async def with_a_callback(flow):
        asyncio.get_running_loop().call_later(600, asyncio.current_task().cancel)
        await flow.receive("end")

    async def with_a_stray_task(flow):
        task = asyncio.create_task(gate.wait())
        await flow.receive("end")
        await task

    def receiving(flow):
        return asyncio.create_task(flow.receive("end"))

    parking = {
        "alone": lambda flow: flow.receive("end"),
        "gather": lambda flow: asyncio.gather(flow.receive("end")),
        "wait": lambda flow: asyncio.wait([receiving(flow)]),
        "task": receiving,
        "group": in_a_group,
        "after": after_a_timeout,
    }
    staying = {
        "wait_for": lambda flow: asyncio.wait_for(flow.receive("end"), 600),
        "timed wait": lambda flow: asyncio.wait([receiving(flow)], timeout=600),
        "timeout": under_a_timeout,
        "stack": under_a_stack,
        "anyio": under_anyio,
        "callback": with_a_callback,
        "bare": lambda flow: asyncio.gather(flow.receive("end"), gate.wait()),
        "gathers another's": lambda flow: asyncio.gather(flow.receive("end"), *outside),
        "waits for another's": lambda flow: asyncio.wait([receiving(flow), *outside]),
        "stray": with_a_stray_task,
    }

    @callboard.workflow
    async def order(flow, how):
        entered.append(how)
        await (parking | staying)[how](flow)

    @callboard.workflow
    def in_a_thread(flow):
        entered.append("thread")
        flow.receive("end")

    async def main():
        outside.append(asyncio.create_task(gate.wait()))
        async with callboard.aio.open_runtime(store, workflows=[order, in_a_thread]) as rt:
            session = await rt.session()
            kept = [await session.start(order, how) for how in staying]
            parked = [await session.start(order, how) for how in parking]
            parked.append(await session.start(in_a_thread))
            for job in parked:
                await until_parked(job)
            found = zip(staying, [await job.info() for job in kept], strict=True)
            wrongly = [how for how, info in found if info.waiting_for]
            gate.set()
            for job in parked if wrongly else kept + parked:
                await finish(rt, job)
            return wrongly

    assert run(main()) == []
    assert sorted(entered) == sorted([*staying, *[*parking, "thread"] * 2])


async def waits_a_while(task, gate):
    _, pending = await asyncio.wait([task], timeout=0.02)
    gate.set()
    await task
    return len(pending)


async def polls(task, gate):
    looks = 0
    while not task.done():
        await asyncio.sleep(0.02)
        if (looks := looks + 1) == 3:
            gate.set()
    return min(looks, 3)


@on_each_loop
@pytest.mark.parametrize(("watch", "saw"), [(waits_a_while, 1), (polls, 3)])
def test_a_time_out_that_cancels_nothing_comes_first_at_a_replay_too(store, run, watch, saw):
    gate, seen = asyncio.Event(), []

    @callboard.workflow
    async def order(flow):
        seen.append(await watch(asyncio.create_task(flow.step(gate.wait)), gate))
        await flow.receive("end")

    async def main():
        async with callboard.aio.open_runtime(store, workflows=[order], serve=False) as rt:
            await until_receiving(job := await (await rt.session()).start(order))
        async with callboard.aio.open_runtime(store, workflows=[order], serve=False) as rt:
            await finish(rt, job)

    run(main())
    assert seen == [saw, saw]
