"""An agent's actors crash in a user's callback. They restart, and their siblings do not notice."""

import pytest
import trio

from callboard.models import call
from tests.agents.scripting import agent_of, asking, assert_well_formed, until
from tests.handoff.working import Worker, blobs


def failing_once(function):
    failures = [RuntimeError("a bug")]

    def flaky(*args):
        if failures:
            raise failures.pop()
        return function(*args)

    return flaky


async def test_a_turn_that_crashes_is_taken_again_while_its_job_runs_on(session):
    release, notes = trio.Event(), []

    async def note() -> str:
        notes.append(1)
        return "noted"

    async def held():
        await release.wait()

    job = await session.spawn(held)
    wait = call("wait_create", ids=[job.id])
    agent = agent_of([call("note"), RuntimeError("a bug"), wait, "done"], note)
    async with asking(session, agent) as end:
        await until(session, "waiting")
        release.set()
    assert (end.answer, notes, agent.model.calls) == ("done", [1], 4)
    assert (await job.info()).attempt == 1
    assert_well_formed(await session.transcript())


async def test_an_agent_actor_that_crashes_leaves_its_subagent_at_work(session):
    slept, children = trio.Event(), []
    fall_asleep = failing_once(slept.set)

    def observe(happening):
        if happening.kind == "asleep":
            fall_asleep()

    async def script(prompt):
        if "/" in prompt.session:
            children.append(prompt.session)
            await slept.wait()
            return "42"
        if len(prompt.messages) == 1:
            return call("subagent_start", prompt="count")
        return prompt.messages[-1].text

    assert "> 42" in await session.ask(agent_of(script, observe=observe), "go")
    assert len(children) == 1


async def test_a_handoff_actor_that_crashes_asks_again_and_hands_off_once(session):
    await session.configure_handoff(window=4000, policy="replace", asking="confirm")
    worker = Worker(blobs(6))
    agent = worker.agent(confirm_handoff=failing_once(lambda *_: "now"))
    assert await session.ask(agent, "go") == "done"
    assert len((await session.chain()).links) == 1


async def test_a_handoff_actor_that_crashes_after_its_move_makes_no_second(session):
    await session.configure_handoff(window=4000, policy="replace", asking="auto")
    announce, worker = failing_once(lambda: None), Worker(blobs(6))
    agent = worker.agent(observe=lambda happening: happening.kind == "context" and announce())
    assert await session.ask(agent, "go") == "done"
    assert len((await session.chain()).links) == 1
    assert "Handoff brief" in worker.prompts[-1].messages[0].text


async def test_a_bug_that_lasts_is_raised_and_another_session_finishes(runtime, session):
    def broken(prompt):
        raise RuntimeError("a bug")

    other, agent = await runtime.session("other"), agent_of(broken)
    async with asking(other, agent_of([call("wait_create", ids=["mail:any"]), "fine"])) as end:
        await until(other, "waiting")
        with pytest.raises(RuntimeError, match="a bug"):
            await session.ask(agent, "go")
        await other.send("go on")
    assert (end.answer, agent.model.calls) == ("fine", 4)
    assert await session.ask(agent_of(["mended"])) == "mended"
