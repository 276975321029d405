"""Callboard's workflows, from asyncio, with default settings."""

import asyncio
import gc
import os
import time
from pathlib import Path

import psutil

import callboard
import callboard.aio
from benchmarks.contestants import timed
from benchmarks.contestants.cut_off import Line

line = Line()


async def echo(n):
    return n


@callboard.workflow
async def in_turn(flow, steps):
    return sum([await flow.step(echo, n) for n in range(steps)])


@callboard.workflow
async def interrupted(flow, steps):
    total = sum([await flow.step(line.counted, n) for n in range(steps)])
    await flow.step(line.last_step)
    line.cross()
    return total


@callboard.workflow
async def sleeper(flow, n):
    try:
        await flow.sleep(86_400)
    finally:
        line.cross()  # Parking unwinds the function.


def in_a_session(use, store="store"):
    async def main():
        workflows = [in_turn, interrupted, sleeper]
        async with callboard.aio.open_runtime(store, workflows=workflows) as runtime:
            return await use(await runtime.session())

    return asyncio.run(main())


async def run_in_turn(session, steps, key):
    job = await session.start(in_turn, steps, key=key)
    assert await job.result() == sum(range(steps))


def side_by_side(workflows: int, steps: int) -> dict[str, float]:
    async def use(session):
        figures = {}
        await run_in_turn(session, 3, "warm-up")
        with timed(figures, "seconds"):
            await asyncio.gather(*(run_in_turn(session, steps, str(n)) for n in range(workflows)))
        return figures

    return in_a_session(use)


def with_size(steps: int) -> dict[str, float]:
    figures = side_by_side(1, steps)
    files = [path for path in Path("store").rglob("*") if path.is_file()]
    return figures | {"bytes": sum(path.stat().st_size for path in files)}


async def start_interrupted(session, workflows, steps):
    starts = (session.start(interrupted, steps, key=str(n)) for n in range(workflows))
    return await asyncio.gather(*starts)


def crash(folder: str, workflows: int, steps: int) -> None:
    async def use(session):
        line.blocked = True
        await start_interrupted(session, workflows, steps)
        await line.crossed_by(workflows)
        line.die()

    in_a_session(use, Path(folder, "store"))


def recover(folder: str, workflows: int, steps: int) -> dict[str, float]:
    async def use(session):
        await line.crossed_by(workflows)
        seconds = time.perf_counter() - started
        for job in await start_interrupted(session, workflows, steps):
            assert await job.result() == sum(range(steps))
        assert line.steps_run == 0
        return {"seconds": seconds}

    started = time.perf_counter()
    return in_a_session(use, Path(folder, "store"))


def sleeping(workflows: int, idle_s: float) -> dict[str, float]:
    """They arrive a thousand at a time, as fast as they are taken."""

    def resident() -> int:
        gc.collect()
        return psutil.Process(os.getpid()).memory_info().rss

    async def use(session):
        await run_in_turn(session, 3, "warm-up")
        # This only halves the time to get there, which is not what is measured.
        gc.set_threshold(700, 10, 1_000_000)
        before = resident()
        for first in range(0, workflows, 1000):
            numbers = range(first, min(first + 1000, workflows))
            await asyncio.gather(*(session.start(sleeper, n, key=str(n)) for n in numbers))
        await line.crossed_by(workflows)
        await asyncio.sleep(2)  # The last of them are still being recorded as parked.
        each = (resident() - before) / workflows
        cpu = time.process_time()
        await asyncio.sleep(idle_s)
        return {"bytes_each": each, "cpu_share": (time.process_time() - cpu) / idle_s}

    return in_a_session(use)
