import contextvars
import functools
import itertools
import math
import sys
import threading

import pytest
import trio

import callboard
from tests.client.work import echo, nap, statuses
from tests.support import PATIENCE_S, soon


async def test_an_async_function_is_a_task_and_a_plain_one_gets_a_thread(session):
    async def in_task():
        return threading.get_ident()

    assert await (await session.spawn(in_task)).result() == threading.get_ident()
    assert await (await session.spawn(threading.get_ident)).result() != threading.get_ident()


async def test_any_callable_that_gives_a_coroutine_is_awaited(session):
    class Seven:
        async def __call__(self):
            return 7

    for function in (lambda: echo(7), functools.partial(echo, value=7), Seven()):
        assert await (await session.spawn(function)).result() == 7


def plain_failure():
    raise KeyError("gone \udc80")


async def async_failure():
    plain_failure()


@pytest.mark.parametrize("function", [plain_failure, async_failure])
async def test_a_failure_keeps_its_type_message_and_traceback(session, function):
    with pytest.raises(callboard.JobError, match="KeyError") as caught:
        await (await session.spawn(function)).result()
    info = caught.value.info
    assert (info.status, info.error.type) == ("failed", "KeyError")
    assert "gone" in info.error.message
    assert "in plain_failure" in info.error.traceback
    assert "runner.py" not in info.error.traceback


async def test_exiting_in_a_job_fails_only_that_job(session):
    async def leave():
        sys.exit(3)

    for job in (await session.spawn(leave), await session.spawn(sys.exit, 3)):
        assert (await job.wait()).error.type == "SystemExit"
    assert await (await session.spawn(echo, 1)).result() == 1


async def test_output_and_progress_show_while_a_function_runs(session):
    gate = threading.Event()

    def work():
        job = callboard.current_job()
        job.write("out\n")
        job.write(b"err\n", stderr=True)
        job.progress(1, 4, "begun")
        gate.wait(PATIENCE_S)
        job.progress(4, 4)
        return job.id, job.attempt

    async def progress():
        return (await job.info()).progress

    job = await session.spawn(work)
    shown = await soon(progress)
    assert (shown.done, shown.total, shown.message) == (1, 4, "begun")
    assert await job.output() == "out\nerr\n"
    gate.set()
    assert await job.result() == (job.id, 1)
    assert (await progress()).done == 4


async def test_wrong_output_or_progress_fails_the_job_with_the_cause(session):
    wrong = {
        "not list": lambda: callboard.current_job().write(["a"]),
        "finite": lambda: callboard.current_job().progress(math.nan),
    }
    for cause, function in wrong.items():
        info = await (await session.spawn(function)).wait()
        assert cause in info.reason
        assert info.output_bytes == 0


def test_there_is_no_current_job_outside_one():
    with pytest.raises(callboard.CallboardError, match="only in a function started by"):
        callboard.current_job()


async def test_a_time_out_counts_from_the_start_and_not_from_the_queue(virtual, autojump_clock):
    group = await virtual.map(nap, [50, 50, 3600], limit=1, timeout=60)
    await group.wait()
    jobs = await group.jobs()
    assert await statuses(*jobs) == ["succeeded", "succeeded", "timed_out"]
    assert (await jobs[2].info()).reason == "timed out after 60 s"
    assert trio.current_time() == pytest.approx(160)


async def test_a_function_s_own_time_out_is_a_failure(virtual, autojump_clock):
    async def impatient():
        with trio.fail_after(1):
            await trio.sleep(2)

    info = await (await virtual.spawn(impatient, timeout=60)).wait()
    assert (info.status, info.error.type) == ("failed", "TooSlowError")


async def test_cancel_returns_once_the_task_has_cleaned_up(session):
    begun, cleaned = trio.Event(), []

    async def work():
        try:
            begun.set()
            await trio.sleep_forever()
        finally:
            cleaned.append(callboard.current_job().cancelled)

    job = await session.spawn(work)
    await begun.wait()
    await job.cancel()
    assert cleaned == [True]
    await job.cancel()
    with pytest.raises(callboard.JobError, match="cancelled"):
        await job.result()


async def test_giving_up_on_a_result_leaves_the_job_running(virtual, autojump_clock):
    job = await virtual.spawn(nap, 60)
    with trio.move_on_after(1):
        await job.result()
    assert await job.result() == 60


async def test_a_cancelled_thread_keeps_its_slot_until_it_returns(runtime, session):
    await runtime.pool("one", 1)
    begun, gate, told = threading.Event(), threading.Event(), []

    def stubborn():
        begun.set()
        gate.wait(PATIENCE_S)
        told.append(callboard.current_job().cancelled)

    first = await session.spawn(stubborn, pool="one")
    second = await session.spawn(told.copy, pool="one")
    await soon(begun.is_set)
    await first.cancel()
    assert await statuses(first, second) == ["cancelled", "queued"]
    gate.set()
    assert await second.result() == [True]
    assert await statuses(first) == ["cancelled"]


async def test_a_thread_times_out_without_returning(session):
    gate = threading.Event()
    job = await session.spawn(gate.wait, PATIENCE_S, timeout=0.05)
    assert (await job.wait()).status == "timed_out"
    gate.set()


async def test_each_job_gets_its_own_copy_of_the_caller_s_context(session):
    variable = contextvars.ContextVar("variable")

    def swap(value):
        return variable.set(value).old_value

    async def swap_in_task(value):
        return swap(value)

    variable.set("caller")
    for function in (swap, swap_in_task):
        group = await session.map(function, "abc", limit=1)
        assert await group.results() == ["caller"] * 3
    assert variable.get() == "caller"


async def test_a_function_can_start_jobs_and_wait_for_them(session):
    async def total(numbers):
        if len(numbers) == 1:
            return numbers[0]
        return sum(await (await session.map(total, [numbers[::2], numbers[1::2]])).results())

    assert await (await session.spawn(total, list(range(8)))).result() == 28


async def test_a_bad_start_says_what_to_do_and_saves_nothing(session):
    def generator():
        yield

    wrong = {
        r"spawn\(nap, arg\)": lambda: session.spawn(nap(1)),
        r"use run\(\)": lambda: session.spawn("ls"),
        "is a generator": lambda: session.spawn(generator),
        "timeout.*got -1": lambda: session.spawn(nap, 1, timeout=-1),
        "timeout.*got nan": lambda: session.spawn(nap, 1, timeout=math.nan),
        "'seconds' is not an option.*partial": lambda: session.spawn(nap, seconds=1),
        "limit.*got 0": lambda: session.map(nap, [1], limit=0),
        "at most 250,000 jobs": lambda: session.map(nap, itertools.count()),
    }
    for message, start in wrong.items():
        with pytest.raises(callboard.InvalidInputError, match=message):
            await start()
    assert await session.jobs() == []
    assert await session.groups() == []
