import pytest
import trio

import callboard
from tests.support import is_alive, soon


async def test_a_session_is_found_again_by_its_name(store):
    async with callboard.open_runtime(store) as runtime:
        child = await (await runtime.session("release")).child("tests")
    async with callboard.open_runtime(store) as runtime:
        assert (await runtime.session("release/tests")).id == child.id
        tree = [(each.name, each.parent) for each in await runtime.sessions()]
        assert tree == [("release", None), ("release/tests", "release")]


@pytest.mark.parametrize("name", ["", "/a", "a//b", " a", "a\nb", "a/" * 40 + "a", "\udcff", 3])
async def test_a_bad_name_is_refused(runtime, name):
    with pytest.raises(callboard.InvalidInputError, match="session"):
        await runtime.session(name)
    assert await runtime.sessions() == []


async def test_cancel_ends_what_a_lineage_and_its_descendants_own_and_nothing_else(runtime):
    root, namesake = await runtime.session("a"), await runtime.session("ab")
    grandchild = await runtime.session("a/b/c")
    command = await grandchild.run("sleep 600", detach=True)
    await root.map(trio.sleep, [600] * 5, limit=2)
    wait = await grandchild.create_wait(callboard.timer(600))
    bystander = await namesake.spawn(trio.sleep, 600)

    async def pid():
        return (await command.info()).pid

    process = await soon(pid)
    await root.cancel()
    jobs = await root.jobs()
    assert [job.status for job in jobs] == ["cancelled"] * 6
    assert sum(job.attempt for job in jobs) == 3
    assert not is_alive(process)
    assert (await wait.outcome()).status == "cancelled"
    assert (await bystander.info()).status == "running"
    assert await (await root.spawn(abs, -1)).result() == 1


async def test_a_job_started_by_one_that_is_being_cancelled_does_not_survive(session):
    running = trio.Event()

    async def stubborn():
        try:
            running.set()
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await session.spawn(trio.sleep_forever)

    await session.spawn(stubborn)
    await running.wait()
    await session.cancel()
    assert [job.status for job in await session.jobs()] == ["cancelled", "cancelled"]


@pytest.mark.parametrize("how", ["finishing", "raising", "being cancelled"])
async def test_leaving_the_block_cancels_attached_work_only(store, how):
    error = KeyError("mine")
    try:
        with trio.CancelScope() as scope:
            async with callboard.open_runtime(store) as runtime:
                session = await runtime.session()
                await session.run("sleep 600")
                await session.spawn(trio.sleep, 600)
                await session.run("sleep 600", detach=True)
                if how == "raising":
                    raise error
                if how == "being cancelled":
                    scope.cancel()
                    await trio.sleep_forever()
    except KeyError as caught:
        assert caught is error
    async with callboard.open_runtime(store) as runtime:
        statuses = [job.status for job in await runtime.jobs()]
        await (await runtime.session()).cancel()
    assert statuses == ["cancelled", "cancelled", "running"]


async def test_a_handle_says_when_its_runtime_has_closed():
    async with callboard.open_runtime(None) as runtime:
        session = await runtime.session()
        job = await session.spawn(abs, 1)
    for call in (job.info, lambda: session.spawn(abs, 1), lambda: session.run("true")):
        with pytest.raises(callboard.CallboardError, match="runtime is closed"):
            await call()


async def test_two_runtimes_can_share_a_process(runtime, tmp_path):
    async with callboard.open_runtime(tmp_path / "another") as another:
        jobs = [
            await (await rt.session()).run(f"echo {n}") for n, rt in enumerate((runtime, another))
        ]
        for job in jobs:
            await job.wait()
        assert [(job.id, await job.output()) for job in jobs] == [
            ("job-1", "0\n"),
            ("job-1", "1\n"),
        ]
