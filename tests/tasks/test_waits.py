import os
import threading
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


@pytest.mark.parametrize("reader", ["card", "wait", "dependency"])
async def test_a_task_on_a_slow_disk_holds_up_nothing_else(owner, reader):
    session = await owner.session("a")
    task = await session.create_task("Port", "Go.")
    await task.advance()
    slow = Path((await task.info()).folder, ".pending")
    os.mkfifo(slow)
    read = {
        "card": session.card,
        "wait": lambda: session.create_wait("task:port"),
        "dependency": lambda: session.spawn(str, 1, after="task:port"),
    }[reader]
    served = threading.Event()

    def answer_late():
        with slow.open("w") as pipe:  # This returns once the read has begun.
            trio.from_thread.run_sync(begun.set)
            served.wait()
            slow.unlink()
            pipe.write("{}")

    begun = trio.Event()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(trio.to_thread.run_sync, answer_late)
        nursery.start_soon(read)
        await begun.wait()
        try:
            assert await (await session.spawn(str, 2)).result() == "2"
        finally:
            served.set()


async def test_a_fact_frozen_by_hand_is_on_the_very_next_card(owner):
    session = await owner.session("a")
    task = await session.create_task("Port", "Go.")
    await task.freeze("The port is 80")
    await task.advance()
    assert "The port is 80" in await session.card()
    frozen = Path((await task.info()).folder, "frozen.md")
    frozen.write_text(frozen.read_text().replace("is 80", "is 443"))
    assert "The port is 443" in await session.card()


async def test_a_task_completed_by_hand_with_no_owner_has_ended_its_wait_at_the_open(store):
    async with callboard.open_runtime(store) as rt:
        meta = Path((await (await rt.create_task("Port", "Go.")).info()).folder, "meta.md")
        status = (await (await rt.task("port")).info()).status
        await (await rt.session("a")).create_wait("task:port", detach=True)
    meta.write_text(meta.read_text().replace(status, "completed"))
    async with callboard.open_runtime(store) as rt:
        assert [each.ok for each in await (await rt.session("a")).waits()] == [True]
