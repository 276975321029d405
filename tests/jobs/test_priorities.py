"""Among queued jobs a higher priority starts first, and equal ones keep their order."""

import pytest
import trio

import callboard
from tests.client.work import echo
from tests.support import lines_of, run_script

PRIORITIES = {"a": 0, "b": -1, "c": 5, "d": 0, "e": 5}


async def test_a_pool_serves_commands_and_functions_by_priority(runtime, session):
    await runtime.pool("one", 0)
    jobs = {}
    for name, priority in PRIORITIES.items():
        start = session.run if name in "ace" else lambda _, **how: session.spawn(echo, 1, **how)
        jobs[name] = await start("true", pool="one", priority=priority)
    assert [(await jobs[name].info()).queue_position for name in "ceadb"] == [1, 2, 3, 4, 5]
    await runtime.pool("one", 1)
    await session.wait(jobs.values())
    started = {name: (await job.info()).started_at for name, job in jobs.items()}
    assert "".join(sorted(started, key=started.get)) == "ceadb"


async def test_a_groups_limit_serves_by_priority(virtual, autojump_clock):
    order = []

    async def note(name):
        order.append(name)
        await trio.sleep(1)

    async with virtual.group("all", limit=1) as group:
        for name, priority in PRIORITIES.items():
            await group.spawn(note, name, priority=priority)
    assert "".join(order) == "acedb"


async def test_the_order_outlasts_a_kill(store):
    run_script(f"""
        await rt.pool("one", 0)
        for name, priority in {PRIORITIES}.items():
            await session.run(f"echo {{name}} >> order", pool="one", priority=priority, detach=True)
        crash()
    """)
    async with callboard.open_runtime(store) as runtime:
        await runtime.pool("one", 1)
        await (await runtime.session("test")).wait([job.id for job in await runtime.jobs()])
    assert lines_of("order") == list("ceadb")


@pytest.mark.parametrize("priority", ["high", 0.5, 1_000_001])
async def test_a_bad_priority_is_refused(virtual, autojump_clock, priority):
    with pytest.raises(callboard.InvalidInputError, match="priority"):
        await virtual.spawn(echo, 1, priority=priority)
