"""Runs a test's function as a workflow on asyncio, through any restarts that it asks for."""

import asyncio

import agents
from openai import AsyncOpenAI

import callboard
import callboard.aio


class Host:
    """What the function is given. It has the `flow`, the `runtime` and the `session`."""

    def __init__(self):
        self._passed = set()

    async def restart(self, place="here"):
        """The first time, the runtime is closed here and opened again, so the workflow replays."""
        if place not in self._passed:
            self._passed.add(place)
            self.leaving.set()
            await asyncio.Future()

    def restarting_before(self, call):
        """A run's configuration, which restarts before its model call of this number."""
        calls = iter(range(1, 100))

        async def before(given):
            if next(calls) == call:
                await self.restart(call)
            return given.model_data

        return agents.RunConfig(call_model_input_filter=before)

    async def transcript(self, name="helper"):
        session = await self.runtime.session(f"test/{self.flow.id}/{name}")
        return [(each.role, each.text) for each in await session.transcript()]


def hosted(function, after=None, **handoff):
    """Returns what `function(host)` does, or `after(host)` once that has ended."""
    host = Host()

    @callboard.workflow
    async def work(flow):
        host.flow = flow
        return await function(host)

    async def hold():
        host.leaving = asyncio.Event()
        async with callboard.aio.open_runtime("store", workflows=[work]) as host.runtime:
            host.session = await host.runtime.session("test")
            if handoff:
                await host.session.configure_handoff(**handoff)
            job = await host.session.start(work, key="work")
            ends = [asyncio.create_task(each) for each in (job.result(), host.leaving.wait())]
            await asyncio.wait(ends, timeout=30, return_when=asyncio.FIRST_COMPLETED)
            for task in ends:
                task.cancel()
            await asyncio.wait(ends)
            if host.leaving.is_set():
                return []
            result = ends[0].result()
            return [await after(host) if after else result]

    async def main():
        async with AsyncOpenAI(max_retries=0) as host.client:
            agents.set_default_openai_client(host.client, use_for_tracing=False)
            while not (found := await hold()):
                pass
            return found[0]

    return asyncio.run(main())


def replayed(function, **options):
    """As `hosted`, with a replay of the whole, which must return the same."""
    results = []

    async def twice(host):
        results.append(await function(host))
        await host.restart("end")
        assert results[0] == results[-1]

    found = hosted(twice, **options)
    return found or results[-1]
