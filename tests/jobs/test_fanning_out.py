"""Fan-outs that are too large to begin in one turn of the loop."""

import contextvars
import gc

import pytest
import trio

import callboard
from tests.client.work import echo
from tests.support import PATIENCE_S

JOBS = 500


@pytest.fixture
async def local(owner):
    return await owner.session()


async def test_each_job_of_a_large_map_has_its_own_context(local):
    variable = contextvars.ContextVar("variable")

    async def swap(n):
        before = variable.set(n).old_value
        if n % 7 == 0:
            await trio.lowlevel.checkpoint()
        return [before, variable.get(), callboard.current_job().id]

    variable.set("caller")
    group = await local.map(swap, range(JOBS))
    expected = [["caller", n, job.id] for n, job in enumerate(await group.jobs())]
    assert await group.results() == expected


async def test_no_job_of_a_large_map_waits_for_another_to_end(local):
    arrived, all_here = [], trio.Event()

    async def meet(n):
        arrived.append(n)
        if len(arrived) == JOBS:
            all_here.set()
        await all_here.wait()

    with trio.fail_after(PATIENCE_S):
        assert await (await local.map(meet, range(JOBS))).results() == [None] * JOBS


async def test_each_job_has_a_task_of_its_own_even_if_it_never_waits(local):
    limiter = trio.CapacityLimiter(JOBS)  # It refuses a second token to the same task.

    async def borrow(_):
        limiter.acquire_nowait()

    assert await (await local.map(borrow, range(JOBS))).results() == [None] * JOBS
    assert limiter.borrowed_tokens == JOBS


@pytest.mark.parametrize("enabled", [True, False])
async def test_the_garbage_collector_is_left_as_it_was_found(local, enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        await (await local.map(echo, range(3))).results()
        with pytest.raises(callboard.CallboardError, match="no pool"):
            await local.spawn(echo, 1, pool="missing")
        assert gc.isenabled() is enabled
    finally:
        gc.enable()
