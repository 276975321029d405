"""Agents on an instant model. Tokens are GPT-2's, of all that is sent and all that is said."""

import gc
import json
import re
import sqlite3
import statistics
import time
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path

import psutil
import trio
import trio.testing

import callboard
from callboard.models import ScriptedModel, call

AROUND = 10
IDLE_S = 5


def token_counter() -> Callable[[str], int]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()
    return cache(lambda text: len(tokenizer.encode(text).ids))


def schemas() -> dict[str, float]:
    count = token_counter()
    shapes = ("openai", "anthropic")
    return {shape: count(json.dumps(callboard.tool_schemas(shape))) for shape in shapes}


def hour(polling: bool) -> dict[str, float]:
    """Real commands, which end when a virtual hour has passed. A poll is a single tool call."""
    count, clock, tokens = token_counter(), trio.testing.MockClock(rate=1), 0
    commands = [f"until [ -e go ]; do sleep 1; done; echo shard {n} passed" for n in range(20)]

    def reply_to(prompt):
        if len(prompt.messages) == 1:
            return call("job_start", commands=commands)
        if sum(message.text.count("succeeded") for message in prompt.messages[-2:]):
            return "All 20 passed."
        group = re.findall(r"group-\d+", prompt.messages[2].text)
        return call("poll") if polling else call("wait_create", ids=group)

    def script(prompt):
        nonlocal tokens
        reply = reply_to(prompt)
        texts = [prompt.system, json.dumps([t.as_openai() for t in prompt.tools]), prompt.card]
        for message in prompt.messages:
            texts += [message.text, *(each.name + each.arguments for each in message.calls)]
        texts.append(reply if isinstance(reply, str) else reply.name + reply.arguments)
        tokens += sum(map(count, texts))
        return reply

    async def main():
        async with callboard.open_runtime("store") as runtime, trio.open_nursery() as nursery:
            session, ticks = await runtime.session(), iter(range(30, 3601, 30))
            asleep = trio.Event()

            async def tick():
                clock.jump(30)
                await trio.sleep(0.01)
                if next(ticks) == 3600:
                    Path("go").touch()
                    await session.wait("group-1")

            async def poll() -> str:
                """Sleep for 30 s, and list the jobs."""
                await tick()
                return (await session.call("job_list")).text

            def observe(happening):
                if happening.kind == "asleep":
                    asleep.set()

            async def pass_the_hour():
                await asleep.wait()
                for _ in range(120):
                    await tick()

            if not polling:
                nursery.start_soon(pass_the_hour)
            model, tools = ScriptedModel(script), ["jobs", *[poll] * polling]
            agent = callboard.Agent(
                model, tools=tools, policy=callboard.Policy("full"), observe=observe
            )
            try:
                assert await session.ask(agent, "Run the 20 shards.") == "All 20 passed."
            finally:
                await session.cancel()
            return {"calls": model.calls, "tokens": tokens}

    return trio.run(main, clock=clock)


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def take_turns(turns: int) -> list[float]:
    """Returns when each model call began."""
    began = []

    def script(prompt):
        assert not began or prompt.messages[-1].text == str(len(began) + 1)
        began.append(time.perf_counter())
        return call("add", a=len(began), b=1) if len(began) <= turns else "done"

    async def main():
        async with callboard.open_runtime("store") as runtime:
            agent = callboard.Agent(ScriptedModel(script), tools=[add])
            await (await runtime.session()).ask(agent, "Count.")

    trio.run(main)
    return began


def last_turns(began: list[float]) -> dict[str, float]:
    return {"turn_s": statistics.mean(b - a for a, b in pairwise(began[-2 * AROUND - 1 :]))}


def turn(number: int) -> dict[str, float]:
    return last_turns(take_turns(number + AROUND))


def langgraph_turn(number: int) -> dict[str, float]:
    """Its usual graph: a model node and a ToolNode, over a list of messages."""
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    began = []

    def model(state):
        assert not began or state["messages"][-1].content == str(len(began) + 1)
        began.append(time.perf_counter())
        calls = [{"name": "add", "args": {"a": len(began), "b": 1}, "id": f"call_{len(began)}"}]
        return {"messages": [AIMessage("", tool_calls=calls * (len(began) <= number + AROUND))]}

    graph = StateGraph(MessagesState).add_node("model", model).add_node("tools", ToolNode([add]))
    graph.set_entry_point("model").add_edge("tools", "model")
    graph.add_conditional_edges("model", tools_condition)
    saver = SqliteSaver(sqlite3.connect("langgraph.db", check_same_thread=False))
    config = {"configurable": {"thread_id": "turns"}, "recursion_limit": 4 * number}
    graph.compile(checkpointer=saver).invoke({"messages": ["Count."]}, config, durability="sync")
    return last_turns(began)


def disk(turns: int) -> dict[str, float]:
    take_turns(turns)
    return {"kb": sum(file.stat().st_size for file in Path("store").rglob("*")) / 1000}


def parked(sessions: int) -> dict[str, float]:
    """Each has its loop running in this process, with three messages in its transcript."""
    model = ScriptedModel([call("wait_create", ids=["signal:go"])])
    process, asleep = psutil.Process(), trio.Semaphore(0)

    def observe(happening):
        if happening.kind == "asleep":
            asleep.release()

    agent = callboard.Agent(model, observe=observe)

    async def main():
        async with callboard.open_runtime("store") as runtime, trio.open_nursery() as nursery:

            async def memory_with(numbers):
                for n in numbers:
                    nursery.start_soon((await runtime.session(f"s{n}")).ask, agent, "Wait for go.")
                for _ in numbers:
                    await asleep.acquire()
                await trio.sleep(1)
                gc.collect()
                return process.memory_info().rss

            before = await memory_with([sessions])
            grown = await memory_with(range(sessions)) - before
            started = time.process_time()
            await trio.sleep(IDLE_S)
            share = (time.process_time() - started) / IDLE_S
            assert model.calls == 1 + sessions
            nursery.cancel_scope.cancel()
        return {"kb_each": grown / sessions / 1000, "cpu_share": share}

    return trio.run(main)
