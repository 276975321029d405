import threading

import pytest
import trio
import trio.testing

import callboard
from tests.support import lines_of, run_script


def flaky(failures):
    times = []

    async def attempt():
        times.append(trio.current_time())
        if len(times) <= failures:
            raise OSError(f"try {len(times)}")
        return callboard.current_job().attempt

    return attempt, times


async def test_retries_back_off_and_keep_each_attempt(virtual, autojump_clock):
    function, times = flaky(3)
    job = await virtual.spawn(function, retries=5, backoff=10)
    assert await job.result() == 4
    assert [round(at - times[0]) for at in times] == [0, 10, 30, 70]
    reasons = [each.reason for each in (await job.info()).earlier_attempts]
    assert reasons == ["OSError: try 1", "OSError: try 2", "OSError: try 3"]


async def test_a_wait_sees_only_the_last_attempt(virtual, autojump_clock):
    function, times = flaky(99)
    outcome = await virtual.wait(await virtual.spawn(function, retries=2))
    assert (outcome.ok, len(times)) == (False, 3)


async def test_a_time_out_is_retried_and_a_cancel_is_not(virtual, autojump_clock):
    job = await virtual.spawn(trio.sleep_forever, timeout=5, retries=3, backoff=100)
    await trio.sleep(150)
    assert (await job.info()).waiting_for == "its next attempt"
    await job.cancel()
    await trio.sleep(1000)
    info = await job.info()
    assert (info.status, info.attempt) == ("cancelled", 2)


async def test_a_job_that_backs_off_gives_up_its_slot(virtual_runtime, virtual, autojump_clock):
    await virtual_runtime.pool("one", 1)
    await virtual.spawn(flaky(1)[0], retries=1, backoff=100, pool="one")
    started = trio.current_time()
    await (await virtual.spawn(trio.sleep, 1, pool="one")).result()
    assert trio.current_time() - started == pytest.approx(1)


async def test_each_attempt_of_a_command_has_its_own_output(session):
    command = "echo x >> ledger; wc -l < ledger; test $(wc -l < ledger) = 3"
    job = await session.run(command, retries=5, backoff=0)
    info = await job.wait()
    assert (info.status, info.attempt) == ("succeeded", 3)
    assert [int(await job.output(attempt=n)) for n in (1, 2, None)] == [1, 2, 3]


async def test_retry_runs_a_settled_job_again_under_its_id(runtime, session):
    function, _ = flaky(1)
    job = await session.spawn(function)
    assert (await job.wait()).status == "failed"
    await (await runtime.job(job.id)).retry()
    assert await job.result() == 2
    await job.retry()
    assert await job.result() == 3


async def test_a_live_job_cannot_be_retried(session):
    job = await session.spawn(trio.sleep_forever)
    with pytest.raises(callboard.CallboardError, match="still running"):
        await job.retry()


async def test_another_process_can_retry_a_command_but_not_a_function(store):
    run_script(
        "await session.wait(await session.run('echo x >> ledger'), await session.spawn(int, 'x'))"
    )
    async with callboard.open_runtime(store) as runtime:
        command = await runtime.job("job-1")
        await command.retry()
        await command.result()
        with pytest.raises(callboard.CallboardError, match="only the process that has it"):
            await (await runtime.job("job-2")).retry()
    assert lines_of("ledger") == ["x", "x"]


def test_a_back_off_survives_a_crash():
    body = """
        job = await session.run("echo x >> ledger; false", key="k", retries=1, backoff=600)
        while not (info := await job.info()).earlier_attempts:
            await trio.sleep(0.01)
        print(info.status, info.waiting_for)
        crash()
        """
    assert run_script(body).stdout == run_script(body).stdout == "queued its next attempt\n"
    assert lines_of("ledger") == ["x"]


class Stubborn:
    """A plain function that heeds no cancel. Its first call lasts until it is let go."""

    def __init__(self):
        self.calls, self.first_has_returned = [], False
        self.began, self.let_go = threading.Event(), threading.Event()

    def work(self):
        self.calls.append(self.first_has_returned)
        if not self.began.is_set():
            self.began.set()
            self.let_go.wait(30)
            self.first_has_returned = True


async def until_its_second_attempt_is_ordered(session, job):
    while (await job.info()).attempt < 2:  # noqa: ASYNC110
        await trio.sleep(0.01)
    await (await session.spawn(int)).result()  # Threads begin in the order of their jobs.


@pytest.mark.parametrize("stop", ["time-out", "cancel"])
async def test_an_attempt_waits_for_the_thread_of_the_last(session, stop):
    stubborn = Stubborn()
    if stop == "time-out":
        job = await session.spawn(stubborn.work, timeout=0.3, retries=2, backoff=0)
    else:
        job = await session.spawn(stubborn.work)
        await trio.to_thread.run_sync(stubborn.began.wait)
        await job.cancel()
        await job.retry()
    await until_its_second_attempt_is_ordered(session, job)
    stubborn.let_go.set()
    await job.result()
    assert stubborn.calls == [False, True]


async def test_an_attempt_that_waits_for_a_thread_can_be_cancelled_and_gives_up(mock_clock):
    stubborn = Stubborn()
    async with callboard.open_runtime(None) as runtime:
        job = await (await runtime.session()).spawn(stubborn.work)
        await trio.to_thread.run_sync(stubborn.began.wait)
        for _ in range(2):
            await job.cancel()
            assert (await job.info()).status == "cancelled"
            await job.retry()
            await trio.testing.wait_all_tasks_blocked()
        mock_clock.jump(61)
        assert (await job.wait()).error.type == "StillRunning"
    stubborn.let_go.set()
    assert stubborn.calls == [False]
