"""Handoffs on a real store, with an instant model. Tokens are GPT-2's."""

import gc
import inspect
import json
import statistics
import time
import tracemalloc
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

import trio

import callboard
from benchmarks.contestants.agents import token_counter
from callboard.models import Completion, Message, ScriptedModel, Usage, call

SOURCE = inspect.getsource(statistics)
PROSE = " ".join(inspect.getdoc(json).split()) * 5
PAGE_CHARS = 6000


def read_page(number: int) -> str:
    """Read one page."""
    start = number * PAGE_CHARS % (len(SOURCE) - PAGE_CHARS)
    return SOURCE[start : start + PAGE_CHARS]


@asynccontextmanager
async def session_with(jobs: int) -> AsyncIterator[Any]:
    async with callboard.open_runtime("store") as runtime:
        session = await runtime.session()
        for n in range(jobs):
            await session.spawn(trio.sleep_forever, label=f"pytest tests/test_shard_{n}.py")
        for n in range(10):
            await session.pin(f"Keep the public names of module {n} as they are.")
        todos = [{"title": f"Review the changes to module {n}"} for n in range(20)]
        assert not (await session.call("todo_create", {"todos": todos})).is_error
        yield session
        assert len(await session.jobs(status="running", last=jobs + 1)) == jobs


async def median_s(step: Callable[[], Awaitable[object]], times: int) -> float:
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        await step()
        taken.append(time.perf_counter() - started)
    return statistics.median(taken)


def move(jobs: int) -> dict[str, float]:
    """From the request to the brief's file."""

    async def main():
        async with session_with(jobs) as session:
            return {"seconds": await median_s(session.handoff, 30)}

    return trio.run(main)


def check(turn: int) -> dict[str, float]:
    """What the loop asks before each model call, timed from within its last turn."""

    async def main():
        async with session_with(0) as session:
            turns = count(1)

            async def script(prompt):
                if next(turns) < turn:
                    return call("context_health")
                return str(await median_s(session.advice, 2000))

            await session.configure_handoff(window=1_000_000)
            answer = await session.ask(callboard.Agent(ScriptedModel(script)), "Go on.")
            assert len(await session.transcript()) >= 2 * turn
            return {"seconds": float(answer)}

    return trio.run(main)


def memory() -> dict[str, float]:
    """Python's allocations since the first turn, with the loop still running."""

    def held_mb():
        gc.collect()
        return tracemalloc.get_traced_memory()[0] / 1e6

    async def main():
        async with session_with(0) as session:
            turns, found = count(), {}

            async def script(prompt):
                if prompt.purpose == "summary":
                    return "Reading."
                if (turn := next(turns)) == 0:
                    tracemalloc.start()
                if turn < 1000:
                    return call("read_page", number=turn)
                if turn == 1000:
                    size = (await session.health()).size
                    found.update(transcript_mb=size / 1e6, before_mb=held_mb())
                    return call("handoff")
                assert (await session.health()).handoffs == 1
                found["after_mb"] = held_mb()
                return "Done."

            agent = callboard.Agent(ScriptedModel(script), tools=["handoff", read_page])
            await session.ask(agent, "Read.")
            return found

    return trio.run(main)


def first_prompt(window: int, jobs: int) -> dict[str, float]:
    """All that is sent: the system prompt, the default tools, the messages and the card."""
    tokens_in, sent, found = token_counter(), list[int](), dict[str, float]()

    def script(prompt):
        if prompt.purpose == "summary":
            assert tokens_in(PROSE) >= prompt.max_output  # As long as a model may make it.
            return PROSE
        texts = [prompt.system, json.dumps([t.as_openai() for t in prompt.tools]), prompt.card]
        for message in prompt.messages:
            texts += [message.text, *(each.name + each.arguments for each in message.calls)]
        sent.append(sum(map(tokens_in, texts)))
        if prompt.messages[0].sender == "handoff":
            assert PROSE in prompt.messages[0].text
            if not found:
                found.update(last=sent[-2], first=sent[-1])
            return "Done."
        reply = Message("assistant", "", (call("read_page", number=len(sent)),))
        return Completion(reply, Usage(sent[-1], 10))

    async def main():
        async with session_with(jobs) as session:
            await session.configure_handoff(window=window, policy="replace", asking="auto")
            tools = ["jobs", "todos", "context", read_page]
            await session.ask(callboard.Agent(ScriptedModel(script), tools=tools), "Review it all.")

    trio.run(main)
    return found
