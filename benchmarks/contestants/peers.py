"""Each peer in the fastest form that still has every result on disk, with fsync, in SQLite."""

import asyncio
import json
import sqlite3
from typing import TypedDict

from benchmarks.contestants import ROUND_TRIPS, timed


def huey(jobs: int) -> dict[str, float]:
    """Its worker runs in this process and never sleeps, which no real consumer matches."""
    from huey import SqliteHuey

    queue = SqliteHuey(filename="huey.db", fsync=True)

    @queue.task()
    def echo(n):
        return n

    def round_of(numbers):
        handles = [echo(n) for n in numbers]
        for task in iter(queue.dequeue, None):
            queue.execute(task)
        assert [handle.get(preserve=True) for handle in handles] == list(numbers)

    figures = {}
    round_of(range(3))
    with timed(figures, "fan_out_s"):
        round_of(range(jobs))
    with timed(figures, "round_trip_s", ROUND_TRIPS):
        for n in range(ROUND_TRIPS):
            round_of([n])
    return figures


def dbos(jobs: int) -> dict[str, float]:
    """Steps of one workflow, which are far quicker than a queue of workflows, in WAL mode."""
    from dbos import DBOS

    from benchmarks.contestants.dbos_workflows import launch

    @DBOS.step()
    async def echo(n):
        return n

    @DBOS.workflow()
    async def together(count):
        return await asyncio.gather(*map(echo, range(count)))

    @DBOS.workflow()
    async def in_turn(count):
        return [await echo(n) for n in range(count)]

    async def main():
        figures = {}
        await together(3)
        with timed(figures, "fan_out_s"):
            assert await together(jobs) == list(range(jobs))
        with timed(figures, "round_trip_s", ROUND_TRIPS):
            assert await in_turn(ROUND_TRIPS) == list(range(ROUND_TRIPS))
        return figures

    launch()
    return asyncio.run(main())


def langgraph(jobs: int) -> dict[str, float]:
    """Functional tasks for the fan-out, and a looping graph for the round trip."""
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.func import entrypoint, task
    from langgraph.graph import END, StateGraph

    saver = SqliteSaver(sqlite3.connect("langgraph.db", check_same_thread=False))

    @task
    def echo(n):
        return n

    @entrypoint(checkpointer=saver)
    def together(count):
        return [future.result() for future in list(map(echo, range(count)))]

    class Countdown(TypedDict):
        left: int

    loop = StateGraph(Countdown).add_node("tick", lambda state: {"left": state["left"] - 1})
    loop.set_entry_point("tick")
    loop.add_conditional_edges("tick", lambda state: "tick" if state["left"] else END)
    in_turn = loop.compile(checkpointer=saver)

    def invoke(graph, thread, value):
        config = {"configurable": {"thread_id": thread}, "recursion_limit": 2 * ROUND_TRIPS}
        return graph.invoke(value, config, durability="sync")

    figures = {}
    invoke(together, "warm-up", 3)
    with timed(figures, "fan_out_s"):
        assert invoke(together, "fan-out", jobs) == list(range(jobs))
    with timed(figures, "round_trip_s", ROUND_TRIPS):
        assert invoke(in_turn, "round-trip", {"left": ROUND_TRIPS}) == {"left": 0}
    return figures


def bare(jobs: int) -> dict[str, float]:
    """No runtime at all: a Trio task and two rows for each job, committed on the event loop."""
    import trio

    database = sqlite3.connect("bare.db")
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (entry)"
    )

    def save(entries):
        with database:
            database.executemany("INSERT INTO log VALUES (?)", ([json.dumps(e)] for e in entries))

    async def round_of(numbers):
        results = []

        async def echo(n):
            results.append({"job": n, "result": n})

        save({"job": n} for n in numbers)
        async with trio.open_nursery() as nursery:
            for n in numbers:
                nursery.start_soon(echo, n)
        save(results)

    async def main():
        figures = {}
        with timed(figures, "fan_out_s"):
            await round_of(range(jobs))
        with timed(figures, "round_trip_s", ROUND_TRIPS):
            for n in range(ROUND_TRIPS):
                await round_of([n])
        return figures

    return trio.run(main)
