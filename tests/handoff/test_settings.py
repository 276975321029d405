"""Settings are inherited one by one, overrides can be lifted, and every surface checks alike."""

import pytest

import callboard
from tests import feed
from tests.agents.scripting import agent_of


async def lookup() -> str:
    return "found"


async def test_a_child_that_sets_one_inherits_the_rest(store):
    async with callboard.open_runtime(store) as runtime:
        lead, child = await runtime.session("lead"), await runtime.session("lead/mid/child")
        await lead.configure_handoff(window=9000, successor={"effort": "low"})
        await child.configure_handoff(turns=5, compact_percent=80)
        await lead.configure_handoff(window="200,000", turns=7, compact_percent=50)
    async with callboard.open_runtime(store) as runtime:
        child = await runtime.session("lead/mid/child")
        settings = (await child.chain()).settings
        assert (settings.window, settings.turns, settings.compact_percent) == (200_000, 5, 80)
        assert settings.successor.effort is None
        assert (await child.configure_handoff(reset=["turns"])).turns == 7


@pytest.mark.parametrize(
    "lifting", [{"reset": "successor.tools"}, {"successor": {"tools": None}}, {"successor": {}}]
)
async def test_an_override_in_force_is_lifted(virtual, autojump_clock, lifting):
    agent = agent_of(lambda prompt: " ".join(tool.name for tool in prompt.tools), lookup)
    whole = await virtual.ask(agent, "go")
    await virtual.configure_handoff(successor={"tools": ["lookup"]}, plan_first=False)
    await virtual.handoff(effort="low")
    assert await virtual.ask(agent, "go") == "lookup"
    with pytest.raises(callboard.InvalidInputError, match="no tool or set 'todoz'"):
        await virtual.handoff(tools=["todoz"])
    await virtual.configure_handoff(**lifting)
    overrides = (await virtual.chain()).overrides
    assert (overrides.tools, overrides.effort) == (None, "low")
    assert await virtual.ask(agent, "go") == whole


async def test_the_operations_refuse_what_would_stop_the_agent(owner, tmp_path):
    session = await owner.session("test")
    await session.ask(agent_of(lambda prompt: "done", lookup), "go")
    (file := tmp_path / "file").touch()
    for successor, says in (
        ({"tools": ["jobs", "todoz"]}, "no tool or set 'todoz'"),
        ({"cwd": str(tmp_path / "missing")}, "is not a folder"),
        ({"model": "acp:"}, "After 'acp:' comes"),
    ):
        with pytest.raises(feed.RefusedError, match=says):
            await feed.ask(owner, "handoff.want", session="test", successor=successor)
        with pytest.raises(callboard.InvalidInputError, match=says):
            await session.configure_handoff(successor=successor)
    for changes, says in (
        ({"folder": file / "briefs"}, "is not a folder"),
        ({"successor": {"tool": ["jobs"]}}, "'successor.tool' is not"),
        ({"window": "2000,5"}, "window: it should be a whole number"),
        ({"drain_s": 1234567.0}, "1,234,567 is outside"),
    ):
        with pytest.raises(callboard.InvalidInputError, match=says):
            await session.configure_handoff(**changes)
    chain = await session.chain()
    assert (chain.revision, chain.wanted) == (0, False)
