"""The longest gap that a host's own task sees, while Callboard handles a large fan-out."""

import asyncio
import gc
import time

import trio

import callboard
from callboard import aio


class Gaps:
    """The collector is off, and one full collection is timed apart."""

    def __init__(self):
        self.longest = {}
        self._doing = None
        gc.disable()

    def _note(self, name, since):
        """The lesser of two clocks leaves out other processes, and threads that ran alongside."""
        gap_s = min(now - then for now, then in zip(_clocks(), since, strict=True))
        self.longest[name] = max(gap_s, self.longest.get(name, 0))

    async def tick(self, sleep):
        while True:
            began, doing = _clocks(), self._doing
            await sleep(0.001)
            if doing:
                self._note(doing, began)

    async def work(self, runtime, jobs, sleep):
        async def during(name, call):
            self._doing = name
            await sleep(0.005)  # So that the first gap is seen.
            result = await call
            await sleep(0.005)  # So that the last gap is seen.
            self._doing = None
            await sleep(0.005)
            return result

        session = await runtime.session()
        group = await during("map", session.map(echo, range(jobs)))
        assert await during("results", group.results()) == list(range(jobs))
        await during("group.jobs", group.jobs())
        assert (await during("wait", session.wait(group))).ok
        assert (await during("prune", runtime.prune())).removed["job"] == jobs
        await runtime.pool("closed", 0)
        group = await during("map", session.map(echo, range(jobs), pool="closed"))
        began = _clocks()
        gc.collect()
        self._note("collector", began)
        await during("cancel", group.cancel())


def _clocks():
    return time.perf_counter(), time.process_time()


async def echo(n):
    return n


def longest_gaps(jobs: int, host: str) -> dict[str, float]:
    gaps = Gaps()

    async def on_trio():
        async with callboard.open_runtime("store") as runtime, trio.open_nursery() as nursery:
            nursery.start_soon(gaps.tick, trio.sleep)
            await gaps.work(runtime, jobs, trio.sleep)
            nursery.cancel_scope.cancel()

    async def on_asyncio():
        async with aio.open_runtime("store") as runtime:
            ticker = asyncio.create_task(gaps.tick(asyncio.sleep))
            await gaps.work(runtime, jobs, asyncio.sleep)
            ticker.cancel()

    if host == "Trio":
        trio.run(on_trio)
    else:
        asyncio.run(on_asyncio())
    return gaps.longest
