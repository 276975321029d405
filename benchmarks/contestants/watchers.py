"""A runtime under load, watched from another process through the stock `websockets` library."""

import asyncio
import json
import multiprocessing
import os
import statistics
import time
from contextlib import AsyncExitStack, asynccontextmanager

import orjson
import trio

import callboard
from benchmarks.contestants import timed
from benchmarks.contestants.ours import peak_mb
from benchmarks.contestants.ways_in import echo

EVENTS_PER_JOB = 3


def watch(endpoint: dict, count: int, reading: bool, pipe) -> None:
    """Sends back how late each event came, from the step that made it: so its commit counts too."""
    from websockets.asyncio.client import connect

    async def follow(websocket):
        delays = []
        async for frame in websocket:
            now, events = time.time(), orjson.loads(frame)["events"]
            delays += (now - event["at"] for event in events if event["type"].startswith("job."))
            if events[-1]["type"] == "signal.sent":
                break
        return delays

    async def main():
        url = f"ws://127.0.0.1:{endpoint['port']}/feed?token={endpoint['token']}&after=0"
        async with AsyncExitStack() as stack:
            opening = (connect(url, ping_interval=None, proxy=None) for _ in range(count))
            websockets = [await stack.enter_async_context(each) for each in opening]
            pipe.send("connected")
            if not reading:
                time.sleep(600)  # noqa: ASYNC251 (this is the stall)
            delays = await asyncio.gather(*map(follow, websockets))
            pipe.send([delay for each in delays for delay in each])

    asyncio.run(main())


@asynccontextmanager
async def watched(count: int, *, reading: bool = True):
    """Yields a session, and a list that holds the watchers' delays after the block."""
    context, delays = multiprocessing.get_context("spawn"), []
    ours, theirs = context.Pipe()
    async with callboard.open_runtime("store") as runtime:
        session = await runtime.session()
        endpoint = json.loads(await trio.Path("store/endpoint.json").read_text())
        watcher = context.Process(target=watch, args=(endpoint, count, reading, theirs))
        watcher.start()
        try:
            await trio.to_thread.run_sync(ours.recv)
            yield session, delays
            if reading:
                await session.signal("the end")
                delays += await trio.to_thread.run_sync(ours.recv)
        finally:
            watcher.kill()


def latency(watchers: int, events_per_s: int, seconds: float) -> dict[str, float]:
    async def main():
        jobs, figures = int(seconds * events_per_s / EVENTS_PER_JOB), {}
        async with watched(watchers) as (session, delays):
            with timed(figures, "seconds"):
                async with trio.open_nursery() as nursery:
                    start = trio.current_time()
                    for n in range(jobs):
                        await trio.sleep_until(start + n * seconds / jobs)
                        nursery.start_soon(session.spawn, echo, n)
            await session.wait([job.id for job in await session.jobs(["queued", "running"])])
        assert len(delays) == watchers * jobs * EVENTS_PER_JOB
        cuts = statistics.quantiles(delays, n=100)
        rate = jobs * EVENTS_PER_JOB / figures["seconds"]
        return {"p50_ms": cuts[49] * 1e3, "p99_ms": cuts[98] * 1e3, "events_per_s": rate}

    return trio.run(main)


def fan_out(jobs: int, watchers: int) -> dict[str, float]:
    async def main():
        figures = {}
        async with watched(watchers) as (session, delays):
            await (await session.map(echo, range(3))).results()
            with timed(figures, "fan_out_s"):
                assert await (await session.map(echo, range(jobs))).results() == list(range(jobs))
        assert len(delays) == watchers * (jobs + 3) * EVENTS_PER_JOB
        return figures

    return trio.run(main)


def stalled(events: int, watchers: int) -> dict[str, float]:
    async def main():
        async with watched(watchers, reading=False) as (session, _):
            for _ in range(0, events, 1000 * EVENTS_PER_JOB):
                await (await session.map(echo, ["x" * 200] * 1000)).results()
            return {"peak_mb": peak_mb(os.getpid())}

    return trio.run(main)
