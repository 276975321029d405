"""`workflow_start`, for a model."""

import pytest

import callboard
from callboard.models import ScriptedModel, call
from tests.mcp.talking import talking
from tests.support import soon


def charge(item):
    return f"paid for {item}"


@callboard.workflow
async def order(flow, item: str, confirm: bool = False):
    """Buy an item."""
    receipt = await flow.step(charge, item)
    if confirm:
        await flow.receive("confirmed")
    return receipt


@callboard.workflow
async def refund(flow):
    return "refunded"


@pytest.fixture
async def shop(store):
    async with callboard.open_runtime(store, workflows=[order, refund], serve=False) as rt:
        yield rt, await rt.session("shop")


TEA = {"name": "order", "arguments": {"item": "tea"}}


def test_it_is_offered_only_with_the_names_that_the_program_gives():
    assert "workflow" not in str(callboard.tool_schemas("anthropic"))
    *_, schema = callboard.tool_schemas("anthropic", [order, "jobs", "workflow:audit"])
    assert schema["name"] == "workflow_start"
    assert schema["input_schema"]["properties"]["name"]["enum"] == ["order", "audit"]
    assert "- order(item: str, confirm: bool = False) Buy an item." in schema["description"]
    with pytest.raises(callboard.InvalidInputError, match="name after"):
        callboard.tool_schemas("anthropic", ["workflow:"])


async def test_no_other_workflow_and_no_misfit_is_started(shop):
    rt, session = shop
    assert "There is no tool" in (await session.call("workflow_start", TEA)).text
    other = await session.call("workflow_start", {"name": "refund"}, tools=[order])
    assert other.is_error and "you may start are order" in other.text
    misfit = await session.call("workflow_start", {"name": "order"}, tools=[order])
    assert misfit.is_error and "'item'" in misfit.text
    assert await rt.jobs() == []


async def test_it_waits_for_the_result_and_a_key_starts_one(shop):
    rt, session = shop
    for _ in range(2):
        given = TEA | {"key": "tea", "wait_s": 30}
        reply = await session.call("workflow_start", given, tools=["workflow:order"])
        assert "paid for tea" in reply.text
    assert "Nothing was started" in reply.text and len(await rt.jobs()) == 1
    assert "cannot retry" in (await session.call("job_retry", {"ids": reply.data["jobs"]})).text


async def test_it_is_approved_as_a_command(shop):
    rt, session = shop
    asked = []

    async def start(*policy):
        def no(approval):
            asked.append(approval.summary)

        policy = callboard.Policy(*policy, ask=no)
        return await session.call("workflow_start", TEA, tools=[order, refund], policy=policy)

    assert "read-only" in (await start("read-only")).text
    assert (await start("workspace-write", ["workflow:refund", "pytest *"])).is_error
    assert asked == ['Start the workflow order, with {"item": "tea"}'] and await rt.jobs() == []
    assert not (await start("ask", ["workflow:order"])).is_error and len(asked) == 1


async def test_the_card_has_the_workflow_and_none_of_its_steps_and_its_end_is_news(shop):
    rt, session = shop
    given = {"name": "order", "arguments": {"item": "tea", "confirm": True}}
    job = await rt.job((await session.call("workflow_start", given, tools=[order])).data["jobs"][0])

    async def is_receiving():
        return len(await job.steps()) == 2

    await soon(is_receiving)
    for text in (await session.card(), (await session.call("job_list")).text):
        assert job.id in text and "charge" not in text
    await job.signal("confirmed")
    await job.wait()
    assert f"{job.id} succeeded" in await session.next_wake()


async def test_an_agent_is_woken_when_its_workflow_ends(shop):
    _, session = shop
    model = ScriptedModel([call("workflow_start", **TEA, wait_s=600), "Bought."])
    agent = callboard.Agent(model, tools=["jobs", order], policy=callboard.Policy("full"))
    assert await session.ask(agent, "Buy tea.") == "Bought."
    assert "paid for tea" in str(await session.transcript())


@pytest.mark.slow
async def test_an_mcp_server_offers_the_workflows_that_it_was_given():
    async with (
        callboard.open_runtime(".callboard", workflows=[order, refund]),
        talking("--tools", "jobs,workflow:order") as talk,
    ):
        bought = await talk.client.call_tool("workflow_start", TEA | {"wait_s": 30})
        assert "paid for tea" in bought.content[0].text
        assert (await talk.client.call_tool("workflow_start", {"name": "refund"})).is_error
