"""A pool's rate: no window of its length has more starts."""

import random
import re
import threading

import pytest
import trio

import callboard
from tests.client.work import echo, nap, statuses
from tests.support import cli, cli_json, run_script


def most_in_a_window(times, seconds):
    return max(sum(first <= each <= first + seconds for each in times) for first in times)


@pytest.mark.parametrize("seed", range(4))
async def test_no_window_has_more_starts_retries_included(
    virtual_runtime, virtual, autojump_clock, seed
):
    await virtual_runtime.pool("api", 3, rate=5, per=60)
    chance, starts, jobs = random.Random(seed), [], []

    async def call():
        starts.append(trio.current_time())
        await trio.sleep(chance.choice([0, 0, 1, 90]))
        assert chance.random() < 0.6

    for _ in range(40):
        options = {"retries": 2, "backoff": chance.choice([0, 5]), "priority": chance.randrange(3)}
        jobs.append(await virtual.spawn(call, pool="api", **options))
        await trio.sleep(chance.choice([0, 0, 0, 7, 59]))
        if chance.random() < 0.1:
            await chance.choice(jobs).cancel()
    await virtual.wait(jobs)
    assert most_in_a_window(starts, 60) == 5


async def test_a_queued_job_says_how_long_and_starts_then(virtual_runtime, virtual, autojump_clock):
    await virtual_runtime.pool("api", rate=2)
    await virtual.spawn(echo, 0, pool="api")
    await trio.sleep(20)
    jobs = await (await virtual.map(nap, [0] * 5, pool="api")).jobs()
    infos = [await job.info() for job in jobs[1:]]
    assert [(info.waiting_for, info.queue_position) for info in infos] == [
        ("the rate of pool api (40.0s more)", 1),
        ("the rate of pool api (1m00s more)", 2),
        ("the rate of pool api (1m40s more)", 3),
        ("the rate of pool api (2m00s more)", 4),
    ]
    await virtual.wait(jobs)
    started = [(await job.info()).started_at for job in jobs[1:]]
    assert started == pytest.approx([info.expected_at for info in infos], abs=0.01, rel=0)


async def test_jobs_that_wait_behind_the_pool_do_not_start_in_a_burst(owner):
    session, gate = await owner.session(), threading.Event()
    await owner.pool("api", rate=2, per=3600)
    try:
        await session.map(lambda _: gate.wait(), range(256))  # Every thread.
        jobs = await (await session.map(str, range(3), pool="api")).jobs()
        reasons = [(await job.info()).waiting_for for job in jobs]
        assert reasons[:2] == ["a thread"] * 2
        assert reasons[2].startswith("the rate of pool api")
        await jobs[0].cancel()  # It never started, so it has used none of the rate.
    finally:
        gate.set()
    assert [await job.result() for job in jobs[1:]] == ["1", "2"]


async def test_a_rate_outlasts_a_kill_and_a_pruning(store):
    run_script("""
        await rt.pool("api", rate=2, per=3600)
        await (await session.map(str, "ab", pool="api")).results()
        assert (await rt.prune(everything=True)).removed["job"] == 2
        print("pruned")
        crash()
    """).stdout.index("pruned")
    async with callboard.open_runtime(store) as runtime:
        job = await (await runtime.session()).run("true", pool="api")
        assert re.fullmatch(
            r"the rate of pool api \(59m\d\ds more\)", (await job.info()).waiting_for
        )
        await runtime.pool("api", rate=3)
        assert (await job.wait()).ok


async def test_counted_starts_are_pruned_after_their_window(
    virtual_runtime, virtual, autojump_clock
):
    await virtual_runtime.pool("api", rate=2)
    await (await virtual.map(nap, [0, 0], pool="api")).results()
    assert "start" not in (await virtual_runtime.prune()).removed
    await trio.sleep(61)
    assert (await virtual_runtime.prune()).removed["start"] == 2


async def test_a_workflow_that_wakes_is_no_new_start(autojump_clock):
    @callboard.workflow(name="doze")
    async def doze(flow):
        await flow.sleep(600)

    async with callboard.open_runtime(None, workflows=[doze]) as runtime:
        session = await runtime.session()
        await runtime.pool("api", rate=1, per=3600)
        first = await session.start(doze, pool="api")
        await trio.sleep(1)
        second = await session.start(doze, pool="api", priority=9)
        await trio.sleep(700)
        assert await statuses(first, second) == ["succeeded", "queued"]
        await second.result()


async def test_resizing_keeps_the_rate_and_clearing_it_frees_the_line(runtime, session):
    await runtime.pool("api", 4, rate=1, per=3600)
    first, second = await (await session.map(echo, [1, 2], pool="api")).jobs()
    await first.wait()
    resized = await runtime.pool("api", 8)
    assert (resized.size, resized.rate, resized.per_s, resized.queued) == (8, 1, 3600, 1)
    assert await statuses(second) == ["queued"]
    assert (await runtime.pool("api", clear_rate=True)).rate is None
    assert await second.result() == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "a size or a rate"),
        ({"rate": 0}, "rate"),
        ({"rate": 0.5}, "rate"),
        ({"rate": 1, "per": 0}, "per"),
        ({"size": 1, "per": 5}, "no rate"),
        ({"rate": 1, "clear_rate": True}, "not both"),
    ],
)
async def test_a_bad_rate_is_refused(virtual_runtime, autojump_clock, options, cause):
    with pytest.raises(callboard.InvalidInputError, match=cause):
        await virtual_runtime.pool("api", **options)
    assert await virtual_runtime.pools() == []


def test_the_command_line_sets_a_rate_and_a_priority():
    assert "1 in 3,600 s" in cli("pool", "api", "--rate", "1", "--per", "1h").stdout
    cli("run", "--detach", "--pool", "api", "true", "true")
    (urgent,) = cli_json("run", "--detach", "--pool", "api", "--priority", "5", "true")
    assert (urgent["priority"], urgent["queue_position"]) == (5, 1)
    assert "waiting for the rate of pool api" in cli("ps").stdout
    assert "Name the pool" in cli("pool", "--rate", "1").stderr
