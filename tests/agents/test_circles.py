"""An agent that repeats what fails is told, and then stopped. Honest work is left alone."""

from itertools import count, cycle

import pytest
import trio

import callboard
from callboard.models import StuckError, call
from tests.agents.scripting import agent_of, asking, ids_in, texts, turn, until


async def deploy(target: str = "") -> str:
    """Fails, in other words each time."""
    raise OSError(f"no route; request {next(REQUESTS)}")


async def check() -> str:
    """Fails, in the same words."""
    raise AssertionError("1 failed")


async def edit(text: str) -> str:
    """Succeeds."""
    return "Edited."


REQUESTS = count()


def circling(*steps, **options):
    """It goes round until a person says "stop"."""
    replies = cycle(steps)

    def script(prompt):
        if prompt.purpose == "summary":
            return "notes"
        return "stopped" if "stop" in texts(prompt.messages) else next(replies)

    return agent_of(script, deploy, check, edit, **options)


def notices(messages):
    return [text for text in texts(messages, sender="runtime") if "repeating" in text]


@pytest.mark.parametrize(
    ("steps", "calls"),
    [
        ([call("deploy")], 6),
        ([call("no_such_tool")], 6),
        ([[call("deploy")] * 9], 6),
        ([call("deploy", target="a"), call("deploy", target="b")], 12),
        ([call("edit", text="a"), call("check"), call("edit", text="b"), call("check")], 14),
    ],
)
async def test_it_is_told_and_then_stopped(virtual, autojump_clock, steps, calls):
    agent = circling(*steps)
    with pytest.raises(StuckError, match="failed 6 times"):
        await virtual.ask(agent, "go")
    assert agent.model.calls == calls
    (told,) = notices(agent.model.last_prompt.messages)
    assert "failed 3 times" in told
    assert (await virtual.agent_info()).status == "needs_person"
    await virtual.send("stop")
    assert await virtual.ask(agent) == "stopped"


async def test_a_command_that_fails_alike_is_a_repeat(session):
    def script(prompt):
        if turn(prompt) % 2:
            return call("wait_create", ids=ids_in(prompt)[-1:])
        return call("job_start", commands=["echo 1 failed; exit 1"])

    with pytest.raises(StuckError, match="exit 1"):
        await session.ask(agent_of(script), "go")


async def test_so_is_one_whose_output_comes_in_its_call(session):
    agent = circling(call("job_start", commands=["echo pid $$; exit 1"], wait_s=60), max_steps=30)
    with pytest.raises(StuckError, match="exit 1"):
        await session.ask(agent, "go")
    assert agent.model.calls == 6


async def test_a_test_may_fail_after_each_new_edit(virtual, autojump_clock):
    steps = [each for n in range(20) for each in (call("edit", text=str(n)), call("check"))]
    assert await virtual.ask(agent_of([*steps, "done"], edit, check), "go") == "done"
    assert notices(await virtual.transcript()) == []


async def test_the_count_outlasts_a_restart(store):
    for most, error, calls in [(4, callboard.CallboardError, 4), (99, StuckError, 2)]:
        async with callboard.open_runtime(store) as rt:
            agent = circling(call("deploy"), max_steps=most)
            with pytest.raises(error):
                await (await rt.session("test")).ask(agent, "go")
            assert agent.model.calls == calls
    async with callboard.open_runtime(store) as rt:
        session, agent = await rt.session("test"), circling(call("deploy"))
        assert (await session.agent_info()).status == "needs_person"
        with pytest.raises(StuckError):
            await session.ask(agent)
        assert agent.model.calls == 1


async def test_the_count_outlasts_handoffs(virtual, autojump_clock):
    with pytest.raises(StuckError):
        await virtual.ask(circling([call("check"), call("handoff")], max_steps=40), "go")


async def test_a_stuck_subagent_fails_and_its_parent_hears_why(virtual, autojump_clock):
    def script(prompt):
        if prompt.session != virtual.name:
            return call("deploy")
        return "heard" if turn(prompt) else call("subagent_start", prompt="deploy", name="child")

    agent = agent_of(script, deploy)
    assert await virtual.ask(agent, "go") == "heard"
    assert "has failed 6 times" in agent.model.last_prompt.messages[-1].text
    assert (await (await virtual.child("child")).agent_info()).status == "failed"


async def test_an_agent_that_may_wait_goes_on_when_a_person_writes(session):
    agent = circling(call("deploy"), policy=callboard.Policy("full", wait=True))
    async with asking(session, agent) as end:
        await until(session, "needs_person")
        assert "deploy" in (await session.agent_info()).doing
        await session.send("stop")
    assert end.answer == "stopped"


async def test_a_scheduled_check_may_fail_alike_each_time(virtual, autojump_clock):
    def script(prompt):
        return call("check") if prompt.messages[-1].sender == "runtime" else "It is down."

    agent = agent_of(script, check)
    await virtual.ask(agent, "Watch the site.")
    await virtual.schedule(prompt="Check the site.", every=3600)
    for _ in range(10):
        await trio.sleep(3601)
        assert await virtual.ask(agent) == "It is down."
    said = await virtual.transcript()
    assert len(texts(said, "tool")) == 10
    assert notices(said) == []
