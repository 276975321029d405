import pytest
import trio

import callboard
from callboard.copies import export


async def fail_after(seconds):
    await trio.sleep(seconds)
    raise RuntimeError


async def now(*_):
    return trio.current_time()


async def test_a_job_starts_when_all_its_dependencies_have_succeeded(virtual, autojump_clock):
    started = trio.current_time()
    one = await virtual.spawn(trio.sleep, 10)
    many = await virtual.map(trio.sleep, [5, 20])
    last = await virtual.map(now, range(3), after=[one, many])
    assert (await virtual.jobs())[-1].waiting_for == f"{one.id}, {many.id}"
    assert await last.results() == pytest.approx([started + 20] * 3)


async def test_the_first_failed_dependency_cancels_with_the_reason(virtual, autojump_clock):
    slow = await virtual.spawn(trio.sleep, 3600)
    group = await virtual.map(fail_after, [3600, 1])
    info = await (await virtual.spawn(now, after=[slow, group])).wait()
    assert (info.status, info.attempt) == ("cancelled", 0)
    assert info.reason == f"its dependency {(await group.jobs())[1].id} failed"
    assert (await slow.info()).status == "running"


async def test_a_failure_runs_down_a_long_chain(virtual, autojump_clock):
    job = await virtual.spawn(fail_after, 1)
    for _ in range(1500):
        previous, job = job, await virtual.spawn(now, after=job)
    assert (await job.wait()).reason == f"its dependency {previous.id} was cancelled"


async def test_a_dependency_that_settled_earlier_counts(session):
    good, bad = await session.run("true"), await session.run("false")
    await session.wait(good, bad)
    assert (await (await session.run("true", after=good)).wait()).status == "succeeded"
    assert (await (await session.run("true", after=bad)).info()).status == "cancelled"


async def test_any_leaf_can_be_a_dependency(session):
    server = await session.run("echo ready; sleep 600")
    client = await session.run("true", after=[server.printed("ready"), callboard.signal("go")])
    assert (await client.info()).status == "queued"
    await session.signal("go")
    assert (await client.wait()).ok


async def test_an_unknown_dependency_is_refused_and_nothing_is_saved(session):
    with pytest.raises(callboard.NotFoundError, match="job-99"):
        await session.spawn(now, after="job-99")
    assert await session.jobs() == []


async def test_a_dependant_can_be_retried_after_its_dependency(session, tmp_path):
    first = await session.run("test -e mended")
    second = await session.run("true", after=first)
    assert (await second.wait()).status == "cancelled"
    (tmp_path / "mended").touch()
    await first.retry()
    await second.retry()
    assert (await second.wait()).ok


async def test_a_cancelled_dependant_leaves_nothing_waiting(runtime, session):
    job = await session.spawn(now, after=callboard.signal("never"))
    await job.cancel()
    assert (await runtime.prune()).removed == {"job": 1, "wait": 1}


async def test_a_queued_job_names_the_dependencies_that_are_left(virtual, autojump_clock):
    quick, slow = await virtual.spawn(trio.sleep, 1), await virtual.spawn(trio.sleep, 9)
    job = await virtual.spawn(now, after=[quick, slow])
    assert (await job.info()).waiting_for == f"{quick.id}, {slow.id}"
    await quick.wait()
    assert (await job.info()).waiting_for == slow.id


@pytest.mark.parametrize("shape", ["group", "group and own job", "any of a group"])
async def test_jobs_that_follow_one_group_do_not_each_save_its_members(session, shape, store):
    size, go = 40, trio.Event()

    async def gated(_):
        await go.wait()

    group = await session.map(gated, range(size))
    followers = []
    for member in await group.jobs():
        after = {"group": group, "group and own job": [group, member]}.get(shape)
        followers.append(await session.spawn(now, after=after or callboard.any_of(group)))
    assert (await followers[-1].info()).status == "queued"
    go.set()
    assert (await session.wait(followers)).ok
    mentions = sum(line.count('"job-1"') for line in export(store))
    assert mentions < 20


async def test_a_follower_waits_for_the_members_that_the_group_has_when_it_is_started(session):
    group = await session.map(abs, [1])
    for after in (group, [group, callboard.timer(0)]):
        assert (await (await session.spawn(now, after=after)).wait()).ok
    await group.add(late := await session.run("test -e mended"))
    followers = [await session.spawn(now, after=a) for a in (group, [group, callboard.timer(0)])]
    for job in followers:
        assert (await job.wait()).reason == f"its dependency {late.id} failed"
    await trio.Path("mended").touch()
    await late.retry()
    followers.append(await session.spawn(now, after=group))
    for job in followers[:2]:
        await job.retry()
    assert (await session.wait(followers)).ok


async def test_cancelling_one_follower_of_a_group_leaves_the_others(virtual, autojump_clock):
    group = await virtual.map(trio.sleep, [60])
    await (await virtual.spawn(now, after=group)).cancel()
    afters = [group, group, [group, callboard.timer(1)], [group, callboard.timer(2)]]
    jobs = [await virtual.spawn(now, after=after) for after in afters]
    for job in jobs[::2]:
        await job.cancel()
    assert (await virtual.wait(jobs[1::2])).ok
