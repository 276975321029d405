import sys
from pathlib import Path

import pydantic
import pytest
import trio

import callboard
from callboard.models import (
    AgentInterruptedError,
    KeyRefusedError,
    ModelError,
    ScriptedModel,
    call,
)
from tests import warm
from tests.agents.scripting import agent_of, asking, assert_well_formed, texts, turn


class Square(pydantic.BaseModel):
    n: int


def family(**scripts):
    """A script for each session, by its own name: a list, or a function."""
    models = {name: ScriptedModel(script) for name, script in scripts.items()}
    return lambda prompt: models[prompt.session.rpartition("/")[2]].complete(prompt, len)


def start(name="kid", **options):
    return call("subagent_start", prompt="help", name=name, **options)


async def stall(prompt):
    await trio.sleep_forever()


async def test_a_childs_final_text_is_its_result_and_reaches_its_parent(session):
    agent = agent_of(family(test=[start(), call("wait_create", ids=["job-1"]), "ok"], kid=["42"]))
    assert await session.ask(agent, "go") == "ok"
    (news, *_) = texts(await session.transcript(), sender="runtime")
    assert "> 42" in news
    assert (await session.call("job_output", {"job_id": "job-1"})).data["output"] == "42"


async def test_a_parent_does_not_finish_before_its_children(virtual, autojump_clock):
    async def slow(prompt):
        await trio.sleep(60)
        return ModelError("no luck")

    agent = agent_of(family(test=[start(), "early", "late"], kid=slow))
    assert await virtual.ask(agent, "go") == "late"
    assert "job-1 failed (no luck)" in texts(await virtual.transcript(), sender="runtime")[0]


async def test_mail_to_nobody_or_to_a_closed_child_is_refused(virtual, autojump_clock):
    await virtual.host(agent_of(["42"]))
    await virtual.call("subagent_start", {"prompt": "help", "name": "kid"})
    assert "> 42" in await virtual.next_wake()
    for tool, arguments, words in [
        ("message_send", {"to": "kit", "text": "hi"}, "The names are: kid."),
        ("message_send", {"to": "kid", "text": "hi"}, "is closed"),
        ("subagent_start", {"prompt": "help", "name": "kid"}, "already a session"),
    ]:
        reply = await virtual.call(tool, arguments)
        assert reply.is_error
        assert words in reply.text
    assert (await (await virtual.child("kid")).agent_info()).unread == 0


async def test_a_continuable_child_answers_again_and_can_be_redirected(virtual, autojump_clock):
    async def script(prompt):
        if "dawdle" in prompt.messages[-1].text:
            await trio.sleep_forever()
        return f"answer {turn(prompt)}"

    await virtual.host(agent_of(script))
    await virtual.call("subagent_start", {"prompt": "help", "name": "kid", "continuable": True})
    assert "answer 0" in await virtual.next_wake()
    await virtual.call("message_send", {"to": "kid", "text": "dawdle"})
    await trio.sleep(5)
    await virtual.call("message_send", {"to": "kid", "text": "now", "interrupt": True})
    news = await virtual.next_wake()
    assert "job-2 cancelled" in news
    assert "answer 1" in news


async def test_a_fork_begins_with_its_parents_conversation(virtual, autojump_clock):
    def script(prompt):
        if prompt.session == "test/kid":
            assert_well_formed(prompt.messages)
            return f"I heard {prompt.messages[0].text}"
        return [call("todo_list"), start(fork=True), "wait", "done"][turn(prompt)]

    await virtual.ask(agent_of(script), "the password")
    assert "I heard the password" in texts(await virtual.transcript(), sender="runtime")[0]


async def test_a_child_has_its_own_model_and_never_more_than_its_parent(virtual, autojump_clock):
    write = call("file_write", path="a.txt", content="x")
    small = ScriptedModel([[write, call("todo_list")], "tried"])
    starts = [start(model="small", tools=["files"], permissions="full"), start("b", tools=["jobs"])]
    agent = agent_of(
        lambda prompt: "done" if turn(prompt) else starts,
        tools=["agents", "files", "todos"],
        models={"small": small},
        policy=callboard.Policy("read-only"),
    )
    await virtual.ask(agent, "go")
    results = " ".join(texts(await (await virtual.child("kid")).transcript(), "tool"))
    assert "read-only" in results
    assert "no tool 'todo_list'" in results
    assert "You have no 'jobs'" in " ".join(texts(await virtual.transcript(), "tool"))
    assert not Path("a.txt").exists()


async def leave_a_child(session, **options):
    script = family(test=[start(**options), "wait"], kid=stall)
    with trio.move_on_after(5):
        await session.ask(agent_of(script, models={"small": ScriptedModel(stall)}), "go")


