"""An outside agent's turns, as messages and usage."""

import callboard
from tests.acp.scripted import Scripted


async def test_a_turn_is_recorded_with_its_calls_and_usage(session, tmp_path):
    tool = {"tool": "ls", "kind": "execute", "input": {"command": "ls"}, "output": "a.py"}
    outside = Scripted(tmp_path, ["Looking.", tool, {"used": 900, "cost": 0.25}, "One file."])
    assert await session.ask(callboard.Agent(outside.name, "Be brief."), "Count.") == "One file."
    asked, call, result, answer = await session.transcript()
    assert (asked.text, call.text, result.text) == ("Count.", "Looking.", "a.py")
    assert (call.calls[0].arguments, answer.text) == ('{"command": "ls"}', "One file.")
    info = await session.agent_info()
    assert (info.tree_usage.total, info.tree_cost) == (900, 0.25)
    (prompt,) = outside.prompts
    assert "Be brief." in prompt
    assert await session.jobs() == []


async def test_a_wait_ends_the_turn_and_its_results_come_in_one_prompt(session, tmp_path):
    start = {"mcp": "job_start", "input": {"commands": ["echo built"], "wait_s": 600}, "ask": True}
    outside = Scripted(tmp_path, [start, "Waiting."], ["Built."])
    agent = callboard.Agent(outside.name, policy=callboard.Policy("full"))
    assert await session.ask(agent, "Build.") == "Built."
    assert "End your turn" in outside.results[0]
    _, woken = outside.prompts
    assert "built" in woken
    assert "Build." not in woken
