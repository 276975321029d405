"""A LangChain agent that outlives its process. Kill it, and run the same command again.

python examples/langgraph_agent.py openai:MODEL "Run the tests, and say what fails."
"""

import asyncio
import sys

from langchain.agents import create_agent

import callboard
from callboard.integrations.langgraph import CallboardMiddleware, CallboardSaver

model, prompt = sys.argv[1:]
policy = callboard.Policy(ask=lambda it: input(f"{it.summary!r} [y/N] ") == "y")
agent = create_agent(
    model,
    middleware=[CallboardMiddleware(tools=["jobs"], policy=policy)],
    checkpointer=CallboardSaver(),
)


@callboard.workflow
async def answer(flow, prompt: str) -> str:
    result = await agent.ainvoke({"messages": [prompt]}, {"configurable": {"thread_id": flow.id}})
    return result["messages"][-1].text


async def main():
    async with callboard.aio.open_runtime(workflows=[answer]) as rt:
        job = await (await rt.session("langgraph")).start(answer, prompt, key=prompt)
        print(await job.result())


asyncio.run(main())
