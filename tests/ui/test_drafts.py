"""The page shows what an agent is in the middle of saying and calling."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trio
from playwright.sync_api import expect

import callboard
from callboard.models import AgentInterruptedError, ScriptedModel, call
from tests.acp.scripted import Scripted, shell
from tests.support import PATIENCE_S
from tests.ui.looking import button, visit


@pytest.fixture
def ask(rt):
    session = rt.session("lead")
    with ThreadPoolExecutor() as pool:
        yield lambda agent: pool.submit(session.ask, agent, "Go.")
        session.cancel()


def test_an_outside_agent_is_watched_steered_and_interrupted(page, rt, ask):
    pending = {"sessionUpdate": "tool_call", "toolCallId": "slow", "title": "make <all>"}
    done = {"sessionUpdate": "tool_call_update", "toolCallId": "slow", "status": "completed"}
    first = ["Half <b>", {"until": "1"}, "said.", {"update": pending}, {"until": "2"}]
    first += [{"update": done}, shell("true"), "Next", {"until": "never"}]
    steered = {"when": "Turn left", "steps": ["Turning", {"until": "never"}]}
    answer = ask(callboard.Agent(Scripted(Path.cwd(), first, steered).name))
    visit(page, rt, "agent:lead")
    draft = page.locator(".draft")
    expect(draft.locator(".words")).to_have_text("Half <b>")
    Path("1").touch()
    expect(draft).to_contain_text("Half <b>said.")
    expect(draft).to_contain_text("Calling make <all>")
    Path("2").touch()
    expect(draft).to_have_text("Next")
    expect(page.locator(".messages")).to_contain_text("Half <b>said.")

    page.get_by_role("textbox", name="Message lead").fill("Turn left")
    button(page, "Steer").click()
    expect(draft).to_have_text("Turning")
    button(page, "Interrupt").click()
    expect(draft).to_be_hidden()
    with pytest.raises(AgentInterruptedError):
        answer.result(PATIENCE_S)


def test_our_loop_shows_its_text_and_then_its_call(page, rt, ask):
    gate = threading.Event()

    class Slow(ScriptedModel):
        async def complete(self, prompt, stream):
            stream("So far")
            await trio.to_thread.run_sync(gate.wait, PATIENCE_S, abandon_on_cancel=True)
            return await super().complete(prompt, stream)

    async def dig() -> str:
        """It never ends."""
        return await trio.sleep_forever()

    ask(callboard.Agent(Slow([call("dig")]), tools=[dig], policy=callboard.Policy("full")))
    visit(page, rt, "agent:lead")
    expect(page.locator(".draft")).to_have_text("So far")
    gate.set()
    expect(page.locator(".draft")).to_have_text("Calling dig…")


SAYS_HALF_ITS_KEY = """
import sys, trio, callboard.sync
from callboard.models import ScriptedModel

class Careless(ScriptedModel):
    secrets = ("a-key-that-only-this-program-has",)

    async def complete(self, prompt, stream):
        stream("It is a-key-that-only")
        await trio.sleep_forever()

with callboard.sync.connect(sys.argv[1]) as rt:
    rt.session("lead").ask(callboard.Agent(Careless([])), "Go.")
"""


@pytest.mark.slow
def test_half_of_a_key_that_the_owner_does_not_have_is_blanked(page, rt, store):
    rt.session("lead").send("Hello.")
    with subprocess.Popen([sys.executable, "-c", SAYS_HALF_ITS_KEY, store]) as agent:
        try:
            visit(page, rt, "agent:lead")
            expect(page.locator(".draft")).to_have_text("It is [redacted]")
        finally:
            agent.kill()
