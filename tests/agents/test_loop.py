import pydantic
import pytest
import trio

import callboard
from callboard.models import (
    AgentInterruptedError,
    BudgetError,
    Completion,
    KeyRefusedError,
    Message,
    ModelError,
    RateLimitedError,
    ToolCall,
    TransientModelError,
    Usage,
    call,
)
from tests.agents.scripting import agent_of, asking, assert_well_formed, ids_in, texts, turn


class Count(pydantic.BaseModel):
    n: int


async def nap(seconds: float) -> str:
    await trio.sleep(seconds)
    return "rested"


async def fail(n):
    raise ValueError(f"{n} " + "é" * 500)


async def test_twenty_jobs_take_three_model_calls(session):
    def script(prompt):
        start = call("job_start", commands=[*["true"] * 19, "echo no disk; exit 3"])
        wait = call("wait_create", ids=ids_in(prompt, "group"))
        return [start, wait, prompt.messages[-1].text][turn(prompt)]

    agent = agent_of(script)
    digest = await session.ask(agent, "go")
    assert agent.model.calls == 3
    assert "19 succeeded, 1 failed" in digest
    assert "(exit code 3)" in digest
    assert "> no disk" in digest


async def test_an_hour_of_waiting_costs_no_model_call(virtual, autojump_clock):
    group = await virtual.map(trio.sleep, [0, *range(3582, 3601)])
    await trio.sleep(1)
    agent = agent_of([call("wait_create", ids=[group.id]), "done"])
    async with asking(virtual, agent) as end:
        await trio.sleep(3590)
        assert (agent.model.calls, (await virtual.agent_info()).status) == (1, "waiting")
    (digest,) = texts(await virtual.transcript(), sender="runtime")
    assert (end.answer, agent.model.calls) == ("done", 2)
    assert "20 succeeded" in digest


async def test_calls_in_one_reply_run_side_by_side(virtual, autojump_clock):
    began = trio.current_time()
    await virtual.ask(agent_of([[call("nap", seconds=60)] * 5, "done"], nap), "go")
    assert trio.current_time() - began == 60
    assert texts(await virtual.transcript(), "tool") == ["rested"] * 5


async def test_waits_that_are_ready_together_share_a_wake(virtual, autojump_clock):
    job = await virtual.spawn(trio.sleep, 60)
    waits = [call("wait_create", ids=[job.id]), call("wait_create", ids=[job.id, "timer:5"])]
    assert await virtual.ask(agent_of([waits, "done"]), "go") == "done"
    (digest,) = texts(await virtual.transcript(), sender="runtime")
    assert digest.count("is ready") == 2


async def test_a_job_with_no_wait_is_reported_once(session):
    async def script(prompt):
        for job in await session.jobs():
            await session.wait(job.id)
        steps = [call("job_start", commands=["exit 4"]), *[call("todo_list")] * 3, "done"]
        return steps[turn(prompt)]

    await session.ask(agent_of(script), "go")
    (news,) = texts(await session.transcript(), sender="runtime")
    assert "exit code 4" in news


async def test_the_digest_of_a_thousand_failures_is_bounded(virtual, autojump_clock):
    group = await virtual.map(fail, range(1000))
    await virtual.ask(agent_of([call("wait_create", ids=[group.id]), "done"]), "go")
    (digest,) = texts(await virtual.transcript(), sender="runtime")
    assert len(digest.encode()) <= 6000
    assert "1000 failed" in digest.replace(",", "")
    assert "more are not shown" in digest


def held_at(phase):
    """An agent that spends its first 100 seconds in one phase, and then takes one more step."""
    limits = [RateLimitedError("slow down", 100)] * (phase == "paused")

    async def script(prompt):
        if limits:
            return limits.pop()
        if turn(prompt):
            return call("todo_list") if turn(prompt) == 1 else "done"
        if phase == "model":
            await trio.sleep(100)
        if phase == "parked":
            return call("wait_create", ids=["timer:100"])
        return call("nap", seconds=100 if phase == "tool" else 0)

    return agent_of(script, nap)


PHASES = ["model", "tool", "parked", "paused"]


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("lane", ["queue", "steer"])
async def test_a_message_arrives_once_and_on_time(virtual, autojump_clock, phase, lane):
    async with asking(virtual, held_at(phase)) as end:
        await trio.sleep(10)
        await virtual.send("note", lane=lane)
    messages = await virtual.transcript()
    assert_well_formed(messages)
    assert (end.answer, texts(messages)) == ("done", ["go", "note"])
    before = messages[: messages.index(Message("user", "note"))]
    at_once = lane == "steer" or phase == "parked"
    assert len(texts(before, "assistant")) == (int(phase != "paused") if at_once else 3)


@pytest.mark.parametrize("phase", PHASES)
async def test_an_interrupt_stops_it_at_once_and_loses_no_message(virtual, autojump_clock, phase):
    agent, began = held_at(phase), trio.current_time()
    async with asking(virtual, agent) as end:
        await trio.sleep(10)
        await virtual.send("note", lane="quiet")
        assert await virtual.interrupt()
    assert isinstance(end.error, AgentInterruptedError)
    assert trio.current_time() - began == 10
    assert not await virtual.interrupt()
    assert await virtual.ask(agent) == "done"
    assert_well_formed(messages := await virtual.transcript())
    assert texts(messages) == ["go", "note"]


