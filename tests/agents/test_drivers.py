"""A driver that is not our loop gets waits, mail, interrupts, budgets, approvals and handoff."""

import json
import types
from contextlib import suppress

import pytest
import trio

import callboard
from callboard.models import (
    AgentInterruptedError,
    BudgetError,
    DrivenModel,
    Driver,
    Effect,
    Message,
    ToolCall,
    Usage,
    call,
)
from tests.agents.scripting import asking, assert_well_formed, texts, until
from tests.support import soon


class Outside(DrivenModel):
    """Each turn is the next of some functions, which are given the driver's context."""

    def __init__(self, *turns):
        self.turns, self.seen, self.open = list(turns), [], 0

    def driver(self, context):
        self.open += 1
        return OutsideDriver(self, context)


class OutsideDriver(Driver):
    def __init__(self, model, context):
        self.model, self.context = model, context

    async def take_turn(self, turn):
        self.model.seen.append([message.text for message in turn.messages])
        await self.model.turns.pop(0)(self.context)

    async def summarise(self, prompt):
        return "the driver's own notes"

    async def aclose(self):
        self.model.open -= 1


def say(text="", *calls, tokens=10):
    return lambda context: context.report(Message("assistant", text, calls), usage=Usage(tokens))


async def test_it_sleeps_on_a_wait_and_is_woken_by_mail_and_by_the_job(virtual, autojump_clock):
    job = await virtual.spawn(trio.sleep, 3600)
    model = Outside(say("", call("wait_create", ids=[job.id])), say("still waiting"), say("done"))
    async with asking(virtual, callboard.Agent(model)) as end:
        await trio.sleep(1800)
        assert len(model.seen) == 1
        await virtual.send("how is it going?")
    assert (end.answer, model.open) == ("done", 0)
    assert model.seen[1][-1] == "how is it going?"
    assert f"{job.id} succeeded" in model.seen[2][-1]


async def test_an_interrupt_cancels_its_turn(session):
    began = trio.Event()

    async def hang(context):
        await context.report(Message("assistant", "", (ToolCall("c1", "own_tool", "{}"),)))
        began.set()
        await trio.sleep_forever()

    model = Outside(hang)
    async with asking(session, callboard.Agent(model)) as end:
        await began.wait()
        await session.interrupt()
    assert isinstance(end.error, AgentInterruptedError)
    assert model.open == 0
    assert "Outcome unknown" in texts(await session.transcript(), "tool")[0]


async def test_its_usage_brings_a_handoff_with_its_own_narrative(session):
    await session.configure_handoff(
        window=10_000, policy="replace", asking="auto", plan_first=False
    )
    model = Outside(say("", call("job_list"), tokens=9900), say("done"))
    assert await session.ask(callboard.Agent(model), "port it") == "done"
    assert (len((await session.chain()).links), model.open) == (1, 0)
    assert "the driver's own notes" in model.seen[1][0]
    assert "port it" in model.seen[1][0]


async def test_it_is_handed_off_while_it_sleeps_and_its_successor_is_woken(session):
    model = Outside(say("", call("wait_create", ids=["mail:any"])), say("done"))
    async with asking(session, callboard.Agent(model)) as end:
        await until(session, "waiting")
        successor = await session.handoff(plan_first=False)
        await successor.send("now")
    assert end.answer == "done"
    assert model.seen[1][0].startswith(await successor.brief())


async def test_a_budget_binds_between_its_turns(session):
    model = Outside(say("", call("job_list"), tokens=5000), say("too late"))
    with pytest.raises(BudgetError, match="spent 5,000"):
        await session.ask(callboard.Agent(model, budget=callboard.Budget(tokens=1000)), "go")
    assert len(model.seen) == 1


@pytest.mark.parametrize("allow", [True, False])
async def test_a_tool_of_its_own_is_approved_by_our_policy(session, allow):
    async def use_own_tool(context):
        asked = Message("assistant", "", (ToolCall("", "shell", json.dumps("make")),))
        (own,) = (await context.report(asked))[0].calls
        try:
            await context.approve(own, Effect("command", "Run make"))
            result = "made"
        except callboard.CallboardError as refusal:
            result = str(refusal)
        await context.report(Message("tool", result, call_id=own.id))
        await context.report(Message("assistant", result))

    policy = callboard.Policy(ask=lambda approval: allow and approval.summary == "Run make")
    answer = await session.ask(callboard.Agent(Outside(use_own_tool), policy=policy), "go")
    assert answer == "made" if allow else "was not approved" in answer
    assert_well_formed(await session.transcript())


@types.coroutine
def held_up(coroutine, gate):
    """Awaits `coroutine`, and `gate()` each time that it is about to go on."""
    sent = None
    with suppress(StopIteration):
        while True:
            sent = yield coroutine.send(sent)
            yield from gate().__await__()


async def test_two_calls_of_a_successor_cannot_share_one_inherited_yes(
    runtime, session, monkeypatch
):
    monkeypatch.setattr(OutsideDriver, "keeps_context", True)
    asked, ran, first_has_run = [], [], trio.Event()

    async def make(context, id):
        with suppress(callboard.CallboardError):
            await context.approve(ToolCall(id, "shell"), Effect("command", "Make"), repeatable=True)
            ran.append(id)
            first_has_run.set()

    async def after_the_first():
        if len(asked) == 3 and not ran:  # Both wait for the answer. This one is slow to hear it.
            await first_has_run.wait()

    async def make_twice(context):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(make, context, "first")
            await soon(lambda: len(asked) == 2)
            await held_up(make(context, "second"), after_the_first)
        await say("done")(context)

    async def leave_it_open(approval):
        asked.append(approval.id)
        await trio.sleep_forever()

    model = Outside(lambda context: make(context, "before"), make_twice)
    async with asking(session, callboard.Agent(model, policy=callboard.Policy(ask=leave_it_open))):
        await soon(lambda: asked)
        await session.handoff(plan_first=False)
        await soon(lambda: len(asked) == 3)
        await runtime.approve(asked[0])
    assert (len(set(asked)), ran) == (1, ["first"])


async def test_it_can_be_a_subagent(session):
    child = Outside(say("42"))
    parent = Outside(
        say("", call("subagent_start", prompt="count", model="child")), say("wait"), say("ok")
    )
    agent = callboard.Agent(parent, tools=["agents"], models={"child": child})
    await session.ask(agent, "go")
    assert any("> 42" in text for text in parent.seen[-1])
