"""Starting and retrying jobs, and handing those that are functions to this block's runner."""

from functools import partial

import trio

from callboard.client.client import TrioClient
from callboard.jobs.commands import environment
from callboard.jobs.functions.calls import Call
from callboard.jobs.functions.runner import Runner
from callboard.jobs.handles.resuming import Work
from callboard.jobs.ops import retry_jobs
from callboard.jobs.start import Start, Started


async def start(
    client: TrioClient, request: Start, work: Work | None, calls: list[Call] | None
) -> Started:
    """`work` is None if a key is to be reused unchecked. With `calls`, the jobs run here."""
    send = client.call if calls is None else partial(_spawn, client, calls)
    if client.resuming is None:
        return await send(request)
    return await client.resuming.start(request, work, send, client.call)


@trio.lowlevel.enable_ki_protection
async def _spawn(client: TrioClient, calls: list[Call], request: Start) -> Started:
    if client.run is None:
        await client.open_run()
    with (runner := client.companion(_runner)).starting():
        started = await client.call_through(request)
        if not started.unchecked:
            elsewhere, pairs = set(started.elsewhere), zip(started.jobs, calls, strict=True)
            runner.hold(pair for pair in pairs if pair[0] not in elsewhere)
    return started


@trio.lowlevel.enable_ki_protection
async def retry(client: TrioClient, job: str, call: Call | None) -> None:
    """With no `call`, a function is retried only if this block's runner still has it."""
    run = await client.open_run()
    if call is None and _runner in client.companions:
        call = client.companion(_runner).recall(job)
    if call is None:
        await client.call(retry_jobs(ids=[job], run=run, inherited=environment.capture()))
        return
    with (runner := client.companion(_runner)).starting():
        await client.call_through(retry_jobs(ids=[job], run=run, has_function=True))
        runner.hold([(job, call)])


def _runner(client: TrioClient) -> Runner:
    assert client.run
    runner = Runner(client.supervisor, client.run, client.call, client.fail, client.on_host)
    runner.wake()
    return runner
