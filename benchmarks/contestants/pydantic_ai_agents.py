"""The scripted agent in Callboard's workflows, from asyncio, with default settings."""

import asyncio

import callboard
import callboard.aio
from benchmarks.contestants import scripted_agent
from callboard.integrations.pydantic_ai import CallboardDurability

agent = scripted_agent.agent_with(CallboardDurability())


@callboard.workflow
async def work(flow, turns):
    return await scripted_agent.ask(agent, turns)


def side_by_side(agents: int, turns: int) -> dict[str, float]:
    async def main():
        async with callboard.aio.open_runtime("store", workflows=[work]) as runtime:
            session = await runtime.session()

            async def run(turns, key):
                return await (await session.start(work, turns, key=key)).result()

            return await scripted_agent.time_runs(run, agents, turns)

    return asyncio.run(main())
