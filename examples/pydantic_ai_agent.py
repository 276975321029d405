"""A durable Pydantic AI agent: python examples/pydantic_ai_agent.py PROVIDER:MODEL PROMPT

Kill it, and run the same command again: it goes on from where it was.
"""

import asyncio
import sys

from pydantic_ai import Agent

import callboard.aio
from callboard.integrations.pydantic_ai import CallboardDurability

if len(sys.argv) != 3:
    sys.exit(__doc__)
model, prompt = sys.argv[1:]
policy = callboard.Policy(ask=lambda it: input(f"{it.summary!r} [y/N] ") == "y")
durability = CallboardDurability(tools=["jobs"], policy=policy)
agent = Agent(model, name="fixer", capabilities=[durability])


@callboard.workflow
async def fix(flow, prompt: str) -> str:
    return (await agent.run(prompt)).output


async def main():
    async with agent, callboard.aio.open_runtime(workflows=[fix]) as rt:
        session = await rt.session("examples")
        job = await session.start(fix, prompt, key=f"fix {prompt:.200}")
        print(await job.result())


asyncio.run(main())
