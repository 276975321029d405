"""A wait costs nothing, and a crash of either side loses nothing."""

import trio

import callboard
from tests.real_agents.models import AGENTS, agent_of, last_prompt, ours
from tests.real_agents.repository import agent_processes


async def test_a_long_wait_makes_no_request_and_holds_no_process(models, owner, tmp_path):
    def plays(request):
        if not request.results:
            return ours(agent_of(request), "wait_create", ids=["signal:built"], timeout_s=600)
        return "Woken." if "build 1234" in last_prompt(request) else "Waiting."

    async def ask(name):
        assert await sessions[name].ask(callboard.Agent(f"acp:{name}"), "Remember me.") == "Woken."

    models.plays = plays
    sessions = {name: await owner.session(name) for name in AGENTS}
    async with trio.open_nursery() as nursery:
        for name in AGENTS:
            nursery.start_soon(ask, name)
        while len(models.work) < 6 or agent_processes(tmp_path):  # noqa: ASYNC110
            await trio.sleep(0.5)
        # With no process left, nothing could make a request, however long the wait went on.
        assert len(models.work) == 6
        for session in sessions.values():
            await session.signal("built", "build 1234")

    woken = models.work[6:]
    assert sorted(map(agent_of, woken)) == sorted(AGENTS)
    assert all("Remember me." in request.text and request.results for request in woken)
