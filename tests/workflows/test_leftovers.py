"""What a workflow leaves behind when it ends, or loses its process."""

import pytest
import trio

import callboard
from callboard.models import ScriptedModel
from tests.feed import open_feed
from tests.workflows.watching import until_parked, until_receiving


@callboard.workflow
async def awaits_ready(flow):
    return (await flow.wait(callboard.signal("ready"))).status


async def test_a_retry_makes_again_the_wait_that_ended_with_it(in_memory, autojump_clock):
    async with in_memory(awaits_ready) as (_, session):
        await until_parked(job := await session.start(awaits_ready))
        await job.cancel()
        await job.retry()
        await trio.sleep(60)
        await session.signal("ready")
        assert await job.result() == "resumed"


async def test_a_wait_that_a_person_cancels_stays_cancelled(in_memory, autojump_clock):
    async with in_memory(awaits_ready) as (rt, session):
        await until_parked(job := await session.start(awaits_ready))
        await (await rt.wait("wait-1")).cancel()
        assert await job.result() == "cancelled"


async def test_a_failure_ends_its_waits_and_a_retry_makes_them_again(in_memory, autojump_clock):
    faults = [ConnectionError()]

    async def ship():
        await trio.sleep(10)
        if faults:
            raise faults.pop()

    @callboard.workflow
    async def order(flow):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(flow.step, ship)
            return await awaits_ready(flow)

    async with in_memory(order) as (_, session):
        job = await session.start(order)
        assert (await job.wait()).status == "failed"
        assert [each.status for each in await session.waits()] == ["cancelled"]
        await job.retry()
        await trio.sleep(60)
        await session.signal("ready")
        assert await job.result() == "resumed"


async def test_a_wait_that_was_left_for_a_retry_ends_with_the_pruning(deploy):
    @callboard.workflow
    async def order(flow):
        await flow.session.create_wait(callboard.signal("ready"))
        raise ConnectionError

    async with deploy(order) as (rt, session):
        await (await session.start(order)).wait()
        assert [each.status for each in await session.waits()] == ["waiting"]
        await rt.prune()
        assert [each.status for each in await session.waits()] == ["cancelled"]


@pytest.mark.parametrize("asked", [1, 2])
async def test_its_agents_sessions_are_pruned_with_it(deploy, asked):
    agent = callboard.Agent(ScriptedModel(["yes"]), tools=[])

    @callboard.workflow
    async def order(flow):
        async with trio.open_nursery() as nursery:
            for n in range(asked):
                nursery.start_soon(flow.ask, agent, str(n))
        await flow.receive("end")

    async with deploy(order) as (rt, session):
        await until_receiving(done := await session.start(order))
        await until_receiving(live := await session.start(order))
        await done.signal("end")
        await done.result()
        spent = (await session.agent_info()).tree_usage
        removed = (await rt.prune()).removed
        assert removed["conversation"] == removed["lineage"] == asked
    async with deploy(order) as (rt, session):
        names = [each.name for each in await rt.sessions()]
        assert (names[:2], len(names)) == (["shop", f"shop/{live.id}"], 1 + asked)
        assert (await session.agent_info()).tree_usage == spent
        assert spent.total > 0
        assert await session.ask(agent, "still there?") == "yes"


async def test_an_earlier_holder_can_neither_record_nor_end_it(store):
    @callboard.workflow
    async def order(flow):
        return await flow.receive("end")

    async with callboard.open_runtime(store, workflows=[order]) as rt:
        await until_receiving(job := await (await rt.session("shop")).start(order))
    async with callboard.open_runtime(store, workflows=[order]) as rt, open_feed(rt) as request:
        job = await rt.job(job.id)
        holds = rt.events(0, type="job.held")
        earlier, _ = [(await anext(holds))["seq"] for _ in range(2)]
        stale = {"job": job.id, "hold": earlier}
        void = await request(
            "run.report_workflows",
            steps=[stale | {"step": {"call": "late.1", "name": "late", "started_at": 0}}],
            ends=[stale | {"how": "succeeded", "result": '"stale"'}],
        )
        await job.signal("end", "fresh")
        assert (void, await job.result()) == ([earlier], "fresh")
        assert "late" not in [step.name for step in await job.steps()]


@pytest.mark.parametrize("cancelled", ["job", "session"])
async def test_a_retry_reopens_the_waits_that_it_has_handles_of(
    in_memory, autojump_clock, cancelled
):
    @callboard.workflow
    async def order(flow):
        dropped = await flow.session.create_wait(callboard.signal("never"))
        await dropped.cancel()
        either = callboard.any_of(callboard.signal("ready"), callboard.signal("set"))
        inner = await flow.session.create_wait(either, callboard.timer(1))
        outer = await flow.session.create_wait(inner)
        return (await outer.outcome()).ok, (await dropped.outcome()).status

    async with in_memory(order) as (_, session):
        await until_parked(job := await session.start(order))
        await (job if cancelled == "job" else session).cancel()
        await job.wait()
        assert {each.status for each in await session.waits()} == {"cancelled"}
        await job.retry()
        await trio.sleep(60)
        await session.signal("ready")
        assert await job.result() == (True, "cancelled")


@pytest.mark.parametrize("name_is_reused", [False, True])
@pytest.mark.parametrize("leaf", ["board:t", "ready:t"])
async def test_a_reopened_wait_finds_that_its_team_has_gone(
    in_memory, autojump_clock, leaf, name_is_reused
):
    @callboard.workflow
    async def order(flow):
        outcome = await (await flow.session.create_wait(leaf)).outcome()
        return outcome.ok, outcome.leaves[0].status

    async with in_memory(order) as (_, session):
        team = await session.create_team("t")
        await team.claim(await team.add("a"))
        await until_parked(job := await session.start(order))
        await job.cancel()
        await job.wait()
        await team.disband()
        if name_is_reused:
            team = await session.create_team("t")
            if leaf == "ready:t":
                await team.add("b")
        await job.retry()
        assert await job.result() == (False, "disbanded")


async def test_pruning_keeps_what_a_retry_would_wait_for(deploy):
    @callboard.workflow
    async def order(flow, id):
        return (await (await flow.session.create_wait(callboard.any_of(id))).outcome()).ok

    async with deploy(order) as (rt, session):
        go = trio.Event()
        other = await (await rt.session("other")).spawn(go.wait)
        await until_parked(job := await session.start(order, other.id))
        await job.cancel()
        await job.wait()
        go.set()
        await other.wait()
        await rt.prune(session="other", everything=True)
        await job.retry()
        assert await job.result() is True
        assert (await rt.prune(session="other", everything=True)).removed["job"] == 1


async def test_what_was_kept_for_a_retry_stays_with_its_group_and_goes_with_the_workflow(deploy):
    @callboard.workflow
    async def order(flow, id):
        await (await flow.session.create_wait(callboard.any_of(id))).outcome()

    async with deploy(order) as (rt, session):
        go = trio.Event()
        async with (await rt.session("other")).group("pair") as group:
            first, _ = await group.spawn(go.wait), await group.spawn(go.wait)
            await until_parked(job := await session.start(order, first.id))
            await job.cancel()
            await job.wait()
            go.set()
        assert "job" not in (await rt.prune(session="other", everything=True)).removed
        assert (await rt.prune(everything=True)).removed["job"] == 3
