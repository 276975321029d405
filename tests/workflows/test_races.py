"""A race comes out at a replay as it did the first time."""

import asyncio

import anyio
import pytest
import trio

import callboard
from tests.workflows.watching import finish, until_receiving


async def take(name, seconds, ran):
    ran.append(name)
    await anyio.sleep(seconds)
    return name


async def first_completed(flow, step):
    tasks = [asyncio.create_task(step("slow", 0.2)), asyncio.create_task(step("quick", 0))]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    await asyncio.gather(*tasks)
    return [task.result() for task in done]


async def as_completed(flow, step):
    steps = [step("slow", 0.2), step("quick", 0), step("middle", 0.1)]
    return [await each for each in asyncio.as_completed(steps)]


async def wait_for(flow, step):
    try:
        return await asyncio.wait_for(step("slow", 60), 0.05)
    except TimeoutError:
        return await step("fallback", 0)


async def move_on_after(flow, step):
    with trio.move_on_after(0.05):
        return await step("slow", 60)
    return await step("fallback", 0)


async def first_cancels_the_rest(flow, step):
    won = []

    async def run(work, *args):
        won.append(await work(*args))
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(run, step, "slow", 60)
        group.start_soon(run, flow.receive, "never")
        group.start_soon(run, flow.sleep, 60)
        group.start_soon(run, step, "quick", 0.01)
    return won


@pytest.mark.parametrize(
    ("host", "race", "winner"),
    [
        ("asyncio", first_completed, ["quick"]),
        ("asyncio", as_completed, ["quick", "middle", "slow"]),
        ("asyncio", wait_for, "fallback"),
        ("asyncio", first_cancels_the_rest, ["quick"]),
        ("trio", move_on_after, "fallback"),
        ("trio", first_cancels_the_rest, ["quick"]),
    ],
)
def test_a_replay_has_the_same_winner(store, host, race, winner):
    ran, seen = [], []
    opening = callboard.open_runtime if host == "trio" else callboard.aio.open_runtime

    @callboard.workflow
    async def order(flow):
        seen.append(await race(flow, lambda name, s: flow.step(take, name, s, ran, key=name)))
        await flow.receive("end")

    async def main():
        async with opening(store, workflows=[order], serve=False) as rt:
            await until_receiving(job := await (await rt.session()).start(order))
        async with opening(store, workflows=[order], serve=False) as rt:
            await finish(rt, job)

    anyio.run(main, backend=host)
    assert seen[0] == seen[1]
    assert len(ran) == len(set(ran))
    if race not in (first_completed, as_completed):  # Those depend on the machine's load.
        assert seen[0] == winner


async def test_a_cancelled_receive_takes_no_message(in_memory, autojump_clock):
    @callboard.workflow
    async def order(flow):
        with trio.move_on_after(5):
            await flow.receive("note")
        await flow.receive("end")
        return [await flow.receive("note") for _ in range(2)]

    async with in_memory(order) as (rt, session):
        job = await session.start(order)
        await trio.sleep(60)
        await job.signal("note", 1)
        await job.signal("note", 2)
        assert await finish(rt, job) == [1, 2]
