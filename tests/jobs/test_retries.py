import pytest
import trio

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
