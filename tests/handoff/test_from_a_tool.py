"""A handoff waits for the session's tools to end, so one of them cannot wait for the handoff."""

import asyncio

import callboard
from callboard import aio
from callboard.models import ScriptedModel, call


async def check_refusal(session):
    async def move_on() -> str:
        """Hand off."""
        return (await session.handoff()).id

    model = ScriptedModel([call("move_on"), "Done."])
    agent = callboard.Agent(model, tools=[move_on], policy=callboard.Policy("full"))
    assert await session.ask(agent, "Go") == "Done."
    [result] = [each for each in await session.transcript() if each.role == "tool"]
    assert result.is_error
    assert "its own session" in result.text
    assert (await session.handoff()).id != session.id


async def test_it_is_refused(owner):
    await check_refusal(await owner.session())


def test_it_is_refused_on_asyncio(store):
    async def main():
        async with aio.open_runtime(store) as runtime:
            await check_refusal(await runtime.session())

    asyncio.run(main())
