"""A durable loop on the plain OpenAI SDK: python examples/own_loop_openai.py MODEL PROMPT

Kill it, and run the same command again: it goes on from where it was.
"""

import asyncio
import sys

from openai import AsyncOpenAI

import callboard.aio
from callboard.integrations import AgentRun, Options
from callboard.models import Message, ToolCall, Usage

model, prompt = sys.argv[1:]
client = AsyncOpenAI()
policy = callboard.Policy(ask=lambda it: input(f"{it.summary!r} [y/N] ") == "y")
options = Options(tools=["jobs"], policy=policy)
tools = [schema.as_openai() for schema in options.schemas]


@callboard.workflow
async def solve(flow, prompt: str) -> str:
    history = [{"role": "system", "content": options.instructions}]
    history.append({"role": "user", "content": prompt})

    async def complete():
        reply = await client.chat.completions.create(model=model, messages=history, tools=tools)
        said, used = reply.choices[0].message, reply.usage
        calls = [
            ToolCall(c.id, c.function.name, c.function.arguments) for c in said.tool_calls or ()
        ]
        usage = used and Usage(used.prompt_tokens, used.completion_tokens)
        return said.to_dict(), Message("assistant", said.content or "", tuple(calls)), usage

    async with AgentRun("solver", prompt, options, model=model, window=128_000) as run:
        turn = await run.next_turn()
        while turn:
            if turn.replaces:
                del history[1:]
            history += [{"role": "user", "content": each.text} for each in turn.news]
            history.append(said := await run.call_model(complete))
            for call in (calls := said.get("tool_calls") or []):
                asked = call["function"]
                result = await run.call(call["id"], asked["name"], asked["arguments"])
                history.append({"role": "tool", "tool_call_id": call["id"], "content": result.text})
            turn = await (run.next_turn() if calls else run.finish(said.get("content") or ""))
    return said.get("content") or ""


async def main():
    async with client, callboard.aio.open_runtime(workflows=[solve]) as rt:
        session = await rt.session("examples")
        job = await session.start(solve, prompt, key=f"solve {prompt:.200}")
        print(await job.result())


asyncio.run(main())
