"""A deploy changes the code of a workflow that is under way."""

import asyncio
import time

import pytest
import trio

import callboard
from tests.workflows.watching import finish, until_receiving


@pytest.fixture
def ledger():
    return []


@pytest.fixture
def edited(deploy, ledger):
    """Runs `before` as far as its `receive`, and then `after`. Gives the job, in that block."""

    async def run(before, after, then):
        async def note(what):
            ledger.append(what)
            return what

        def workflow(body):
            async def order(flow):
                result = await body(flow, note)
                await flow.receive("end")
                return result

            return callboard.workflow(order)

        async with deploy(workflow(before)) as (rt, session):
            await until_receiving(job := await session.start("order"))
        async with deploy(workflow(after)) as (rt, session):
            await (job := await rt.job(job.id)).signal("end")
            return await then(job)

    return run


async def a_then_b(flow, note):
    return [await flow.step(note, "a"), await flow.sleep(0), await flow.step(note, "b")]


async def b_then_a(flow, note):
    return [await flow.step(note, "b"), await flow.step(note, "a")]


async def only_b(flow, note):
    return [await flow.step(note, "b")]


async def renamed(flow, note):
    async def write(what):
        raise AssertionError

    return [await flow.step(write, each, name="note") for each in "ab"]


async def longer_sleep(flow, note):
    return [await flow.step(note, "a"), await flow.sleep(3600), await flow.step(note, "b")]


@pytest.mark.parametrize(
    ("after", "result"),
    [
        (b_then_a, ["b", "a"]),
        (only_b, ["b"]),
        (renamed, ["a", "b"]),
        (longer_sleep, ["a", None, "b"]),
    ],
)
async def test_editing_the_code_around_steps_strands_nothing(edited, ledger, after, result):
    assert await edited(a_then_b, after, lambda job: job.result()) == result
    assert ledger == ["a", "b"]


async def test_a_step_can_be_added_before_the_wait_that_it_is_in(edited, ledger):
    async def after(flow, note):
        await only_b(flow, note)
        return await flow.step(note, "new")

    assert await edited(only_b, after, lambda job: job.result()) == "new"
    assert ledger == ["b", "new"]


async def test_a_renamed_step_stops_it_and_a_person_can_tell_it_to_go_on(edited, ledger):
    async def before(flow, note):
        await flow.step(note, "a", name="charge")

    async def after(flow, note):
        try:
            await flow.step(note, "a", name="bill")
        finally:
            await flow.step(note, "last")

    async def then(job):
        for _ in range(2):
            info = await job.wait()
            assert (info.status, info.halted, ledger) == ("failed", True, ["a"])
            assert "'bill'" in info.reason
            assert "'charge'" in info.reason
            await job.retry()
        await job.wait()
        await job.retry(go_on=True)
        await job.result()

    await edited(before, after, then)
    assert ledger == ["a", "a", "last"]


async def test_a_timestamp_as_an_argument_is_not_repeated_in_silence(edited, ledger):
    async def stamped(flow, note):
        await flow.step(note, time.time_ns())

    info = await edited(stamped, stamped, lambda job: job.wait())
    assert "'note' with other arguments" in info.reason
    assert len(ledger) == 1


async def test_giving_up_on_a_call_that_is_held_back_is_no_success(edited, ledger):
    async def before(flow, note):
        await flow.step(note, "a")

    async def after(flow, note):
        with trio.move_on_after(0.02):
            await flow.step(note, "b")

    assert (await edited(before, after, lambda job: job.wait())).halted
    assert ledger == ["a"]


def test_concurrent_steps_get_their_own_results_in_any_order(store):
    ran, items = [], list(range(20))

    async def square(n):
        ran.append(n)
        await asyncio.sleep((n % 3) / 200)
        return n * n

    @callboard.workflow
    async def order(flow):
        squares = await asyncio.gather(*(flow.step(square, n) for n in items))
        await flow.receive("end")
        return dict(zip(items, squares, strict=True))

    async def main():
        async with callboard.aio.open_runtime(store, workflows=[order]) as rt:
            await until_receiving(job := await (await rt.session()).start(order))
        items.reverse()
        async with callboard.aio.open_runtime(store, workflows=[order]) as rt:
            return await finish(rt, job)

    assert asyncio.run(main()) == {n: n * n for n in items}
    assert len(ran) == 20
