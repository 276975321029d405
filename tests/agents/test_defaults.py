"""What an agent does with no option set is right: in order, within budget and within its rules."""

from pathlib import Path

import pytest
import trio

import callboard
from callboard import Budget, Policy
from callboard.models import (
    BudgetError,
    Completion,
    Message,
    ScriptedModel,
    TransientModelError,
    Usage,
    call,
)
from tests.agents.scripting import agent_of, asking, texts
from tests.support import soon

WRITE_THEN_READ = [call("file_write", path="a", content="new"), call("file_read", path="a")]


async def test_built_in_calls_of_one_reply_run_in_order(virtual, autojump_clock):
    reply = [
        call("team", action="create", name="web"),
        call("ticket", action="create", subject="Build"),
        call("ticket", action="claim"),
        *WRITE_THEN_READ,
    ]

    async def slow_yes(_):
        await trio.sleep(60)
        return True

    agent = agent_of([reply, "done"], "team", "files", policy=Policy(ask=slow_yes))
    await virtual.ask(agent, "go")
    results = [each for each in await virtual.transcript() if each.role == "tool"]
    assert [each.text for each in results if each.is_error] == []
    assert results[-1].text == "1\tnew"


async def test_a_call_that_had_not_had_its_turn_runs_on_resuming(owner):
    session = await owner.session()
    script = [[WRITE_THEN_READ[0], call("todo_create", todos=[{"title": "Ship"}])], "done"]
    async with asking(session, agent_of(script, "files", policy=Policy(wait=True))) as first:
        (approval,) = await soon(session.approvals)
        first.cancel()
    await owner.approve(approval.id)
    await session.ask(agent_of([*script, "done"], "files", policy=Policy(wait=True)))
    assert Path("a").read_text() == "new"
    assert "Ship" in texts(await session.transcript(), "tool")[1]


async def test_text_of_a_token_a_byte_cannot_pass_the_budget(virtual, autojump_clock):
    def dense(prompt):
        sent = sum(len(each.text) for each in prompt.messages)
        return Completion(Message("assistant", "done"), Usage(sent, prompt.max_output))

    agent = agent_of(dense, tools=[], budget=Budget(tokens=5000))
    await virtual.ask(agent, "f3" * 2000)
    assert 4000 < (await virtual.agent_info()).usage.total <= 5000


async def test_replies_that_break_off_count_against_the_budget(virtual, autojump_clock):
    class Breaking(ScriptedModel):
        async def complete(self, prompt, stream):
            stream("word " * 600)
            raise TransientModelError("The stream broke off.")

    agent = callboard.Agent(Breaking([]), tools=[], budget=Budget(tokens=2000))
    with pytest.raises(BudgetError):
        await virtual.ask(agent, "go")


@pytest.mark.parametrize("other", [{"tools": ["files"]}, {"policy": Policy("read-only")}])
async def test_a_key_gives_no_answer_from_an_agent_with_other_means(virtual, autojump_clock, other):
    async def answers(text, **options):
        group = await virtual.ask_each(agent_of([text], **options), ["go"], key="k")
        return await group.results()

    assert await answers("first") == await answers("second") == ["first"]
    assert await answers("third", **other) == ["third"]


async def test_a_rule_for_a_tool_does_not_cover_a_queue(virtual, autojump_clock):
    policy = Policy(allow=["tool:job_start", "queue:cpu"])
    arguments = {"commands": ["true"], "queue": "gpu"}
    reply = await virtual.call("job_start", arguments, policy=policy, queues=["gpu", "cpu"])
    assert "not approved" in reply.text


async def test_a_trusted_call_cannot_change_an_authority_file(virtual, autojump_clock):
    reply = await virtual.call("file_write", {"path": "writeback.yml", "content": "mode: x"})
    assert "not approved" in reply.text
    assert not Path("writeback.yml").exists()


async def test_the_lead_hears_once_of_a_ticket_that_is_released_five_times(
    virtual_runtime, virtual, autojump_clock
):
    lead = await virtual.create_team("web")
    ticket = (await lead.add("Build")).id
    ann = await (await virtual_runtime.session("ann")).join("web")
    heard = []
    for _ in range(6):
        await ann.claim(ticket)
        await ann.release(ticket, "too hard")
        heard.append([each.text for each in await virtual.inbox()])
    assert list(map(len, heard)) == [0, 0, 0, 0, 1, 0]
    assert "ticket-1 has been released 5 times" in heard[4][0]