async def test_a_reply_that_an_interrupt_overtakes_calls_nothing(session):
    ran = []

    async def act() -> None:
        ran.append(True)

    async def script(prompt):
        with trio.CancelScope(shield=True):
            await session.interrupt()
        return call("act")

    with pytest.raises(AgentInterruptedError):
        await session.ask(agent_of(script, act), "go")
    assert (ran, [each.role for each in await session.transcript()]) == ([], ["user", "user"])
    assert (await session.agent_info()).usage.total > 0


async def test_a_session_has_one_loop_and_one_writer(virtual, autojump_clock):
    async with asking(virtual, held_at("model")) as end:
        await trio.sleep(1)
        with pytest.raises(callboard.CallboardError, match="already at work"):
            await virtual.ask(agent_of(["other"]), "mine")
        with pytest.raises(callboard.CallboardError, match="keeps its transcript"):
            await virtual.record(Message("user", "mine"))
    assert (end.answer, texts(await virtual.transcript())) == ("done", ["go"])


async def test_open_todos_get_one_reminder_even_with_corrections(virtual, autojump_clock):
    todo = call("todo_create", todos=[{"title": "ship"}])
    agent = agent_of([todo, "early", "not JSON", '```json\n{"n": 1}\n```'])
    assert await virtual.ask(agent, "go", output=Count) == Count(n=1)
    reminder, correction = texts(await virtual.transcript(), sender="runtime")
    assert "todo-1" in reminder
    assert "schema" in correction


async def test_a_correction_can_be_resumed_without_a_second_prompt(virtual, autojump_clock):
    agent = agent_of(["not JSON", ModelError("down"), '{"n": 2}'])
    with pytest.raises(ModelError, match="down"):
        await virtual.ask(agent, "go", output=Count)
    assert await virtual.ask(agent, "go", output=Count) == Count(n=2)
    assert texts(await virtual.transcript()) == ["go"]


async def test_an_answer_that_never_fits_is_not_a_finish(virtual, autojump_clock):
    with pytest.raises(ModelError, match="after 3 corrections"):
        await virtual.ask(agent_of(lambda _: "no"), "go", output=Count)
    assert (await virtual.agent_info()).status == "unattended"


@pytest.mark.parametrize("card", [True, False])
async def test_the_card_is_sent_unless_it_is_off(virtual, autojump_clock, card):
    await virtual.pin("never push")
    await virtual.ask(agent := agent_of(["done"], card=card), "go")
    assert ("never push" in agent.model.last_prompt.card) == card
    assert len(await virtual.transcript()) == 2


async def test_a_models_mistakes_do_not_end_the_session(virtual, autojump_clock):
    calls = [ToolCall("a", "nope"), ToolCall("a", "todo_list", "{"), ToolCall("", "", "\ud800")]
    agent = agent_of([TransientModelError("cut off"), calls, "done"])
    assert await virtual.ask(agent, "go") == "done"
    assert_well_formed(messages := await virtual.transcript())
    assert [each.is_error for each in messages if each.role == "tool"] == [True] * 3


@pytest.mark.parametrize(
    ("line", "error", "words"),
    [
        (" ", ModelError, "replied with nothing"),
        (Completion(Message("assistant", "First,"), stop="refusal"), ModelError, "refused"),
        (KeyRefusedError("bad key"), KeyRefusedError, "bad key"),
        (call("todo_list"), BudgetError, "its 7 steps"),
    ],
)
async def test_no_answer_is_an_error_that_can_be_resumed(
    virtual, autojump_clock, line, error, words
):
    with pytest.raises(error, match=words):
        await virtual.ask(agent_of(lambda _: line, max_steps=7), "go")
    status = "needs_person" if error is KeyRefusedError else "unattended"
    assert (await virtual.agent_info()).status == status
    assert await virtual.ask(agent_of(lambda _: "done")) == "done"


async def test_an_answer_cut_at_the_output_limit_comes_back_whole(virtual, autojump_clock):
    parts = [Completion(Message("assistant", f"{n},"), stop="length") for n in range(15)]
    answer = await virtual.ask(agent_of([*parts, "15"]), "count")
    assert answer == ",".join(map(str, range(16)))


async def test_bad_requests_are_refused_and_store_nothing(virtual, autojump_clock):
    agent, no_slots = agent_of(["done"]), callboard.Budget(concurrency=0)
    for words, request in {
        "nothing to resume": lambda: virtual.ask(agent),
        "prompt": lambda: virtual.ask(agent, " "),
        "concurrency": lambda: virtual.ask(agent_of([], budget=no_slots), "go"),
        "role": lambda: virtual.record(Message("system", "be brief")),
        "text": lambda: virtual.record(Message("assistant", None)),
        "input_tokens": lambda: virtual.record(usage=Usage(-5)),
        "callboard.Agent": lambda: virtual.ask("go"),
        "pydantic can read": lambda: virtual.ask_each(agent, ["go"], output=trio.Event),
        "list of prompts": lambda: virtual.ask_each(agent, "go"),
        "not a folder": lambda: virtual.ask_each(agent_of([], cwd="missing"), ["go"]),
    }.items():
        with pytest.raises(callboard.InvalidInputError, match=words):
            await request()
    assert ((await virtual.agent_info()).status, await virtual.jobs()) == ("idle", [])
