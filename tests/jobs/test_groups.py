import pytest
import trio

import callboard
from tests.client.work import echo, fail_after, nap, statuses


async def test_a_group_is_a_label_that_can_be_edited_without_touching_its_jobs(runtime, session):
    a, b, c = [await session.spawn(trio.sleep_forever) for _ in range(3)]
    group = await session.create_group("first", a, b.id, a)
    other = await session.create_group("other", group)
    await group.add(c, b)
    await group.remove(a)
    await group.rename("second")
    assert await (await runtime.group(group.id)).jobs() == [b, c]
    assert [(g.label, g.total) for g in await session.groups()] == [("second", 2), ("other", 2)]
    await group.delete()
    await group.delete()
    assert [each.id for each in await session.groups()] == [other.id]
    with pytest.raises(callboard.NotFoundError, match="was deleted"):
        await group.info()
    assert await statuses(a, b, c) == ["running"] * 3
    await other.cancel()
    assert await statuses(a, b, c) == ["cancelled", "cancelled", "running"]


async def test_adding_an_unknown_job_adds_nothing(session):
    group = await session.create_group("g")
    with pytest.raises(callboard.NotFoundError, match="job-99"):
        await group.add(await session.spawn(echo, 1), "job-99")
    assert await group.jobs() == []


async def test_counts_are_exact(virtual, autojump_clock):
    busy = await virtual.map(nap, [1, 2, 99, 99, 99, 99], limit=1)
    await busy.add(await virtual.spawn(fail_after, 1), await virtual.spawn(nap, 9, timeout=1))
    await (await busy.jobs())[5].cancel()
    await trio.sleep(10)
    info = await busy.info()
    assert info.counts == {
        "queued": 2, "running": 1, "succeeded": 2, "failed": 1, "timed_out": 1, "cancelled": 1,
        "lost": 0,
    }  # fmt: skip
    assert (info.total, info.settled) == (8, 5)


async def test_a_limit_is_reached_and_never_passed(virtual, autojump_clock):
    running = set()

    async def work(n):
        running.add(n)
        await trio.sleep(1 + n % 3)
        running.remove(n)
        return len(running) + 1

    assert max(await (await virtual.map(work, range(30), limit=4)).results()) == 4


async def test_results_are_in_input_order_or_as_they_complete(virtual, autojump_clock):
    group = await virtual.map(nap, [30, 10, 20])
    seen = [(await job.result(), trio.current_time()) async for job in group.as_completed()]
    assert seen == [(10, 10), (20, 20), (30, 30)]
    assert await group.results() == [30, 10, 20]
    assert [await job.result() async for job in group.as_completed()] == [10, 20, 30]


async def test_as_completed_includes_members_added_on_the_way(session):
    group, seen = await session.map(echo, [3]), []
    async for job in group.as_completed():
        seen.append(n := await job.result())
        if n:
            await group.add(await session.spawn(echo, n - 1))
    assert seen == [3, 2, 1, 0]


async def test_results_span_many_pages(virtual, autojump_clock):
    assert await (await virtual.map(echo, range(5100))).results() == list(range(5100))


async def test_results_raise_the_first_failure_or_put_each_in_its_place(session):
    group = await session.map(lambda n: 6 // n, [2, 0, 3, 0])
    with pytest.raises(callboard.JobError, match="2 of 4") as caught:
        await group.results()
    assert caught.value.info.id == (await group.jobs())[1].id
    a, b, c, d = await group.results(return_exceptions=True)
    assert (a, c) == (3, 2)
    assert b.info.error.type == d.info.error.type == "ZeroDivisionError"


async def test_an_empty_group_has_settled(session):
    group = await session.map(echo, [])
    assert await group.results() == []
    assert [job async for job in group.as_completed()] == []
    assert (await session.wait(group)).ok


async def test_an_all_block_waits_for_every_job_even_after_a_failure(virtual, autojump_clock):
    async with virtual.group("all", limit=1) as block:
        jobs = [await block.spawn(fail_after, 1), await block.spawn(nap, 60)]
    assert await statuses(*jobs) == ["failed", "succeeded"]
    assert block.outcome.failed == [jobs[0].id]
    assert trio.current_time() == 61


async def test_a_checked_block_raises_the_first_failure_and_cancels_the_rest(
    virtual, autojump_clock
):
    with pytest.raises(callboard.JobError, match="broke at 1"):
        async with virtual.group("checked", check=True) as block:
            slow = await block.spawn(nap, 60)
            await block.spawn(fail_after, 1)
    assert await statuses(slow) == ["cancelled"]


async def test_an_any_block_takes_the_first_success_and_cancels_the_rest(virtual, autojump_clock):
    async with virtual.group("race", mode="any") as race:
        await race.spawn(fail_after, 1)
        await race.spawn(nap, 60)
        await race.spawn(nap, 5)
    assert await race.winner.result() == 5
    assert await statuses(*await race.jobs()) == ["failed", "cancelled", "succeeded"]


async def test_a_race_that_nobody_wins_raises(virtual, autojump_clock):
    with pytest.raises(callboard.JobError, match="No job in group-1"):
        async with virtual.group("race", mode="any") as race:
            await race.spawn(fail_after, 1)
            await race.spawn(fail_after, 2)
    assert race.winner is None


async def test_a_block_waits_for_the_members_that_its_members_start(virtual, autojump_clock):
    async def crawl(depth):
        await trio.sleep(1)
        if depth:
            await block.spawn(crawl, depth - 1)

    async with virtual.group("crawl") as block:
        await block.spawn(crawl, 3)
    assert await statuses(*await block.jobs()) == ["succeeded"] * 4


@pytest.mark.parametrize("mode", ["all", "any"])
async def test_a_user_s_exception_leaves_a_block_unwrapped_and_cancels_its_jobs(session, mode):
    mine = KeyError("mine")
    with pytest.raises(KeyError) as caught:
        async with session.group("g", mode=mode) as block:
            job = await block.spawn(trio.sleep_forever)
            raise mine
    assert caught.value is mine
    assert await statuses(job) == ["cancelled"]


async def test_cancelling_a_block_cancels_its_jobs(virtual, autojump_clock):
    with trio.move_on_after(1):
        async with virtual.group("g") as block:
            job = await block.spawn(nap, 60)
    assert await statuses(job) == ["cancelled"]


async def test_a_block_starts_jobs_only_while_it_is_open(session):
    block = session.group("g")
    with pytest.raises(callboard.CallboardError, match="only inside"):
        await block.spawn(echo, 1)
    async with block:
        pass
    with pytest.raises(callboard.CallboardError, match="only inside"):
        await block.run("true")
    with pytest.raises(callboard.InvalidInputError, match="'all' or 'any'"):
        session.group("g", mode="first")
