"""The Pydantic AI agent that each engine runs: its scripted model calls a tool at each turn."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from pydantic_ai import Agent, RequestUsage, UsageLimits
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

UNLIMITED = UsageLimits(request_limit=None)


async def reply(messages, _):
    """The prompt is the number of turns. With no usage, the library would estimate it."""
    turns, usage = int(messages[0].parts[-1].content), RequestUsage(input_tokens=9, output_tokens=9)
    turn = sum(isinstance(each, ModelResponse) for each in messages) + 1
    if turn > turns:
        return ModelResponse([TextPart(str(turns))], usage=usage)
    return ModelResponse([ToolCallPart("look_up", {"n": turn}, f"call_{turn}")], usage=usage)


async def look_up(n: int) -> int:
    return n


def agent_with(*capabilities, tool=look_up):
    return Agent(FunctionModel(reply), name="bench", tools=[tool], capabilities=capabilities)


async def ask(agent, turns):
    return int((await agent.run(str(turns), usage_limits=UNLIMITED)).output)


async def time_runs(run: Callable[[int, str], Awaitable[int]], agents: int, turns: int):
    """`run` takes a number of turns and a key."""
    await run(3, "warm-up")
    started, cpu = time.perf_counter(), time.process_time()
    answers = await asyncio.gather(*(run(turns, str(n)) for n in range(agents)))
    assert answers == [turns] * agents
    return {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}


def side_by_side(agents: int, turns: int) -> dict[str, float]:
    """With no durability."""
    agent = agent_with()
    return asyncio.run(time_runs(lambda turns, _: ask(agent, turns), agents, turns))
