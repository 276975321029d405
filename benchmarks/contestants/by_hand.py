"""Temporal's SDK alone. Run as a program, this is the worker.

Activities are `async def`, so they need no thread, and the workflow runs outside the sandbox.
"""

import asyncio
import subprocess
import sys
from collections.abc import Awaitable, Callable
from datetime import timedelta
from uuid import uuid4

from temporalio import activity, worker, workflow
from temporalio.client import Client

from benchmarks.contestants import timed

POLLERS, IN_WORKFLOW, STANDALONE = 20, 250, 50
"""Polls, and activities in flight: the fastest tried. All 2,000 at once is a third slower."""
_TIMEOUT = timedelta(minutes=1)


@activity.defn
async def same(n: int) -> int:
    return n


@workflow.defn(sandboxed=False)
class FanOut:
    @workflow.run
    async def run(self, jobs: int) -> list[int]:
        return await _gather(
            lambda n: workflow.execute_activity(same, n, start_to_close_timeout=_TIMEOUT),
            jobs,
            IN_WORKFLOW,
        )


async def _gather(call: Callable[[int], Awaitable[int]], jobs: int, in_flight: int) -> list[int]:
    room = asyncio.Semaphore(in_flight)

    async def one(n):
        async with room:
            return await call(n)

    return await asyncio.gather(*map(one, range(jobs)))


def _race(
    address: str, jobs: int, fan_out: Callable[[Client, str, int], Awaitable[list[int]]]
) -> dict[str, float]:
    async def main():
        client = await Client.connect(address)
        await fan_out(client, queue, 10)
        with timed(figures := {}, "seconds"):
            assert await fan_out(client, queue, jobs) == list(range(jobs))
        return figures

    with subprocess.Popen([sys.executable, "-m", __name__, address, queue := uuid4().hex]) as it:
        try:
            return asyncio.run(asyncio.wait_for(main(), 300))
        finally:
            it.kill()


def one_workflow(address: str, jobs: int) -> dict[str, float]:
    def fan_out(client, queue, count):
        return client.execute_workflow(FanOut.run, count, id=uuid4().hex, task_queue=queue)

    return _race(address, jobs, fan_out)


def standalone(address: str, jobs: int) -> dict[str, float]:
    def fan_out(client, queue, count):
        def call(n):
            return client.execute_activity(
                same, n, id=uuid4().hex, task_queue=queue, start_to_close_timeout=_TIMEOUT
            )

        return _gather(call, count, STANDALONE)

    return _race(address, jobs, fan_out)


async def _serve(address: str, queue: str) -> None:
    await worker.Worker(
        await Client.connect(address),
        task_queue=queue,
        workflows=[FanOut],
        activities=[same],
        activity_task_poller_behavior=worker.PollerBehaviorSimpleMaximum(POLLERS),
    ).run()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
