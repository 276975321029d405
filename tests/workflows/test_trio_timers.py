"""A time-out of Trio's that cancels no call of `flow` comes at a replay where it first did."""

import time

import pytest
import trio

import callboard
from tests.workflows.watching import finish, until_receiving


async def waits_a_while(done, gate):
    with trio.move_on_after(0.02):
        await done.wait()
    gate.set()
    return done.is_set()


async def polls(done, gate):
    looks = 0
    while not done.is_set():
        await trio.sleep(0.02)
        if (looks := looks + 1) == 3:
            gate.set()
    return min(looks, 3)


async def runs_out_during_the_commit(done, gate):
    with trio.move_on_after(0.02):
        gate.set()
        await done.wait()
    return done.is_set()


async def is_in_time(done, gate):
    gate.set()
    with trio.move_on_after(600):
        await done.wait()
    return done.is_set()


@pytest.mark.parametrize("first_watches", [True, False])
@pytest.mark.parametrize("watch", [waits_a_while, polls, runs_out_during_the_commit, is_in_time])
async def test_a_replay_sees_what_the_first_run_saw(deploy, watch, first_watches):
    gate, seen = trio.Event(), []

    async def slow():
        await gate.wait()
        time.sleep(0.03)  # noqa: ASYNC251  The loop finds a deadline overdue as the step ends.

    @callboard.workflow
    async def order(flow):
        done = trio.Event()

        async def work():
            await flow.step(slow)
            done.set()

        async def look():
            seen.append(await watch(done, gate))

        first, second = (look, work) if first_watches else (work, look)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(second)
            await first()
        await flow.receive("end")

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    async with deploy(order) as (rt, session):
        await finish(rt, job)
    first, replayed = seen
    assert replayed == first


async def test_a_stream_of_outcomes_does_not_starve_a_time_out(deploy):
    async def nothing():
        pass

    @callboard.workflow
    async def order(flow):
        async def churn(key):
            while True:
                await flow.step(nothing, key=key)

        async with trio.open_nursery() as nursery:
            for key in "abc":
                nursery.start_soon(churn, key)
            await trio.sleep(0.05)
            nursery.cancel_scope.cancel()
        return "through"

    async with deploy(order) as (_, session):
        with trio.fail_after(30):
            assert await (await session.start(order)).result() == "through"
