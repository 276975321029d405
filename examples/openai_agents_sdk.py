"""A durable agent of the OpenAI Agents SDK: python examples/openai_agents_sdk.py MODEL PROMPT

It can start commands, each of which waits for `callboard approve` or the page, and it sleeps while
they run. Kill it at any point and run it again: it goes on where it was.
"""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Runner, function_tool

import callboard.aio
from callboard.integrations.openai_agents import durable


@function_tool
def take_note(text: str) -> str:
    """Add a line to notes.txt."""
    with Path("notes.txt").open("a") as notes:
        print(text, file=notes)
    return "Noted."


model, prompt = sys.argv[1:]
agent = Agent(
    name="fixer", instructions="Take a note of each finding.", model=model, tools=[take_note]
)


@callboard.workflow
async def fix(flow, prompt: str) -> str:
    result = await Runner.run(durable(agent, tools=["jobs"]), prompt, max_turns=100)
    return result.final_output


async def main():
    async with callboard.aio.open_runtime(workflows=[fix]) as rt:
        session = await rt.session("fixes")
        print(await (await session.start(fix, prompt, key=prompt[:200])).result())


asyncio.run(main())
