"""A provider's error is raised, and never passes for the agent's answer."""

import threading

import pytest

import callboard
from callboard.models import ModelError
from tests.agents.providers import Fail
from tests.real_agents.models import AGENTS, delegate
from tests.support import PATIENCE_S


@pytest.mark.parametrize("name", AGENTS)
async def test_a_refused_request_is_an_error_and_can_be_resumed(name, models, owner):
    models.plays = lambda _: Fail(400, "The model has been retired.")
    agent, session = callboard.Agent(f"acp:{name}"), await owner.session("test")
    with pytest.raises(ModelError, match="has been retired"):
        await session.ask(agent, "Go.")
    models.play("Ported.")
    assert await session.ask(agent) == "Ported."


async def test_an_error_of_one_of_codexs_own_subagents_is_not_its_own(models, owner):
    def plays(request):
        if "Lead." not in request.text:
            has_failed.set()
            return Fail(400, "The model has been retired.")
        if not request.results:
            return delegate("codex", "Help.")
        assert has_failed.wait(PATIENCE_S)
        return "Ported."

    models.plays, has_failed = plays, threading.Event()
    session = await owner.session("test")
    answer = await session.ask(callboard.Agent("acp:codex"), "Lead.")
    assert answer.endswith("Ported.")  # News of the subagent may have it speak twice.
