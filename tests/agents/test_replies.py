"""A reply says what was done, also when that was nothing."""

import pytest

import callboard
from tests.agents.scripting import agent_of


@pytest.fixture
async def me(owner):
    return await owner.session("me")


async def told(session, tool, **arguments):
    return (await session.call(tool, arguments)).text


async def test_a_key_that_is_used_again_is_said_to_have_made_nothing(owner, me):
    await me.create_team("site")
    await (await owner.session("ann")).join("site")
    message = {"to": "ann", "text": "One.", "key": "k"}
    assert await told(me, "message_send", **message) == "Queued mail-1 for ann, who is idle."
    again = await told(me, "team", action="send", text="Two.", key="k")
    assert again == "Nothing was sent to ann: your key names mail-1, which is queued."

    schedule = {"action": "create", "prompt": "Look.", "every_s": 600, "key": "k"}
    assert "Nothing new" not in await told(me, "schedule", **schedule)
    assert "Nothing new was made" in await told(me, "schedule", **schedule)


async def test_what_had_ended_is_not_said_to_be_cancelled(me):
    job = await me.run("true")
    await me.wait(job)
    assert (await told(me, "job_cancel", ids=job.id)).startswith("Nothing was cancelled")
    await me.call("wait_create", {"ids": "timer:600"})
    both = await told(me, "wait_cancel", ids=["wait-1", "wait-2"])
    assert both == "Called off wait-2.\nwait-1 had already ended."


async def test_a_team_says_who_you_are_what_to_wait_for_and_what_was_deleted(me):
    assert "- lead [idle] (you)" in await told(me, "team", action="create", name="site")
    assert "give ready:site to wait_create" in await told(me, "ticket", action="claim")
    await me.call("ticket", {"action": "create", "subject": "Index"})
    gone = await told(me, "team", action="disband")
    assert gone == "Disbanded site, and deleted 1 unfinished ticket."


async def test_one_reply_can_set_up_a_team_as_its_prompt_says(me):
    call = callboard.models.call
    calls = [
        call("team", action="create", name="site"),
        call("ticket", action="create", subject="Index"),
        call("ticket", action="create", subject="Links", blocked_by=["ticket-1"]),
    ]
    await me.ask(agent_of([calls, "Done."], tools=["team"]), "Go.")

    assert not any(each.is_error for each in await me.transcript())
    assert "run in the order written" in callboard.system_prompt("team")


async def test_a_wrong_item_is_answered_with_the_fields_of_one(me):
    assert "(todos: [{title, active_form?" in await told(me, "todo_create", todos=["Parse"])


async def test_a_filter_that_a_result_cannot_have_is_refused(me):
    job = await me.spawn(str, "answer")
    await me.wait(job)
    assert "Leave out grep" in await told(me, "job_output", job_id=job.id, grep="other")
