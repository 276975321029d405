"""`doctor` says which login each agent has, and an agent that lacks one says how to get it."""

import time

import pytest
import trio

import callboard
from callboard.models import KeyRefusedError
from tests.agents.providers import KEY
from tests.real_agents.models import AGENTS, usage_limit
from tests.real_agents.repository import agent_processes
from tests.support import cli_json


def examined():
    return {each["check"]: each for each in cli_json("doctor")["checks"]}


def test_doctor_names_each_login_and_shows_no_secret(models, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    found = examined()
    assert [found[f"acp:{name}"]["status"] for name in AGENTS] == ["ok"] * 3
    assert "Claude subscription" in found["acp:claude"]["detail"]
    assert "needs none" in found["acp:codex"]["detail"]
    assert "OPENAI_API_KEY" in found["acp:opencode"]["detail"]
    assert KEY not in str(found)
    assert (models.requests, agent_processes(tmp_path)) == ([], [])


def test_doctor_notes_a_key_that_is_billed_and_a_login_that_is_missing(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    found = examined()
    assert "billed" in found["acp:claude"]["mend"]
    assert "has no login" in found["acp:codex"]["detail"]


@pytest.mark.parametrize("name", ["claude", "codex"])
async def test_an_agent_with_no_login_says_how_to_log_in(name, owner):
    session = await owner.session("test")
    with pytest.raises(KeyRefusedError, match=r"Run `.*login`"):
        await session.ask(callboard.Agent(f"acp:{name}"), "Go.")


@pytest.mark.parametrize("name", ["codex", "opencode"])
async def test_a_usage_limit_pauses_the_account(name, models, owner):
    models.plays = lambda _: usage_limit(name, 7200)
    session = await owner.session("test")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(session.ask, callboard.Agent(f"acp:{name}"), "Go.")
        while not (limits := await owner.usage_limits()):  # noqa: ASYNC110
            await trio.sleep(0.1)
        nursery.cancel_scope.cancel()
    [limit] = limits
    assert limit.account == f"acp:{name}"
    # opencode tries five more times by itself, and does not pass on the time of the reset.
    expected = (1, True) if name == "codex" else (6, False)
    assert (len(models.work), limit.until > time.time() + 3600) == expected


async def test_a_key_in_the_environment_reaches_claude_which_is_said(models, owner, monkeypatch):
    monkeypatch.delenv("CLAUDE_CODE_OAUTH_TOKEN")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    models.play()
    seen, session = [], await owner.session("test")
    assert await session.ask(callboard.Agent("acp:claude", observe=seen.append), "Go.") == "Done."
    assert models.work[0].headers["x-api-key"] == KEY
    assert any("The login of acp:claude: Anthropic API key" in each.text for each in seen)
    assert KEY not in str(seen)