async def test_a_resumed_child_shrinks_with_its_parent(virtual, autojump_clock):
    await leave_a_child(virtual, permissions="full", tools=["jobs", "todos"])
    agent = agent_of(lambda _: "done", tools=["todos"], policy=callboard.Policy("read-only"))
    assert await virtual.ask(agent) == "done"
    child = await (await virtual.child("kid")).agent_info()
    assert (child.status, child.settings.permissions) == ("finished", "read-only")
    assert child.settings.tools == (await virtual.agent_info()).settings.tools


async def test_a_child_whose_model_is_gone_ends_with_that_reason(virtual, autojump_clock):
    await leave_a_child(virtual, model="small")
    assert "'small', is no longer" in await virtual.ask(agent_of(lambda p: p.messages[-1].text))


async def test_a_childs_refused_key_reaches_whoever_asked(virtual, autojump_clock):
    starts, refused = [start("a"), start("b")], [KeyRefusedError("bad key")]
    with pytest.raises(KeyRefusedError):
        await virtual.ask(agent_of(family(test=[starts, "wait"], a=refused, b=refused)), "go")
    assert [job.status for job in await virtual.jobs()] == ["running"] * 2
    await virtual.ask(agent_of(lambda _: "done"))
    assert [job.status for job in await virtual.jobs()] == ["succeeded"] * 2
    group = await virtual.ask_each(agent_of(refused), ["a"])
    with pytest.raises(callboard.JobError, match="bad key"):
        await group.results()


async def test_a_hosted_child_with_a_refused_key_waits_for_a_person(virtual, autojump_clock):
    await virtual.host(agent_of([KeyRefusedError("no credit"), "42"]))
    await virtual.call("subagent_start", {"prompt": "help", "name": "kid"})
    await trio.sleep(3600)
    kid = await virtual.child("kid")
    assert (await kid.agent_info()).status == "needs_person"
    await kid.send("topped up")
    assert "> 42" in await virtual.next_wake()


async def test_no_job_is_made_that_nobody_would_run(virtual, autojump_clock):
    assert "host(agent)" in (await virtual.call("subagent_start", {"prompt": "help"})).text
    script = family(kid=[start("low", continuable=True), "wait", "done"], low=["42"])
    await virtual.host(agent_of(script))
    await virtual.call("subagent_start", {"prompt": "help", "name": "kid"})
    await virtual.next_wake()
    await trio.sleep(1)
    assert (await virtual.call("message_send", {"to": "kid/low", "text": "more"})).is_error


async def test_a_hundred_children_pass_through_three_slots(virtual, autojump_clock):
    at_work, counts = set(), []

    async def script(prompt):
        depth = prompt.session.count("/")
        if depth:
            at_work.add(prompt.session)
            counts.append(len(at_work))
            await trio.sleep(1)
            at_work.remove(prompt.session)
        if depth == 2 or turn(prompt):
            return "done"
        return [call("subagent_start", prompt="help")] * (9 if depth else 10)

    await virtual.ask(agent_of(script, budget=callboard.Budget(concurrency=3)), "go")
    assert (max(counts), (await virtual.agent_info()).subagents) == (3, 100)
    assert [job.status for job in await virtual.jobs()] == ["succeeded"] * 100


@pytest.mark.parametrize("spawns", [1, 4])
async def test_cancelling_the_root_during_a_spawn_leaves_nothing(runtime, session, spawns):
    reached = trio.Event()

    def script(prompt):
        if agent.model.calls == spawns:
            reached.set()
        return [call("subagent_start", prompt="help")] * 3

    async with asking(session, agent := agent_of(script)) as end:
        await reached.wait()
        await session.cancel()
    assert isinstance(end.error, AgentInterruptedError)
    assert {job.status for job in await runtime.jobs()} <= {"cancelled"}
    assert await session.next_wake() is None


@pytest.mark.slow  # The cancel waits out its patience for the shielded tool.
async def test_a_loop_that_is_being_stopped_can_start_nothing(virtual, autojump_clock):
    replies = []

    async def late() -> None:
        with trio.CancelScope(shield=True):
            await virtual.cancel()
            replies.append(await virtual.call("subagent_start", {"prompt": "help"}))
            replies.append(await virtual.call("wait_create", {"ids": ["timer:5"]}))

    with pytest.raises(AgentInterruptedError):
        await virtual.ask(agent_of([call("late")], late), "go")
    assert ["being stopped" in reply.text for reply in replies] == [True, True]


async def test_ask_each_gives_a_hundred_typed_answers_in_order(session):
    agent = agent_of(lambda prompt: f'{{"n": {int(prompt.messages[0].text) ** 2}}}')
    prompts = [str(n) for n in range(100)]
    for _ in range(2):
        group = await session.ask_each(agent, prompts, output=Square, key="squares")
        assert await group.results() == [Square(n=n * n) for n in range(100)]
    assert agent.model.calls == 100


def test_the_fan_out_example_runs():
    example = Path(__file__).parents[2] / "examples" / "agent_fan_out.py"
    done = warm.run([sys.executable, example])
    assert done.stdout.startswith("25 of 100 reports are urgent\n"), done.stderr
