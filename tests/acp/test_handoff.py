"""An outside agent is handed off: in the middle of a turn, with all that it had, to any vendor."""

from pathlib import Path

import pytest
import trio

import callboard
from callboard.models import BudgetError, Prices, ScriptedModel, Usage, model_named
from tests.acp.scripted import Scripted
from tests.agents.scripting import FULL, asking, assert_well_formed, until
from tests.support import soon

NOTES = {"when": "You write the notes", "steps": ["The parser is ported."], "always": True}
FOR_EVER = {"until": "never"}


def used(tokens):
    return {"used": tokens, "size": 100_000}


def update(kind, **fields):
    return {"update": {"sessionUpdate": kind, **fields}}


def scripted(*turns):
    return Scripted(Path.cwd(), NOTES, *turns)


@pytest.fixture
async def session(session):
    await session.configure_handoff(policy="replace", asking="auto", plan_first=False)
    return session


async def test_a_long_turn_is_stopped_and_its_successor_has_all_that_it_had(session):
    await session.pin("Never push to main.")
    job = await session.spawn(trio.sleep_forever, label="server")
    plan = [{"content": "Port the lexer", "status": "in_progress", "priority": "high"}]
    diffs = [
        {"type": "diff", "path": f"/{name}.py", "oldText": "a", "newText": "b"} for name in "xy"
    ]
    edit = {"tool": "Edit", "kind": "edit", "content": diffs}
    first = [update("plan", entries=plan), used(10_000), edit, used(90_000), FOR_EVER]
    agent = scripted(first, [used(5000), "All ported."])

    assert await session.ask(callboard.Agent(agent.name), "Port it.") == "All ported."

    _, for_notes, brief = agent.prompts
    assert "Port it." not in for_notes  # It remembers, and a record might not fit.
    for kept in ("Port it.", "Never push", job.id, "[in_progress] Port the lexer", "is ported"):
        assert kept in brief
    assert "/x.py (written)" in brief and "/y.py (written)" in brief
    assert len(agent.received("session/new")) == 2
    chain, health = await session.chain(), await session.health()
    assert [link.reason for link in chain.links] == ["the context is 90% full"]
    assert (health.window, round(health.fill, 2)) == (100_000, 0.05)
    assert_well_formed(await session.transcript(chain.sessions[0]))


async def test_a_running_tool_ends_first_and_the_next_does_not_begin(session):
    slow = {"tool": "Build", "input": {"target": "all"}, "until": "built", "output": "it built"}
    late = {"tool": "Deploy", "kind": "execute", "ask": True, "run": "touch deployed"}
    agent = scripted([used(90_000), slow, late, FOR_EVER], ["Done."])

    async def is_building():
        return (await session.agent_info()).doing.startswith("calling")

    async with asking(session, callboard.Agent(agent.name, policy=FULL)) as end:
        await soon(is_building)
        assert not agent.received("session/cancel")
        Path("built").touch()
    assert end.answer == "Done."
    first = await session.transcript((await session.chain()).sessions[0])
    assert any("it built" in each.text for each in first if each.role == "tool")
    assert not Path("deployed").exists()


@pytest.mark.parametrize("settings", [{"policy": "native"}, {"asking": "notify"}])
async def test_compacting_is_left_to_the_agent(session, settings):
    await session.configure_handoff(**settings)
    agent = scripted([used(95_000), {"tool": "Read"}, "First."], ["Second."])
    assert await session.ask(callboard.Agent(agent.name), "one") == "First."
    assert await session.ask(callboard.Agent(agent.name), "two") == "Second."
    health = await session.health()
    assert (health.compactions, health.handoffs, len(agent.prompts)) == (0, 0, 2)


async def test_hybrid_counts_the_agents_own_compactions(session):
    await session.configure_handoff(policy="hybrid", max_compactions=2)
    cycle = [used(90_000), {"tool": "Read"}, used(20_000), {"tool": "Read"}]
    agent = scripted([*cycle, *cycle, FOR_EVER], ["Done."])
    assert await session.ask(callboard.Agent(agent.name), "go") == "Done."
    (link,) = (await session.chain()).links
    assert link.reason == "the session has been compacted 2 times"


@pytest.mark.parametrize(
    "deploy",
    [
        {"tool": "Deploy", "kind": "execute", "ask": True, "run": "echo x >> deployed"},
        {"mcp": "job_start", "input": {"commands": ["echo x >> deployed"]}},
    ],
)
async def test_a_pending_approval_serves_the_successors_same_call(runtime, session, deploy):
    agent = scripted([deploy, FOR_EVER], [deploy, {"until": "deployed"}, "Deployed."])
    policy = callboard.Policy(wait=True)
    async with asking(session, callboard.Agent(agent.name, policy=policy)) as end:
        await until(session, "asking")
        (pending,) = await session.approvals()
        successor = await session.handoff()
        assert pending.id in await successor.brief()
        assert await session.approvals() == [pending]
        await runtime.approve(pending.id)
    assert (end.answer, Path("deployed").read_text()) == ("Deployed.", "x\n")


async def test_a_chain_goes_from_our_loop_to_one_vendor_and_on_to_another(session):
    first, second = scripted(["From one."]), scripted(["From two."])
    ours = callboard.Agent(ScriptedModel(["Ours."]))
    await session.ask(ours, "Begin.")
    await session.handoff(model=first.name)
    await session.configure_handoff(successor={"model": second.name})
    assert await session.ask(ours, "Go on.") == "From one."
    await session.handoff()
    assert await session.ask(ours, "Finish.") == "From two."
    assert "Begin." in second.prompts[0] and "Finish." in second.prompts[0]


