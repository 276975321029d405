"""Every async call lets other tasks run and heeds a cancel, even one answered from memory."""

import asyncio
import inspect

import pytest
import trio
import trio.testing

import callboard
import callboard.aio
from tests.client.work import echo
from tests.support import PATIENCE_S


async def two_lines():
    callboard.current_job().write("one\ntwo\n")


async def calls_that_need_no_waiting(runtime):
    """Each async method of each handle that can go with no arguments, and some that take one."""
    session = await runtime.session()
    group = await session.map(echo, [1, 2])
    job = await session.spawn(two_lines)
    wait = await session.create_wait(job, group)
    await wait.outcome()
    handles = (runtime, session, job, group, wait, await session.create_team("web"))
    calls = [
        method
        for handle in handles
        for name, method in inspect.getmembers(handle, inspect.iscoroutinefunction)
        if not name.startswith("_") and takes_nothing(method)
    ]
    calls += [
        lambda: runtime.job(job.id),
        lambda: job.write(b""),
        lambda: session.call("no_such_tool"),
    ]
    for items in (job.follow(), group.as_completed(), runtime.events(after=0)):
        await anext(items)  # The next is already fetched.
        calls.append(items.__anext__)
    return calls, job


def takes_nothing(method):
    try:
        inspect.signature(method).bind()
    except TypeError:
        return False
    return not any(
        p.kind is p.VAR_POSITIONAL for p in inspect.signature(method).parameters.values()
    )


async def test_a_loop_on_info_lets_the_job_run(virtual, autojump_clock):
    job = await virtual.spawn(trio.lowlevel.checkpoint)
    assert any([(await job.info()).settled for _ in range(1000)])


async def test_every_call_heeds_a_cancel(owner):
    calls, _ = await calls_that_need_no_waiting(owner)
    assert len(calls) > 40
    for call in calls:
        with trio.CancelScope() as scope:
            scope.cancel()
            await call()
        assert scope.cancelled_caught, call


async def test_every_look_lets_other_tasks_run(owner):
    calls, job = await calls_that_need_no_waiting(owner)
    for call in [*calls[-6:], job.info, job.wait, job.result, job.output, owner.sessions]:
        with trio.testing.assert_checkpoints():
            await call()


def test_under_asyncio_every_look_lets_other_tasks_run():
    async def main():
        async with callboard.aio.open_runtime(None) as runtime:
            calls, job = await calls_that_need_no_waiting(runtime)
            for call in [*calls[-6:], job.info, job.wait, job.result, job.output]:
                asyncio.get_running_loop().call_soon((other := asyncio.Event()).set)
                await call()
                assert other.is_set(), call

    asyncio.run(main())


@pytest.mark.parametrize("what", ["job", "group", "session", "wait"])
async def test_a_cancel_in_a_finally_block_is_sent_though_its_caller_is_cancelled(runtime, what):
    session = await runtime.session()
    group = await session.map(trio.sleep, [3600])
    job, wait = await runtime.job("job-1"), await session.create_wait(group)
    with trio.CancelScope() as scope:
        scope.cancel()
        try:
            await job.wait()
        finally:
            await {"job": job, "group": group, "session": session, "wait": wait}[what].cancel()
    assert scope.cancelled_caught
    with trio.fail_after(PATIENCE_S):
        ended = await (wait.outcome() if what == "wait" else job.wait())
    assert ended.status == "cancelled"
