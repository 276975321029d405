import itertools

import pytest

import callboard
from callboard.models import call
from tests import warm
from tests.agents.scripting import agent_of, assert_well_formed, texts
from tests.support import script


def rounds_in(messages):
    return [text[:7] for text in texts(messages, sender="runtime") if text.startswith("Round")]


def each_round(*calls):
    """A model that makes these calls, answers, and does the same when told to go on."""
    replies = itertools.cycle([*calls, "so far"])
    return lambda prompt: next(replies)


def counter():
    numbers = itertools.count()

    async def count():
        return next(numbers)

    return callboard.tool(count)


async def refusal(session, action, **arguments):
    reply = await session.call("goal", {"action": action, **arguments})
    assert reply.is_error, reply.text
    return reply.text


async def test_the_loop_goes_on_until_the_goal_is_complete(virtual, autojump_clock):
    agent = agent_of([
        call("goal", action="set", objective="ship it"), "begun", "not yet",
        call("goal", action="complete", reason="shipped"), "done",
    ])  # fmt: skip
    assert await virtual.ask(agent, "go") == "done"
    goal, messages = await virtual.goal(), await virtual.transcript()
    assert (goal.status, goal.reason, goal.rounds) == ("complete", "shipped", 2)
    assert rounds_in(messages) == ["Round 1", "Round 2"]
    assert "> ship it" in texts(messages, sender="runtime")[0]
    assert_well_formed(messages)
    assert "ship it" not in await virtual.card()
    assert not (await virtual.call("goal", {"action": "complete"})).is_error


@pytest.mark.parametrize(
    ("calls", "rounds"),
    [
        ([], 3),
        ([call("goal", action="pause"), call("goal", action="resume")], 3),
        ([call("job_list")], 4),
        ([call("job_list"), call("goal", action="get")], 4),
    ],
)
async def test_rounds_that_do_nothing_new_block_it(virtual, autojump_clock, calls, rounds):
    await virtual.set_goal("win")
    assert await virtual.ask(agent_of(each_round(*calls))) == "so far"
    goal = await virtual.goal()
    assert (goal.status, goal.rounds) == ("blocked", rounds)
    assert "no progress" in goal.reason
    assert "only a person" in await refusal(virtual, "resume")


async def test_progress_goes_on_to_the_limit_which_a_person_can_raise(virtual, autojump_clock):
    agent = agent_of(each_round(call("count")), counter())
    await virtual.set_goal("win", max_rounds=6)
    await virtual.ask(agent)
    assert (await virtual.goal()).reason == "it has used all its 6 rounds"
    with pytest.raises(callboard.InvalidInputError, match="Raise max_rounds"):
        await virtual.update_goal("active")
    await virtual.update_goal("active", max_rounds=8)
    await virtual.ask(agent)
    goal = await virtual.goal()
    assert (goal.status, goal.rounds) == ("blocked", 8)


async def test_a_new_goal_wins_an_agent_no_more_rounds(virtual, autojump_clock):
    again = [call("goal", action="complete"), call("goal", action="set", objective="more")]
    await virtual.set_goal("win", max_rounds=2)
    assert await virtual.ask(agent_of(each_round(*again)), "go") == "so far"
    messages = await virtual.transcript()
    assert len(rounds_in(messages)) == 2
    assert "no rounds" in texts(messages, "tool")[-1]
    reply = await virtual.call("goal", {"action": "set", "objective": "a later request"})
    assert reply.data["goal"]["max_rounds"] == 50


async def test_an_agent_cannot_undo_what_a_person_decided(virtual, autojump_clock):
    await virtual.call("goal", {"action": "set", "objective": "mine"})
    assert not (await virtual.call("goal", {"action": "edit", "objective": "still mine"})).is_error
    await virtual.update_goal(objective="theirs")
    assert "only a person" in await refusal(virtual, "edit", objective="easier")
    await virtual.call("goal", {"action": "pause"})
    await virtual.update_goal("paused")
    assert "only a person" in await refusal(virtual, "resume")
    assert "only a person" in await refusal(virtual, "block", reason="then resume")
    assert await virtual.ask(agent_of(["hello"]), "go") == "hello"
    assert "Goal, set by a person (paused): theirs" in await virtual.card()


async def test_cancelling_a_session_pauses_the_goals_within_it(virtual_runtime, autojump_clock):
    sessions = [await virtual_runtime.session(name) for name in ("a", "a/child", "ab")]
    for session in sessions:
        await session.set_goal("win")
    await sessions[0].cancel()
    assert [g.status for g in await virtual_runtime.goals()] == ["paused", "paused", "active"]


async def test_bad_input_is_refused_with_the_cause(virtual, autojump_clock):
    assert "no unfinished goal" in await refusal(virtual, "pause")
    assert "needs objective" in await refusal(virtual, "set")
    assert "objective" in await refusal(virtual, "set", objective="x" * 2001)
    with pytest.raises(callboard.InvalidInputError, match="max_rounds"):
        await virtual.set_goal("win", max_rounds=0)
    assert await virtual.goal() is None
    assert await virtual.set_goal("win") == await virtual.set_goal("win")
    assert "already has a goal" in await refusal(virtual, "set", objective="another")
    assert "needs a reason" in await refusal(virtual, "block")


async def test_a_goal_survives_a_handoff(virtual, autojump_clock):
    await virtual.set_goal("reach the summit")
    await virtual.ask(agent_of(["a", call("goal", action="pause"), "b"]), "go")
    successor = await virtual.handoff()
    assert "reach the summit" in await successor.card()
    await successor.update_goal("active")
    agent = agent_of(["c", call("goal", action="complete"), "done"])
    assert await successor.ask(agent, "again") == "done"
    assert (await virtual.goal()).rounds == 2


async def test_a_goal_and_its_count_of_stalls_survive_a_kill(store):
    body = """
        await session.set_goal("win")
        model = ScriptedModel(lambda p: crash() if "Round 2" in str(p.messages) else "hm")
        await session.ask(callboard.Agent(model), "go")
    """
    argv = script(body, prelude="from callboard.models import ScriptedModel", store=store)
    assert warm.run(argv).returncode == -9
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        await session.ask(agent_of(each_round()))
        assert rounds_in(await session.transcript()) == ["Round 1", "Round 2", "Round 3"]
        assert (await session.goal()).status == "blocked"
