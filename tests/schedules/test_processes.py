"""Schedules through kills, and in a daemon."""

import time

import callboard
from tests import warm
from tests.agents.scripting import agent_of
from tests.support import CALLBOARD, PATIENCE_S, daemon_of, lines_of, script, soon


async def test_each_occurrence_happens_once_through_a_kill(store):
    """The kill comes just after one has fired, with others still to come."""
    body = """
        made = [await session.schedule(command=f"echo {n} >> log", after=n / 50) for n in range(8)]
        await session.wait(made[4])
        await session.schedule(prompt="overdue", after=0.01)
        crash()
    """
    assert warm.run(script(body, store=store)).returncode == -9
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        await session.wait(*[await runtime.schedule(f"schedule-{n}") for n in range(1, 10)])
        jobs = [await runtime.job(job.id) for job in await session.jobs()]
        assert (await session.wait(*jobs)).ok
        assert len(await session.inbox()) == 1
    assert sorted(lines_of("log")) == list("01234567")


async def test_a_prompt_that_fell_due_with_no_owner_is_there_at_once(store):
    async with callboard.open_runtime(store) as runtime:
        schedule = await (await runtime.session()).schedule(prompt="wake up", after=0.2)
        due = (await schedule.info()).due or 0
    assert daemon_of(store) is None
    await soon(lambda: time.time() > due)
    async with callboard.open_runtime(store) as runtime:
        assert await runtime.schedules() == []
        assert await (await runtime.session()).ask(agent_of(["awake"])) == "awake"


async def test_the_daemon_that_an_exit_starts_fires_a_command(store):
    async with callboard.open_runtime(store) as runtime:
        await (await runtime.session()).schedule(command="echo ran >> log", after=0.3, every=1)
    assert daemon_of(store)
    before = len(lines_of("log"))
    await soon(lambda: len(lines_of("log")) > before)
    async with callboard.connect(store) as runtime:
        await (await runtime.session()).cancel()


async def test_a_daemon_stays_for_a_schedule_and_leaves_once_it_is_deleted(store, launch):
    async with callboard.open_runtime(store, serve=False) as runtime:
        schedule = await (await runtime.session()).schedule(command="true", every=3600)
    daemon = launch([CALLBOARD, "serve", "--store", store, "--idle", "0"])
    await soon(lambda: daemon_of(store))
    async with callboard.connect(store) as runtime:
        assert daemon_of(store).pid == daemon.pid
        await (await runtime.schedule(schedule.id)).delete()
    assert daemon.wait(PATIENCE_S) == 0
