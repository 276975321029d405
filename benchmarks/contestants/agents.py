"""Agents on an instant model. The schemas' tokens are GPT-2's."""

import gc
import json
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
from callboard.agents.tools.catalogue import TERMINAL_DEFAULT
from callboard.models import ScriptedModel, call

AROUND = 10
IDLE_S = 5


def token_counter() -> Callable[[str], int]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()
    return cache(lambda text: len(tokenizer.encode(text).ids))


def schemas() -> dict[str, float]:
    """The largest default, which is `callboard agent`'s, in the larger shape."""
    count = token_counter()
    tools = callboard.tool_schemas("openai", TERMINAL_DEFAULT)
    as_the_sdks_send_it = json.dumps(tools, separators=(",", ":"))
    return {"sent": count(as_the_sdks_send_it), "spaced": count(json.dumps(tools))}


def hour(way: str) -> dict[str, float]:
    """Real commands, which end when a virtual hour has passed. `way` is how the model waits.

    The provider is the tests' mock of the Responses API, with its cache. A poll is one tool call.
    """
    from tests.agents.providers import KNOWN, Provider

    clock, ticks, waiting = trio.testing.MockClock(rate=1), iter(range(30, 3601, 30)), trio.Event()
    commands = [f"until [ -e go ]; do sleep 1; done; echo shard {n} passed" for n in range(20)]
    first = {
        "wait_s": call("job_start", commands=commands, wait_s=7200),
        "blocking": call("shell", command="".join(f"({each}) & " for each in commands) + "wait"),
        "polling": call("job_start", commands=commands),
    }

    def script(request):
        if not request.turn:
            return first[way]
        if way == "polling" and request.results[-1].count("succeeded") < 20:
            return call("poll")
        assert way == "polling" or all(
            f"shard {n} passed\n" in f"{request.text}\n" for n in range(20)
        )
        return "All 20 passed."

    async def tick() -> bool:
        """Returns whether the hour is over."""
        clock.jump(30)
        await trio.sleep(0.01)
        if is_over := next(ticks) == 3600:
            Path("go").touch()
        return is_over

    async def pass_the_hour():
        await waiting.wait()
        while not await tick():
            pass

    async def shell(command: str) -> str:
        """Run a shell command, and return its output."""
        waiting.set()
        return (await trio.run_process(command, shell=True, capture_stdout=True)).stdout.decode()

    def observe(happening):
        if happening.kind == "asleep":
            waiting.set()

    async def main(provider):
        async with callboard.open_runtime("store") as runtime, trio.open_nursery() as nursery:
            session = await runtime.session()

            async def poll() -> str:
                """Sleep for 30 s, and list the jobs."""
                if await tick():
                    await session.wait("group-1")
                return (await session.call("job_list")).text

            if way != "polling":
                nursery.start_soon(pass_the_hour)
            agent = callboard.Agent(
                provider.model("responses", KNOWN["responses"]),
                tools={"wait_s": ["jobs"], "blocking": [shell], "polling": ["jobs", poll]}[way],
                policy=callboard.Policy("full"),
                observe=observe,
            )
            try:
                assert await session.ask(agent, "Run the 20 shards.") == "All 20 passed."
            finally:
                await session.cancel()
            info = await session.agent_info()
        return {
            "calls": len(provider.requests),
            "tokens": info.usage.input_tokens,
            "cached": info.usage.cached_tokens,
            "cost": info.cost,
        }

    with Provider(script, cache="breakpoints") as provider:
        return trio.run(main, provider, clock=clock)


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
