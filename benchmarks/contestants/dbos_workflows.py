"""The same workflows on DBOS, from asyncio, in the fastest form that still syncs each commit.

Its database is in WAL mode, which it does not choose itself. Workflows are called directly, which
is quicker than starting or enqueueing them.
"""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

from dbos import DBOS, SetWorkflowID

from benchmarks.contestants import timed
from benchmarks.contestants.cut_off import Line

line = Line()


@DBOS.step()
async def echo(n):
    return n


@DBOS.step()
async def counted(n):
    return await line.counted(n)


@DBOS.step()
async def last_step():
    await line.last_step()


@DBOS.workflow()
async def in_turn(steps):
    return sum([await echo(n) for n in range(steps)])


@DBOS.workflow()
async def interrupted(steps):
    total = sum([await counted(n) for n in range(steps)])
    await last_step()
    line.cross()
    return total


def launch(folder="."):
    path = Path(folder, "dbos.db")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        assert database.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{path}", "log_level": "ERROR"})
    DBOS.launch()


async def run(workflow, steps, key):
    with SetWorkflowID(key):
        assert await workflow(steps) == sum(range(steps))


def side_by_side(workflows: int, steps: int, at_once: int = 1) -> dict[str, float]:
    """Its writers contend for SQLite's lock, so it does best with few workflows at once."""

    async def take_turns(numbers):
        for n in numbers:
            await run(in_turn, steps, str(n))

    async def main():
        figures, numbers = {}, iter(range(workflows))
        launch()
        await run(in_turn, 3, "warm-up")
        with timed(figures, "seconds"):
            await asyncio.gather(*(take_turns(numbers) for _ in range(at_once)))
        return figures

    return asyncio.run(main())


def crash(folder: str, workflows: int, steps: int) -> None:
    async def main():
        line.blocked = True
        launch(folder)
        async with asyncio.TaskGroup() as tasks:
            for n in range(workflows):
                tasks.create_task(run(interrupted, steps, str(n)))
                await line.crossed_by(n - 1)
            await line.crossed_by(workflows)
            line.die()

    asyncio.run(main())


def recover(folder: str, workflows: int, steps: int) -> dict[str, float]:
    async def main():
        figures = {}
        with timed(figures, "seconds"):
            launch(folder)
            await line.crossed_by(workflows)
        for n in range(workflows):
            handle = await DBOS.retrieve_workflow_async(str(n))
            assert await handle.get_result() == sum(range(steps))
        assert line.steps_run == 0
        return figures

    return asyncio.run(main())
