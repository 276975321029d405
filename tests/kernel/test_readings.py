"""A step has its files read in a thread, however long it is."""

import threading

import pytest

import callboard
from callboard.tasks import library


async def test_task_leaves_far_into_a_wait_are_read_off_the_loop(owner, monkeypatch):
    def find(*args):
        threads.append(threading.current_thread())
        return whole(*args)

    session = await owner.session("a")
    tasks = [await session.create_task(name, "Go.") for name in ("port", "report")]
    await owner.pool("closed", 0)
    group = await session.map(abs, range(1100), pool="closed")
    whole, threads = library.find, []
    monkeypatch.setattr(library, "find", find)
    await session.create_wait([group, *tasks])
    assert len(threads) == 2 and threading.current_thread() not in threads
    with pytest.raises(callboard.NotFoundError, match="missing"):
        await session.create_wait([group, "task:missing"])
    with pytest.raises(callboard.NotFoundError, match="missing"):
        await session.run_all(["true"] * 1100, key="k", after=[group, "task:missing"])
    assert len(await session.waits()) == 1
