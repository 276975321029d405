"""Commands, fan-outs, waits and agents in a workflow happen once."""

from pathlib import Path

import pytest
import trio

import callboard
from callboard.models import ScriptedModel
from tests.support import GATE, soon
from tests.workflows.watching import finish, until_receiving


async def test_its_commands_run_on_through_a_pause_even_in_a_group_block(deploy):
    @callboard.workflow
    async def order(flow):
        async with flow.group("build") as group:
            job = await group.run(f"echo ran >> ledger; {GATE}; echo built")
            await flow.receive("end")
        return group.outcome.ok, await job.output()

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    Path("go").touch()
    async with deploy(order) as (rt, session):
        assert await finish(rt, job) == (True, "built\n")
    assert Path("ledger").read_text() == "ran\n"


async def test_the_next_holder_runs_only_the_unfinished_functions_of_a_map(deploy):
    ran, gate, blocked = [], trio.Event(), trio.Event()

    async def label(n):
        ran.append(n)
        if n == 1:
            blocked.set()
            await gate.wait()
        return callboard.current_flow(), n

    @callboard.workflow
    async def order(flow):
        group = await flow.map(label, range(3), limit=1)
        assert (await flow.wait(group)).ok
        return await group.results()

    async with deploy(order) as (rt, session):
        job = await session.start(order)
        await blocked.wait()
    gate.set()
    async with deploy(order) as (rt, session):
        assert await (await rt.job(job.id)).result() == [(None, n) for n in range(3)]
    assert sorted(ran) == [0, 1, 1, 2]


async def test_a_plain_def_has_blocking_handles(deploy):
    @callboard.workflow
    def order(flow):
        with flow.group("both") as group:
            job = group.run("echo hi")
        flow.session.signal("ready", 5)
        ready = flow.wait(callboard.signal("ready")).value
        return job.output(), flow.map(abs, [-1, -2], process=True).results(), ready

    async with deploy(order) as (_, session):
        assert await (await session.start(order)).result() == ("hi\n", [1, 2], 5)


async def test_each_workflows_agent_has_its_own_conversation_and_answers_once(deploy):
    prompts = []

    def reply(prompt):
        prompts.append(said := [each.text for each in prompt.messages if each.role == "user"])
        return f"{len(said)} {said[-1]}"

    agent = callboard.Agent(ScriptedModel(reply), tools=[], card=False)

    @callboard.workflow
    async def order(flow, item):
        answers = [await flow.ask(agent, item), await flow.ask(agent, "again")]
        await flow.receive("end")
        return answers

    async with deploy(order) as (rt, session):
        jobs = [await session.start(order, item) for item in "AB"]
        for job in jobs:
            await until_receiving(job)
    async with deploy(order) as (rt, session):
        assert [await finish(rt, job) for job in jobs] == [["1 A", "2 again"], ["1 B", "2 again"]]
    assert len(prompts) == 4


async def test_questions_at_the_same_time_are_kept_apart_and_end_with_a_cancel(deploy):
    asked, ended, both = [], [], trio.Event()

    async def reply(prompt):
        asked.append(prompt.session)
        if len(asked) == 2:
            both.set()
        try:
            await trio.sleep_forever()
        finally:
            ended.append(prompt.session)

    agent = callboard.Agent(ScriptedModel(reply), tools=[])

    @callboard.workflow
    async def order(flow):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(flow.ask, agent, "one")
            nursery.start_soon(flow.ask, agent, "two")

    async with deploy(order) as (_, session):
        job = await session.start(order)
        await both.wait()
        await job.cancel()
        assert (await job.info()).status == "cancelled"
        await soon(lambda: len(ended) == 2)
    assert len(set(asked)) == 2


async def test_ask_each_answers_once(deploy):
    agent = callboard.Agent(model := ScriptedModel(["yes"]), tools=[])

    @callboard.workflow
    async def order(flow):
        answers = await (await flow.session.ask_each(agent, ["a", "b"])).results()
        await flow.receive("end")
        return answers

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    async with deploy(order) as (rt, session):
        assert await finish(rt, job) == ["yes", "yes"]
    assert model.calls == 2


async def test_inside_a_step_a_handle_is_not_recorded_and_flow_is_refused(deploy):
    @callboard.workflow
    async def order(flow):
        async def inner(job):
            with pytest.raises(callboard.CallboardError, match="inside a step"):
                await flow.sleep(1)
            return (await job.wait()).ok, await flow.step(abs, -1)

        return await flow.step(inner, await flow.run("true"))

    async with deploy(order) as (_, session):
        assert await (job := await session.start(order)).result() == (True, 1)
        assert [step.name for step in await job.steps()] == ["run true", "inner"]
