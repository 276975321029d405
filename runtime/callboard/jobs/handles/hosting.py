"""Starting and retrying jobs, and handing those that are functions to this block's runner."""

from functools import partial

import trio

from callboard.client.client import Client, TrioClient
from callboard.jobs.commands import environment
from callboard.jobs.functions.attempt import current_job_id
from callboard.jobs.functions.calls import Call
from callboard.jobs.functions.runner import Runner
from callboard.jobs.handles.resuming import Inputs
from callboard.jobs.handles.tracing import export_spans
from callboard.jobs.ops import retry_jobs
from callboard.jobs.options import Placement
from callboard.jobs.start import Started
from callboard.kernel import tracing
from callboard.kernel.operations import Request


async def add_origin(client: Client, placement: Placement) -> None:
    """Say which run, function job and trace a start comes from. Call it in the caller's task."""
    placement["caller"], placement["trace"] = current_job_id(), tracing.current()
    placement["run"] = client.run or await client.open_run()


async def start(
    client: TrioClient, request: Request[Started], inputs: Inputs | None, calls: list[Call] | None
) -> Started:
    """`inputs` is None if a key is to be reused unchecked. With `calls`, the jobs run here."""
    export_spans(client)  # The tracer may have been set since the block began.
    send = client.call if calls is None else partial(_spawn, client, calls)
    if client.resuming is None:
        return await send(request)
    return await client.resuming.start(request, inputs, send, client.call)


@trio.lowlevel.enable_ki_protection
async def _spawn(client: TrioClient, calls: list[Call], request: Request[Started]) -> Started:
    if client.run is None:
        await client.open_run()
    with (runner := client.resource(_runner)).starting():
        started = await client.call(request, shield="once_sent")
        if not started.unchecked:
            elsewhere, pairs = set(started.elsewhere), zip(started.jobs, calls, strict=True)
            runner.hold(pair for pair in pairs if pair[0] not in elsewhere)
    return started


@trio.lowlevel.enable_ki_protection
async def retry(client: TrioClient, job: str, call: Call | None) -> None:
    """With no `call`, a function is retried only if this block's runner still has it."""
    run = await client.open_run()
    if call is None and client.has_resource(_runner):
        call = client.resource(_runner).recall(job)
    if call is None:
        await client.call(retry_jobs(ids=[job], run=run, inherited=environment.capture()))
        return
    with (runner := client.resource(_runner)).starting():
        await client.call(retry_jobs(ids=[job], run=run, has_function=True), shield="once_sent")
        runner.hold([(job, call)])


def has_any(client: TrioClient, jobs: list[str]) -> bool:
    """Whether this block is running one of these functions, or has yet to."""
    return client.has_resource(_runner) and any(map(client.resource(_runner).has, jobs))


def _runner(client: TrioClient) -> Runner:
    assert client.run
    runner = Runner(client.supervisor, client.run, client.call, client.fail, client.on_host)
    runner.wake()
    return runner
