"""The longest gap that a host's own task sees, while Callboard handles a large fan-out."""

import asyncio
import gc
import time

import trio

import callboard
from callboard import aio


class Gaps:
    """The collector's pauses are counted apart: they depend on all that the process holds."""

    def __init__(self):
        self.longest = {"collector": 0.0}
        self._doing, self._collected_s, self._collecting_since = None, 0.0, None
        gc.callbacks.append(self._on_collection)

    def _on_collection(self, phase, _):
        if phase == "start":
            self._collecting_since = time.perf_counter()
        elif since := self._collecting_since:
            pause_s = time.perf_counter() - since
            self._collected_s, self._collecting_since = self._collected_s + pause_s, None
            self._note("collector", pause_s)

    def _clock(self):
        """It stands still during a collection, whose end another thread may not yet have noted."""
        return (self._collecting_since or time.perf_counter()) - self._collected_s

    def _note(self, name, gap_s):
        self.longest[name] = max(gap_s, self.longest.get(name, 0))

    async def tick(self, sleep):
        while True:
            began = self._clock()
            await sleep(0.001)
            if self._doing:
                self._note(self._doing, self._clock() - began)

    async def work(self, runtime, jobs, sleep):
        async def during(name, call):
            self._doing = name
            result = await call
            await sleep(0.005)  # So that the last gap is seen.
            self._doing = None
            return result

        session = await runtime.session()
        group = await during("map", session.map(echo, range(jobs)))
        assert await during("results", group.results()) == list(range(jobs))
        await during("group.jobs", group.jobs())
        assert (await during("wait", session.wait(group))).ok
        assert (await during("prune", runtime.prune())).removed["job"] == jobs
        await runtime.pool("closed", 0)
        group = await during("map", session.map(echo, range(jobs), pool="closed"))
        await during("cancel", group.cancel())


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
