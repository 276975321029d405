"""A step over a large fan-out pauses for the host's other tasks, and is still one step."""

import sys
from contextlib import suppress

import pytest
import trio

import callboard

MANY = 1500

KILLED_MIDWAY = """
import os, sys, trio, callboard

async def main():
    async with callboard.open_runtime(sys.argv[1], serve=False) as runtime:
        session = await runtime.session()
        await runtime.pool("closed", 0)
        await session.spawn(abs, 1, pool="closed")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: session.map(abs, range(20_000), pool="closed"))
            nursery.start_soon(session.signal, "would be committed")
            for _ in range(6):
                await trio.sleep(0.001)
            os._exit(0)

trio.run(main)
"""


@pytest.fixture
async def held():
    """A runtime with no threads, whose jobs in the pool `closed` stay queued."""
    async with callboard.open_runtime(None) as runtime:
        await runtime.pool("closed", 0)
        session = await runtime.session()
        await session.spawn(abs, 1, pool="closed")
        yield runtime, session


async def turns_during(call):
    turns = 0

    async def count():
        nonlocal turns
        while True:
            await trio.lowlevel.checkpoint()
            turns += 1

    async with trio.open_nursery() as nursery:
        nursery.start_soon(count)
        result = await call
        nursery.cancel_scope.cancel()
    return turns, result


async def test_other_tasks_get_more_turns_during_a_larger_map_or_cancel(held):
    _, session = held
    turns = {}
    for size in (2, 20_000):
        mapping, group = await turns_during(session.map(abs, range(size), pool="closed"))
        cancelling, _ = await turns_during(group.cancel())
        turns[size] = mapping, cancelling
        assert (await group.info()).counts["cancelled"] == size
    assert all(large > small + 2 for small, large in zip(*turns.values(), strict=True))


async def test_two_large_maps_with_one_key_start_the_jobs_once(held):
    runtime, session = held
    groups = []

    async def start():
        groups.append(await session.map(abs, range(MANY), pool="closed", key="once"))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(start)
        nursery.start_soon(start)
    assert groups[0].id == groups[1].id
    assert len(await runtime.jobs()) == 1 + MANY


async def test_two_large_starts_of_commands_with_one_key_start_them_once(held):
    runtime, session = held
    commands, groups = [f"echo {n}" for n in range(MANY)], []

    async def start():
        groups.append(await session.run_all(commands, pool="closed", key="once"))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(start)
        nursery.start_soon(start)
    assert groups[0].id == groups[1].id
    assert len(await runtime.jobs()) == 1 + MANY


async def test_a_large_map_is_seen_whole_or_not_at_all(held):
    runtime, session = held
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: session.map(abs, range(MANY), pool="closed"))
        while (queued := (await runtime.pools())[0].queued) == 1:
            pass
    assert queued == 1 + MANY


async def test_timers_that_ring_during_long_steps_spoil_nothing(held):
    runtime, session = held
    timers = await session.create_wait([callboard.timer(n / 200) for n in range(1, 60)])
    group = await session.map(abs, range(MANY), pool="closed")
    wait = await session.create_wait(await group.jobs())
    await group.cancel()
    assert len((await wait.outcome()).failed) == MANY
    assert (await timers.outcome()).ok
    assert (await runtime.prune(everything=True)).removed["job"] == MANY


async def test_a_large_wait_that_is_refused_at_its_last_leaf_saves_nothing(held):
    _, session = held
    group = await session.map(abs, range(MANY), pool="closed")
    with pytest.raises(callboard.NotFoundError, match="job-999999"):
        await session.wait(group, "job-999999")
    assert await session.waits() == []
    assert (await group.info()).counts["queued"] == MANY


async def test_a_crash_during_a_large_map_saves_all_of_it_or_none(tmp_path):
    await trio.run_process([sys.executable, "-c", KILLED_MIDWAY, tmp_path / "store"])
    async with callboard.open_runtime(tmp_path / "store", serve=False) as runtime:
        assert len(await runtime.jobs()) in (1, 20_001)


@pytest.mark.slow
async def test_a_job_retried_just_after_a_large_cancel_keeps_its_function(held):
    runtime, session = held
    group = await session.map(abs, range(40_000), pool="closed")
    job = await runtime.job("job-25001")
    await group.cancel()
    await job.retry()
    await runtime.pool("closed", 1)
    assert await job.result() == 24_999


@pytest.mark.slow
async def test_so_does_one_whose_retry_was_sent_during_the_cancel(held):
    runtime, session = held
    group = await session.map(abs, range(20_000), pool="closed")
    job = await runtime.job("job-7001")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(group.cancel)
        while True:
            with suppress(callboard.CallboardError):  # It is still queued.
                await job.retry()
                break
    await runtime.pool("closed", 1)
    assert await job.result() == 6999
