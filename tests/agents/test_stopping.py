"""What a model is told of work that was stopped."""

import threading
from pathlib import Path

import pytest
import trio

import callboard
from callboard.models import call
from tests.agents.scripting import FULL, agent_of, asking, assert_well_formed, texts, until
from tests.support import PATIENCE_S, soon

ASKING = callboard.Policy("ask", wait=True)


@pytest.fixture
async def me(owner):
    return await owner.session("me")


async def test_an_interrupt_leaves_a_line_and_says_what_did_not_run(me):
    calls = [call("job_start", commands=["touch made"]), call("pin", text="Later.")]
    async with asking(me, agent_of([calls], policy=ASKING)):
        await until(me, "asking")
        await me.interrupt()

    said = await me.transcript()
    assert_well_formed(said)
    unapproved, behind = texts(said, "tool")
    assert "did not run: it was still waiting for approval" in unapproved
    assert "did not run" in behind
    assert said[-1].text == "You were stopped here: interrupted by a person."
    assert not Path("made").exists()
    assert await me.ask(agent_of(lambda prompt: "Resumed.")) == "Resumed."


@pytest.mark.parametrize("asked_before", [False, True])
async def test_only_a_call_that_has_begun_has_an_unknown_outcome(me, asked_before):
    began = trio.Event()

    async def deploy():
        """Deploy."""
        began.set()
        await trio.sleep_forever()

    script = [[call("deploy"), call("pin", text="Later.")]]
    tool = callboard.tool(deploy, effect="command")
    if asked_before:
        async with asking(me, agent_of(script, tool, policy=ASKING)) as first:
            await until(me, "asking")
            first.cancel()
    async with asking(me, agent_of(script, tool, policy=FULL)):
        await began.wait()
        await me.interrupt()

    running, behind = texts(await me.transcript(), "tool")
    assert running.startswith("Outcome unknown")
    assert "did not run" in behind


async def cancelled(me, tool, has_begun, how):
    """The reply to cancelling a member of a team, while that calls `tool`."""
    await me.host(agent_of(lambda prompt: call(tool.__name__), tool))
    team = await me.create_team("site")
    job = await team.start("ann", "Work.")
    await soon(has_begun)
    if handle := {"job": job, "session": me}.get(how):
        await handle.cancel()
        return ""
    if how == "dismiss":
        return (await me.call("team", {"action": "dismiss", "member": "ann"})).text
    return (await me.call("job_cancel", {"ids": [job.id]})).text


@pytest.mark.parametrize("how", ["job_cancel", "dismiss", "job", "session"])
async def test_a_cancel_replies_once_a_subagents_tool_has_wound_up(me, how):
    states = []

    async def work():
        """Work."""
        states.append("began")
        try:
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(0.2)
            states.append("ended")

    text = await cancelled(me, work, lambda: states, how)

    assert states == ["began", "ended"]
    assert "still" not in text


@pytest.mark.parametrize("how", ["job_cancel", "dismiss"])
async def test_a_cancel_says_that_a_plain_function_runs_on(me, how):
    began, free = threading.Event(), threading.Event()

    def work():
        """Work."""
        began.set()
        free.wait(PATIENCE_S)

    try:
        text = await cancelled(me, work, began.is_set, how)
    finally:
        free.set()

    assert "me/ann left its call of work still running" in text
    assert not text.startswith("Cancelled")


async def test_an_interrupted_model_is_told_that_its_plain_function_runs_on(me):
    began, free = threading.Event(), threading.Event()

    def work():
        """Work."""
        began.set()
        free.wait(PATIENCE_S)

    try:
        async with asking(me, agent_of([call("work")], work)):
            await soon(began.is_set)
            await me.interrupt()
    finally:
        free.set()

    said = await me.transcript()
    assert_well_formed(said)
    assert "your call of work still running" in said[-1].text
