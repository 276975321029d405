from pathlib import Path

import pytest
import trio

import callboard


async def test_a_wait_outlasts_a_restart_and_an_unreadable_moment(store):
    async with callboard.open_runtime(store) as rt:
        session = await rt.session("a")
        meta = Path((await (await rt.create_task("Port it", "Go.")).info()).folder, "meta.md")
        id = (await session.create_wait("task:Port it", detach=True)).id
    whole = meta.read_text()
    meta.write_text("Halfway through an edit")
    async with callboard.open_runtime(store) as rt:
        session = await rt.session("a")
        assert [each.ended_at for each in await session.waits()] == [None]
        meta.write_text(whole)
        await (await rt.task("port")).complete()
        assert (await session.wait(id)).ok


async def test_deleting_a_task_fails_its_waits_and_no_others(virtual, autojump_clock):
    port, report = [await virtual.create_task(name, "Go.") for name in ("port", "report")]
    waits = [await virtual.create_wait(task) for task in (port, report)]
    await port.delete(await port.plan_deletion())
    outcome = await waits[0].outcome()
    assert (outcome.ok, outcome.leaves[0].status) == (False, "deleted")
    assert (await waits[1].info()).ended_at is None
    with pytest.raises(callboard.NotFoundError):
        await virtual.create_wait("task:port")


async def test_completion_by_another_store_ends_a_wait(virtual, autojump_clock):
    await virtual.configure_tasks(library="library")
    wait = await virtual.create_wait(await virtual.create_task("Port", "Go."))
    async with callboard.open_runtime(None) as other:
        await other.configure_tasks(library="library")
        task = await other.task("port")
        await task.save("Not yet.")
        await trio.sleep(10)
        assert (await wait.info()).ended_at is None
        await task.complete()
    with trio.fail_after(3):
        assert (await wait.outcome()).ok
