import pytest
import trio

import callboard
from callboard import Budget
from callboard.models import BudgetError, Completion, Message, Prices, Usage, call
from tests.agents.scripting import agent_of, texts, turn


def spawner(prompt):
    return "enough" if turn(prompt) else [call("subagent_start", prompt="more")] * 4


async def test_depth_holds_for_a_model_that_always_spawns(virtual_runtime, virtual, autojump_clock):
    await virtual.ask(agent_of(spawner, budget=Budget(depth=2)), "go")
    names = [each.name for each in await virtual_runtime.sessions()]
    assert (len(names), max(name.count("/") for name in names)) == (1 + 4 + 16, 2)


async def test_the_count_holds_for_the_whole_tree_across_a_restart(store):
    for budget in (Budget(subagents=10), None):
        async with callboard.open_runtime(store) as runtime:
            session = await runtime.session("test")
            await session.ask(agent_of(spawner, budget=budget), "go")
            group = await session.ask_each(agent_of(["one more"]), ["go"])
            with pytest.raises(callboard.JobError, match="all its 10 subagents"):
                await group.results()
            assert len(await runtime.sessions()) == 11


async def test_agents_side_by_side_never_overspend(virtual, autojump_clock):
    async def greedy(prompt):
        await trio.sleep(1)
        return Completion(Message("assistant", "done"), Usage(20, prompt.max_output))

    agent = agent_of(greedy, tools=[], budget=Budget(tokens=10_000))
    agent.model.max_output = 900
    results = await (await virtual.ask_each(agent, ["go"] * 40)).results(return_exceptions=True)
    assert 9000 < (await virtual.agent_info()).tree_usage.total <= 10_000
    assert results.count("done") == agent.model.calls == 11
    assert all("budget of 10,000" in str(each) for each in results if each != "done")


async def test_a_spent_budget_keeps_the_work_and_can_be_raised(virtual, autojump_clock):
    script = [*[call("todo_list")] * 30, "done"]
    with pytest.raises(BudgetError):
        await virtual.ask(agent_of(script, budget=Budget(tokens=8000)), "go")
    assert (await virtual.agent_info()).usage.total <= 8000
    assert texts(await virtual.transcript(), "tool")
    assert await virtual.ask(agent_of(script, budget=Budget(tokens=10**6))) == "done"


async def test_an_endpoint_that_reports_no_usage_is_still_limited(virtual, autojump_clock):
    silent = Completion(Message("assistant", calls=(call("todo_list"),)))
    with pytest.raises(BudgetError, match="tokens"):
        await virtual.ask(agent_of(lambda _: silent, budget=Budget(tokens=9000), max_steps=9), "go")


async def test_a_prompt_outside_ascii_is_not_underestimated(virtual, autojump_clock):
    agent = agent_of(["done"], tools=[], budget=Budget(tokens=2000))
    with pytest.raises(BudgetError):
        await virtual.ask(agent, "語" * 3000)
    assert agent.model.calls == 0


@pytest.mark.parametrize("prices", [None, Prices(input=2, output=10, cached=1)])
async def test_usage_and_cost_are_kept_by_session_and_by_tree(virtual, autojump_clock, prices):
    agent = agent_of([Completion(Message("assistant", "done"), Usage(1000, 100, 400))])
    agent.model.prices = prices
    await virtual.ask(agent, "go")
    await (await virtual.ask_each(agent, ["a", "b"])).results()
    info = await virtual.agent_info()
    assert (info.usage, info.tree_usage) == (Usage(1000, 100, 400), Usage(3000, 300, 1200))
    assert (info.cost, info.tree_cost) == (
        pytest.approx((0.0026, 0.0078)) if prices else (None, None)
    )