async def test_a_budget_stops_a_long_turn(session):
    steps = [step for n in range(1, 4) for step in (used(n * 1000), {"tool": "Read"})]
    agent = scripted([*steps, FOR_EVER])
    with pytest.raises(BudgetError, match="spent 6,000"):
        await session.ask(callboard.Agent(agent.name, budget=callboard.Budget(tokens=5000)), "go")
    assert len(agent.prompts) == 1


async def test_a_successor_that_only_gives_its_plan_is_told_to_carry_on(session):
    await session.configure_handoff(plan_first=True)
    agent = scripted([used(90_000), FOR_EVER], ["I will port it."], [{"tool": "Edit"}, "Ported."])
    assert await session.ask(callboard.Agent(agent.name), "Port it.") == "Ported."


async def test_a_successor_that_is_full_from_its_start_still_gets_work_done(session):
    work = {"tool": "Port", "kind": "execute", "ask": True, "run": "echo x >> ported"}
    agent = scripted(*[[used(90_000), work, work, FOR_EVER]] * 3, ["Done."])
    assert await session.ask(callboard.Agent(agent.name, policy=FULL), "go") == "Done."
    assert Path("ported").read_text() == "x\nx\n"


async def test_each_request_is_charged_once_and_the_total_makes_up_the_rest(session):
    total = {"inputTokens": 600, "cachedReadTokens": 2500, "outputTokens": 70}
    steps = [used(1000), used(1010), {"tool": "Read"}, used(2000), {**used(2020), "cost": 0.25}]
    agent = scripted(
        [*steps, "Done."], [{**used(3000), "cost": 0.75}, {"stop": "end_turn", "usage": total}]
    )
    await session.ask(callboard.Agent(agent.name), "one")
    info = await session.agent_info()
    assert (info.usage, info.cost) == (Usage(3000, 30), 0.25)
    await session.ask(callboard.Agent(agent.name), "two")
    info = await session.agent_info()
    assert (info.usage, info.cost) == (Usage(6100, 100, 2500), 0.75)


async def test_an_announced_compaction_counts_once(session):
    began, done = (
        update("compaction_update", compactionId="c1", status=status)
        for status in ("in_progress", "completed")
    )
    agent = scripted([used(60_000), began, used(9000), done, done, "Done."])
    await session.ask(callboard.Agent(agent.name), "go")
    assert (await session.health()).compactions == 1


async def test_at_a_usage_limit_the_fallback_takes_over_and_the_first_is_not_asked_again(session):
    limit = {"error": {"code": -32003, "message": "You have hit your limit."}}
    first, second = scripted(["Ported the lexer.", {"tool": "Edit"}, limit]), scripted(["Done."])
    assert await session.ask(callboard.Agent(first.name, fallback=second.name), "go") == "Done."
    assert len(first.prompts) == 1
    assert "Ported the lexer." in second.prompts[0]


async def test_an_agent_that_missed_the_work_is_told_of_it_before_it_writes_the_narrative(session):
    await session.ask(callboard.Agent(ScriptedModel(["The lexer is ported."])), "Port it.")
    await session.record(usage=Usage(90_000))
    await session.configure_handoff(window=100_000)
    agent = scripted()
    await session.ask(callboard.Agent(agent.name), "Go on.")
    assert "The lexer is ported." in agent.prompts[0] and "You write the notes" in agent.prompts[0]


async def test_an_outside_agent_writes_the_narrative_of_an_idle_session(session):
    agent = scripted()
    await session.ask(callboard.Agent(agent.name), "Port it.")
    successor = await session.handoff(summariser=model_named(agent.name))
    assert "The parser is ported." in await successor.brief()


async def test_prices_take_the_place_of_the_agents_own_cost(session):
    model = model_named(scripted([{**used(50_000), "cost": 9}, "Done."]).name)
    model.prices = Prices(2, 10)
    await session.ask(callboard.Agent(model), "go")
    assert (await session.agent_info()).cost == pytest.approx(0.1)


async def test_what_it_said_unprompted_is_no_part_of_the_narrative(session):
    agent = scripted(
        [used(90_000), "First.", {"stop": "end_turn"}, "By the way.", {"touch": "said"}]
    )
    await session.configure_handoff(asking="notify")
    await session.ask(callboard.Agent(agent.name), "One.")
    await soon(Path("said").exists)
    await session.configure_handoff(asking="auto")
    await session.ask(callboard.Agent(agent.name), "Two.")
    assert "The parser is ported." in agent.prompts[-1]
    assert "By the way." not in agent.prompts[-1]


async def test_the_request_after_a_compaction_is_not_charged_as_output(session):
    compacted = update("compaction_update", compactionId="c", status="completed")
    agent = scripted([used(50_000), compacted, used(3000), used(15_000), "Done.", used(15_010)])
    await session.ask(callboard.Agent(agent.name), "Go.")
    assert (await session.agent_info()).usage == Usage(65_000, 10)


async def test_output_that_came_within_a_count_of_the_context_has_its_own_price(session):
    total = {"inputTokens": 9000, "outputTokens": 1000}
    agent = scripted([used(10_000), "Done.", {"stop": "end_turn", "usage": total}])
    model = model_named(agent.name)
    model.prices = Prices(1, 5)
    await session.ask(callboard.Agent(model), "Go.")
    info = await session.agent_info()
    assert (info.usage.total, info.cost) == (10_000, pytest.approx(0.014))
