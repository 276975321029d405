"""An outside agent's requests for permission, under our policy."""

import pytest

import callboard
from tests.acp.scripted import Scripted, agent_for, shell
from tests.agents.scripting import asking
from tests.support import soon

TOUCH = shell("touch made", run="touch made", ask=True)


def choices(outside):
    return [reply["result"]["outcome"].get("optionId") for reply in outside.received(None)]


@pytest.mark.parametrize(
    ("policy", "refusal"),
    [
        (callboard.Policy("full"), None),
        (callboard.Policy(allow=["touch *"]), None),
        (callboard.Policy("workspace-write"), "nobody to ask"),
        (callboard.Policy("read-only"), "read-only"),
    ],
)
async def test_the_policy_decides(own_session, tmp_path, policy, refusal):
    outside = Scripted(tmp_path, [TOUCH])
    await own_session.ask(agent_for(outside, policy), "Go.")
    assert (tmp_path / "made").exists() == (refusal is None)
    assert choices(outside) == ["reject_once" if refusal else "allow_once"]
    (result,) = (each for each in await own_session.transcript() if each.role == "tool")
    assert result.is_error == bool(refusal)
    assert (refusal or "") in result.text


async def test_each_yes_is_good_once(own_session, tmp_path):
    asked = []

    def say_yes_once(approval):
        asked.append(approval.summary)
        return len(asked) == 1

    outside = Scripted(tmp_path, [TOUCH, TOUCH])
    await own_session.ask(agent_for(outside, callboard.Policy(ask=say_yes_once)), "Go.")
    assert choices(outside) == ["allow_once", "reject_once"]
    assert all("$ touch made" in summary for summary in asked)


async def test_a_call_of_one_of_our_tools_is_put_to_a_person_once(owner, own_session, tmp_path):
    start = {"mcp": "job_start", "input": {"commands": ["true"]}, "ask": True}
    outside = Scripted(tmp_path, [start])
    async with asking(own_session, agent_for(outside, callboard.Policy(wait=True))):
        (approval,) = await soon(own_session.approvals)
        assert (approval.tool, await own_session.jobs()) == ("job_start", [])
        await owner.approve(approval.id)
    assert len(await own_session.jobs()) == 1


async def test_a_command_cannot_pass_for_one_of_our_tools(own_session, tmp_path):
    outside = Scripted(tmp_path, [TOUCH | {"tool": "mcp__callboard__job_list"}])
    await own_session.ask(agent_for(outside, "ask"), "Go.")
    assert choices(outside) == ["reject_once"]


async def test_an_agent_that_ends_its_turn_at_a_refusal_is_told_why(own_session, tmp_path):
    outside = Scripted(tmp_path, [TOUCH, {"stop": "cancelled"}], ["I may not."])
    assert await own_session.ask(agent_for(outside, "read-only"), "Go.") == "I may not."
    assert "read-only" in outside.prompts[1]


async def test_a_person_is_shown_what_an_edit_removes(own_session, tmp_path):
    diff = {"type": "diff", "path": "a.py", "oldText": "a\ncheck()\nz", "newText": "a\npass\nz"}
    edit = {"tool": "Edit", "kind": "edit", "ask": True}
    outside = Scripted(tmp_path, [edit | {"content": [diff]}, edit | {"input": {"cell": "x = 1"}}])
    asked = []
    policy = callboard.Policy(ask=lambda approval: not asked.append(approval.summary))
    await own_session.ask(agent_for(outside, policy), "Go.")
    assert asked[0] == "Change a.py:\n- check()\n+ pass"
    assert "x = 1" in asked[1]


async def test_a_stop_is_not_blamed_on_an_earlier_refusal(own_session, tmp_path):
    outside = Scripted(tmp_path, [TOUCH, {"touch": "refused"}, {"until": "never"}])
    async with asking(own_session, agent_for(outside, "read-only")):
        await soon((tmp_path / "refused").exists)
        await own_session.send("Turn left.", lane="steer")
    assert "paused your turn" in outside.prompts[1]
