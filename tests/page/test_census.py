"""The overview remembers its count of old jobs, which must never go stale."""

import random
from collections import Counter

import pytest
import trio
import trio.testing


async def number(text):
    return int(text)


@pytest.mark.parametrize("seed", range(4))
async def test_the_overview_counts_every_job_through_retries_and_prunings(
    virtual_runtime, virtual, ask, autojump_clock, seed
):
    chance, handles = random.Random(seed), {}

    async def work():
        await trio.sleep(chance.choice([0, 0, 1, 20]))
        if chance.random() < 0.4:
            raise ValueError("bad luck")

    failed = []
    for _ in range(40):
        move = chance.choice(["start", "start", "start", "retry", "sleep", "prune"])
        if move == "start":
            job = await virtual.spawn(work)
            handles[job.id] = job
        elif move == "retry" and failed:
            await handles[chance.choice(failed)].retry()
        elif move == "prune":
            await virtual_runtime.prune(older_than=chance.choice([0, 5]), everything=True)
        await trio.sleep(7.001 if move == "sleep" else 0.001)
        # A job may be due at this very instant, and must not end between the two readings.
        await trio.testing.wait_all_tasks_blocked()

        seen, jobs = await ask("page.overview"), await virtual_runtime.jobs()
        failed = [job.id for job in jobs if job.status == "failed"]
        assert +Counter(seen.counts) == Counter(job.status for job in jobs)
        assert sorted(each.node.id for each in seen.attention) == sorted(failed)


async def test_news_counts_only_the_jobs_that_changed_in_a_long_history(
    virtual, ask, autojump_clock
):
    await (await virtual.map(number, range(200))).wait()
    before = await ask("page.overview")
    await (await virtual.map(number, ["1", "two", "3"])).results(return_exceptions=True)
    news = (await ask("page.overview", since=before.seq)).since
    assert {n.status: n.count for n in news if n.kind == "job"} == {"succeeded": 2, "failed": 1}
