import asyncio
import threading

import callboard.aio
import callboard.sync
from callboard.models import call
from tests.agents.scripting import agent_of, turn


def echo(prompt):
    return prompt.messages[-1].text if turn(prompt) else call("where")


def test_an_async_tool_runs_on_the_hosts_loop(place):
    async def main():
        loop = asyncio.get_running_loop()

        async def where() -> bool:
            await asyncio.sleep(0)
            return asyncio.get_running_loop() is loop

        async with place(callboard.aio) as runtime:
            session, agent = await runtime.session("test"), agent_of(echo, where)
            assert await session.ask(agent, "go", output=bool) is True
            assert await (await session.ask_each(agent, ["a", "b"])).results() == ["true"] * 2

    asyncio.run(main())


def test_cancelling_an_ask_cancels_its_tool_and_leaves_it_to_be_resumed(place):
    async def main():
        began = asyncio.Event()

        async def where() -> None:
            began.set()
            await asyncio.Event().wait()

        async with place(callboard.aio) as runtime:
            session, agent = await runtime.session("test"), agent_of(echo, where)
            task = asyncio.create_task(session.ask(agent, "go"))
            await began.wait()
            task.cancel()
            await asyncio.wait([task])
            assert (await session.ask(agent)).startswith("Outcome unknown")

    asyncio.run(main())


def test_a_plain_program_asks_and_its_tools_may_use_its_handles(place):
    with place(callboard.sync) as runtime:
        session = runtime.session("test")

        def where() -> int:
            assert threading.current_thread().name != "callboard"
            return session.spawn(len, "abc").result()

        agent = agent_of(echo, where)
        assert session.ask(agent, "go", output=int) == 3
        assert session.ask_each(agent, ["a", "b"], output=int).results() == [3, 3]
