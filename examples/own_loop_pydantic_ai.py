"""Pydantic AI on asyncio: python examples/own_loop_pydantic_ai.py PROVIDER:MODEL PROMPT"""

import asyncio
import sys

from pydantic_ai import Agent, Tool

import callboard.aio


async def main(model, news, history=None):
    async def call(context, **arguments):
        return (await session.call(context.tool_name, arguments, policy=policy)).text

    policy = callboard.Policy(ask=lambda it: input(f"{it.summary!r} [y/N] ") == "y")
    schemas = callboard.tool_schemas("anthropic")  # Each is a name, a description and a schema.
    tools = [Tool.from_schema(call, *schema.values(), takes_ctx=True) for schema in schemas]
    agent = Agent(model, instructions=callboard.system_prompt(), tools=tools)
    async with agent, callboard.aio.open_runtime() as rt:
        session = await rt.session("own-loop")
        while news:
            run = await agent.run(f"{news}\n{await session.card()}", message_history=history)
            usage = callboard.models.Usage(run.usage.input_tokens, run.usage.output_tokens)
            await session.record(callboard.models.Message("assistant", run.output), usage=usage)
            history, news = run.all_messages(), await session.next_wake()
    return run.output


print(asyncio.run(main(*sys.argv[1:])))
