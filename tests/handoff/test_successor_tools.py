import pytest

import callboard
from tests.agents.scripting import agent_of


async def test_a_mistyped_tool_beside_a_valid_one_stops_the_first_agent(virtual, autojump_clock):
    async def lookup() -> str:
        return "found"

    agent = agent_of(lambda prompt: "done", lookup)
    await virtual.handoff(tools=["todos", "lokup"])
    with pytest.raises(callboard.InvalidInputError, match="no tool or set 'lokup'"):
        await virtual.ask(agent, "go")
    await virtual.handoff(tools=["todos", "lookup", "files"])
    assert await virtual.ask(agent) == "done"
