"""A cancel from the page lists all that it would do, and does no more."""

import pytest
import trio

import callboard
from callboard.models import ScriptedModel
from tests import feed


async def test_a_cancel_lists_what_each_feature_would_lose(virtual_runtime, ask):
    session, child = [await virtual_runtime.session(name) for name in ("ci", "ci/child")]
    await (await virtual_runtime.session("cinema")).spawn(trio.sleep_forever)
    job = await child.spawn(trio.sleep_forever, label="build")
    await session.signal("go")
    await session.schedule(prompt="Look.", every=3600)
    await ask("mail.send", to="ci/child", text="Read\u202e me.")
    listing = await ask("page.cancel", id="session:ci")
    assert listing["effects"] == [
        "Delete schedule-1 (Look.)",
        r"Drop mail-1, which ci/child has not read: Read\u202e me.",
        "Drop the signal go",
        "Cancel job-2 (build)",
    ]
    assert not (await job.info()).settled
    assert await ask("page.cancel", id="session:ci", agreed=listing["effects"]) is None
    assert (await ask("page.cancel", id="session:ci"))["effects"] == []


async def test_work_that_keeps_coming_is_cancelled_only_once_that_is_agreed(virtual_runtime, ask):
    session = await virtual_runtime.session("ci")
    first = await session.spawn(trio.sleep_forever)
    listing = await ask("page.cancel", id="session:ci")
    assert not listing["open_ended"]
    await session.spawn(trio.sleep_forever)
    listing = await ask("page.cancel", id="session:ci", agreed=listing["effects"])
    assert listing["open_ended"] and not (await first.info()).settled
    last = await session.spawn(trio.sleep_forever)
    agreed = {"agreed": listing["effects"], "open_ended": True}
    assert await ask("page.cancel", id="session:ci", **agreed) is None
    assert (await last.info()).status == "cancelled"


async def cancel_as_listed(runtime, id):
    """Returns the list, having checked that nothing is left of it."""
    effects = (await feed.ask(runtime, "page.cancel", id=id))["effects"]
    assert await feed.ask(runtime, "page.cancel", id=id, agreed=effects) is None
    await trio.sleep(60)
    assert (await feed.ask(runtime, "page.cancel", id=id))["effects"] == []
    return effects


async def think_for_ever(prompt):
    await trio.sleep_forever()


@callboard.workflow
async def ship(flow):
    await flow.spawn(trio.sleep_forever, label="pack")
    await flow.session.create_wait("signal:paid")
    await flow.ask(callboard.Agent(ScriptedModel(think_for_ever)), "Where to?")


async def test_a_workflow_takes_its_jobs_and_agents_along(autojump_clock):
    async with callboard.open_runtime(None, serve=True, workflows=[ship]) as runtime:
        session = await runtime.session("shop")
        workflow = await session.start(ship)
        await trio.sleep(60)
        bystander = await session.spawn(trio.sleep_forever)
        assert await cancel_as_listed(runtime, workflow.id) == [
            "Interrupt the agent shop/job-1",
            "Cancel job-1 (ship)",
            "Cancel job-2 (pack)",
            "Cancel wait-1 (signal:paid)",
        ]
        assert not (await bystander.info()).settled


@pytest.mark.parametrize("id", ["job-1", "session:lead"])
async def test_a_subagent_takes_its_session_along(virtual_runtime, autojump_clock, id):
    lead = await virtual_runtime.session("lead")
    await lead.ask_each(callboard.Agent(ScriptedModel(think_for_ever)), ["Dig."])
    await trio.sleep(60)
    subagent = await virtual_runtime.session("lead/job-1")
    drill = await subagent.spawn(trio.sleep_forever, label="drill")
    await subagent.schedule(prompt="Look.", every=3600)
    assert await cancel_as_listed(virtual_runtime, id) == [
        "Delete schedule-1 (Look.)",
        "Interrupt the agent lead/job-1",
        "Cancel job-1 (subagent[0])",
        "Cancel job-2 (drill)",
    ]
    assert (await drill.info()).status == "cancelled"


async def test_a_members_tickets_are_listed(virtual_runtime, autojump_clock):
    lead = await virtual_runtime.session("lead")
    team = await lead.create_team("crew")
    await (await (await lead.child("ann")).join("crew")).claim(await team.add("build"))
    await team.claim(await team.add("ship"))
    effects = await cancel_as_listed(virtual_runtime, "session:lead/ann")
    assert effects == ["Take ticket-1 (build) from ann"]


async def test_a_held_task_is_listed(store):
    async with callboard.open_runtime(store, serve=True) as runtime:
        task = await (await runtime.session("dev/port")).create_task("port", "Port it.")
        await task.advance()
        listing = await feed.ask(runtime, "page.cancel", id="session:dev")
        assert listing["effects"] == [f"Release the task in {(await task.info()).folder}"]
        await feed.ask(runtime, "page.cancel", id="session:dev", agreed=listing["effects"])
        assert (await task.info()).hold is None
