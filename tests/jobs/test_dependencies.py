import pytest
import trio

import callboard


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
