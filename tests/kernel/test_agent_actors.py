"""A bug in each of an agent's actors. It restarts, and its siblings do not notice."""

import pytest
import trio
import trio.testing

from callboard.models import call
from tests.agents.scripting import agent_of, asking, assert_well_formed, texts, until
from tests.handoff.working import Worker, blobs
from tests.kernel.test_tree import crash, find, first_crash


async def crash_once_blocked(owner, kind):
    await trio.testing.wait_all_tasks_blocked()
    crash(actor := find(owner, kind))
    assert (await first_crash(owner))["actor"] == actor.title


async def test_a_turn_resumes_from_the_journal_while_its_job_runs_on(owner):
    session, began, release = await owner.session("test"), trio.Event(), trio.Event()

    async def note() -> None:
        began.set()
        await trio.sleep_forever()

    async def held():
        await release.wait()

    job = await session.spawn(held)
    agent = agent_of([call("note"), call("wait_create", ids=[job.id]), "done"], note)
    async with asking(session, agent) as end:
        await began.wait()
        await crash_once_blocked(owner, "turn")
        await until(session, "waiting")
        release.set()
    assert (end.answer, agent.model.calls, (await job.info()).attempt) == ("done", 3, 1)
    assert_well_formed(transcript := await session.transcript())
    assert "Outcome unknown" in texts(transcript, "tool")[0]


async def test_an_agent_actor_leaves_its_subagent_at_work(owner):
    session, release, children = await owner.session("test"), trio.Event(), []

    async def script(prompt):
        if "/" in prompt.session:
            children.append(prompt.session)
            await release.wait()
            return "42"
        if len(prompt.messages) == 1:
            return call("subagent_start", prompt="count")
        return prompt.messages[-1].text

    async with asking(session, agent_of(script)) as end:
        await until(session, "waiting")
        await crash_once_blocked(owner, "agent")
        release.set()
    assert "> 42" in end.answer
    assert len(children) == 1


@pytest.mark.parametrize("crashes", [1, 4])
async def test_a_handoff_actor_asks_again_until_its_restarts_are_spent(owner, crashes):
    session, asked = await owner.session("test"), []
    await session.configure_handoff(window=4000, policy="replace", asking="confirm")

    async def confirm(*_):
        asked.append(1)
        if len(asked) <= crashes:
            crash(find(owner, "handoff"))
            await trio.sleep_forever()
        return "now"

    agent = Worker(blobs(6)).agent(confirm_handoff=confirm)
    if crashes == 1:
        assert await session.ask(agent, "go") == "done"
        assert len((await session.chain()).links) == 1
    else:
        with pytest.RaisesGroup(RuntimeError, allow_unwrapped=True):
            await session.ask(agent, "go")
        assert (len(asked), (await session.chain()).links) == (4, [])
