"""Callboard on a queue of its own, with `callboard worker` in other processes."""

import asyncio
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import trio
from temporalio.api.workflowservice.v1 import DescribeActivityExecutionRequest
from temporalio.client import Client

import callboard
from benchmarks.contestants import calls, timed
from benchmarks.harness import CALLBOARD


@contextmanager
def _served(address: str, workers: int, *flags: str) -> Iterator[str]:
    os.environ["TEMPORAL_ADDRESS"], queue, started = address, uuid4().hex, []
    with ExitStack() as stack:
        for n in range(workers):
            argv = [CALLBOARD, "worker", "--queue", queue, "--store", f"worker-{n}", *flags]
            started.append(stack.enter_context(subprocess.Popen(argv, stdout=subprocess.PIPE)))
            stack.callback(started[-1].terminate)
        assert all(b"is serving" in each.stdout.readline() for each in started)
        yield queue


def _timed_map(function: Callable, warm: list, items: list, expected: list, **options) -> dict:
    async def main():
        async with callboard.open_runtime("store") as runtime:
            session = await runtime.session()
            with trio.fail_after(300):
                await (await session.map(function, warm, queue=options["queue"])).results()
                with timed(figures := {}, "seconds"):
                    group = await session.map(function, items, **options)
                    assert await group.results() == expected
        return figures

    return trio.run(main)


def _no_ops(queue: str, jobs: int, batch: int) -> dict[str, float]:
    items = list(range(jobs))
    return _timed_map(calls.same, items[:10], items, items, queue=queue, batch=batch)


def no_ops(address: str, jobs: int, batch: int) -> dict[str, float]:
    with _served(address, 1, "--module", calls.__name__) as queue:
        return _no_ops(queue, jobs, batch)


def sleepers(address: str, workers: int, jobs: int, seconds: float) -> dict[str, float]:
    with _served(address, workers, "--module", "time", "-j", "1") as queue:
        warm = [0.5] * workers * 2
        return _timed_map(time.sleep, warm, [seconds] * jobs, [None] * jobs, queue=queue)


def payloads(address: str, jobs: int, batch: int) -> dict[str, float]:
    """Afterwards, reads back from the server all that was sent either way."""

    async def sizes():
        client, found = await Client.connect(address), []
        async for each in client.list_activities(f"TaskQueue STARTS_WITH '{queue}'"):
            request = DescribeActivityExecutionRequest(
                namespace=client.namespace,
                activity_id=each.activity_id,
                include_input=True,
                include_outcome=True,
            )
            told = await client.workflow_service.describe_activity_execution(request)
            found.append(max(told.input.ByteSize(), told.outcome.ByteSize()))
        return found

    with _served(address, 1, "--module", calls.__name__) as queue:
        figures = _no_ops(queue, jobs, batch)
    found = asyncio.run(sizes())
    assert len(found) >= jobs / batch
    return figures | {"largest_bytes": max(found), "activities": len(found)}
