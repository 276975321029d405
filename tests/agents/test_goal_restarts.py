import trio

import callboard
from callboard.models import call
from tests.agents.scripting import agent_of, turn


async def test_a_restart_gives_the_next_goal_no_more_rounds(store):
    replies = [
        "so far",
        call("goal", action="complete", reason="met"),
        call("goal", action="set", objective="another"),
        call("goal", action="pause"),
        "done",
    ]

    async def broken_off(prompt):
        if turn(prompt) == 2:
            scope.cancel()
            await trio.sleep_forever()
        return replies[turn(prompt)]

    with trio.CancelScope() as scope:
        async with callboard.open_runtime(store, serve=False) as runtime:
            session = await runtime.session("test")
            await session.set_goal("win", max_rounds=5)
            await session.ask(agent_of(broken_off), "go")
    async with callboard.open_runtime(store, serve=False) as runtime:
        await runtime.prune()
        session = await runtime.session("test")
        assert await session.ask(agent_of(replies)) == "done"
        goal = await session.goal()
    assert (goal.objective, goal.max_rounds) == ("another", 4)
