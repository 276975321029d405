"""The ways in which people start many functions. Each job gives way to the loop once."""

import asyncio

import trio

import callboard
from benchmarks.contestants import timed


async def trio_job(n):
    await trio.lowlevel.checkpoint()
    return n


async def asyncio_job(n):
    await asyncio.sleep(0)
    return n


async def keyed_map(session, job, numbers):
    group = await session.map(job, numbers, key="work")
    return await group.results()


async def limited_map(session, job, numbers):
    group = await session.map(job, numbers, key="work", limit=16)
    return await group.results()


async def start_soon_loop(session, job, numbers):
    async with session.group("work") as group:
        for n in numbers:
            group.start_soon(job, n)
    return await group.results()


async def spawn_loop(session, job, numbers):
    jobs = [await session.spawn(job, n) for n in numbers]
    return [await each.result() for each in jobs]


async def round_trips(session, job, numbers):
    return [await (await session.spawn(job, n)).result() for n in numbers]


def run(form: str, host: str, jobs: int) -> dict[str, float]:
    async def main(library, job):
        figures, work = {}, globals()[form]
        async with library.open_runtime("store") as runtime:
            await work(await runtime.session("warm-up"), job, range(3))
            session = await runtime.session()
            with timed(figures, "job_s", jobs):
                assert await work(session, job, range(jobs)) == list(range(jobs))
        return figures

    if host == "asyncio":
        return asyncio.run(main(callboard.aio, asyncio_job))
    return trio.run(main, callboard, trio_job)
