"""Pydantic AI's own suite for durable engines. Every one of its cells is `supported`."""

import asyncio

import pytest
import trio
from pydantic_ai.durable_exec.conformance import DurableEngineSuite, EngineRun

import callboard
import callboard.aio
from callboard.integrations.pydantic_ai import CallboardDurability


class Engine:
    """A retry replays a workflow from its records, as a restart does."""

    name = "Callboard"

    def __init__(self, store):
        self._store, self._agent, self._raised = store, None, None

    def durability(self):
        return CallboardDurability()

    async def run(self, agent, prompt):
        self._agent = agent
        return await on_asyncio(self._deploy(lambda rt, session, run: session.start(run, prompt)))

    async def recover(self, run, *, after=None):
        async def retry(rt, session, _):
            job = await rt.job(run.id)
            await job.retry(step=None if after is None else (await units_of(job))[after].seq)
            return job

        return await on_asyncio(self._deploy(retry))

    async def _deploy(self, begin):
        @callboard.workflow
        async def run(flow, prompt):
            try:
                return (await self._agent.run(prompt)).output
            except Exception as error:
                self._raised = error
                raise

        async with callboard.aio.open_runtime(self._store, workflows=[run], serve=False) as rt:
            job = await begin(rt, await rt.session("suite"), run)
            try:
                output = await job.result()
            except callboard.JobError as error:
                output = self._raised or error
            units, failed = await units_of(job), await units_of(job, "failed")
        names, failures = ([each.name for each in some] for some in (units, failed))
        return EngineRun(job.id, output, names, failed=failures)


async def on_asyncio(coroutine):
    return await trio.to_thread.run_sync(asyncio.run, coroutine)


async def units_of(job, status="succeeded"):
    return [each for each in await job.steps() if (each.kind, each.status) == ("step", status)]


class TestCallboard(DurableEngineSuite):
    @pytest.fixture
    def anyio_backend(self):
        return "trio"

    @pytest.fixture
    def engine(self, store):
        return Engine(store)
