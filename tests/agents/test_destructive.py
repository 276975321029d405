"""What a policy says to each built-in action that destroys something."""

import pytest

import callboard
from callboard import Policy


@pytest.fixture
async def lead():
    async with callboard.open_runtime(None) as runtime:
        lead = await runtime.session("lead")
        team = await lead.create_team("t")
        await (await runtime.session("ann")).join("t")
        await team.add("Done")
        await team.complete(await team.claim_next(), "its result")
        await team.add("Open")
        await lead.call("job_start", {"commands": ["true"]})
        await lead.call("job_group", {"action": "create", "label": "g", "job_ids": ["job-1"]})
        await lead.call("schedule", {"action": "create", "prompt": "Later", "after_s": 1000})
        yield lead


@pytest.mark.parametrize(
    ("tool", "arguments", "question"),
    [
        ("team", {"action": "dismiss", "member": "ann"}, "Dismiss ann"),
        ("team", {"action": "disband"}, "delete its unfinished tickets"),
        ("ticket", {"action": "delete", "ticket_id": "ticket-2"}, "Delete the ticket ticket-2"),
        ("ticket", {"action": "reopen", "ticket_id": "ticket-1"}, "clear its result"),
        ("ticket", {"action": "edit", "ticket_id": "ticket-2", "subject": "New"}, None),
        ("job_cancel", {"ids": ["job-1"]}, None),
        ("job_group", {"action": "delete", "group_id": "group-1"}, None),
        ("schedule", {"action": "delete", "schedule_id": "schedule-1"}, None),
        ("schedule", {"action": "resume", "schedule_id": "schedule-1"}, None),
    ],
)
async def test_read_only_refuses_and_a_person_is_asked_about_what_is_not_the_agents_own(
    lead, tool, arguments, question
):
    assert "read-only" in (await lead.call(tool, arguments, policy=Policy("read-only"))).text
    asked = []
    policy = Policy(ask=lambda approval: asked.append(approval.summary) is None)
    assert not (await lead.call(tool, arguments, policy=policy)).is_error
    assert [question in each for each in asked] == ([True] if question else [])
