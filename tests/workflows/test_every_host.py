"""The same order on Trio, asyncio and sync programs, through a restart."""

import asyncio
import threading

import pytest
import trio

import callboard


def make_order(ledger, plain):
    def charge(item):
        ledger.append(("charge", item))
        return {"receipt": item}

    async def ship(receipt, *, answer):
        ledger.append(("ship", receipt["receipt"]))
        return receipt["receipt"], answer

    @callboard.workflow(name="order")
    async def order(flow, item):
        assert callboard.current_flow() is flow
        receipt = await flow.step(charge, item)
        await flow.sleep(0.01)
        answer = await flow.receive("approved", timeout=60)
        return await flow.step(ship, receipt, answer=answer)

    @callboard.workflow(name="order")
    def blocking_order(flow, item):
        assert threading.current_thread() is not threading.main_thread()
        receipt = flow.step(charge, item)
        flow.sleep(0.01)
        answer = flow.receive("approved", timeout=60)
        return flow.step(ship, receipt, answer=answer)

    return blocking_order if plain else order


def is_receiving(steps):
    return any(step.kind == "receive" for step in steps)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("host", ["trio", "asyncio"])
def test_an_order_goes_on_in_the_next_block(store, host, plain):
    order = make_order(ledger := [], plain)
    opening, sleep = callboard.open_runtime, trio.sleep
    if host == "asyncio":
        opening, sleep = callboard.aio.open_runtime, asyncio.sleep

    async def main():
        async with opening(store, workflows=[order]) as rt:
            job = await (await rt.session("shop")).start(order, "A", key="order-A")
            while not is_receiving(await job.steps()):
                await sleep(0.01)
        async with opening(store, workflows=[order]) as rt:
            again = await (await rt.session("shop")).start(order, "A", key="order-A")
            await again.signal("approved", True)
            return again.id == job.id, await again.result(), await again.steps()

    same, result, steps = trio.run(main) if host == "trio" else asyncio.run(main())
    assert (same, result) == (True, ("A", True))
    assert ledger == [("charge", "A"), ("ship", "A")]
    kinds = [step.kind for step in steps if step.kind != "message"]
    assert kinds == ["step", "sleep", "receive", "recovery", "step"]


@pytest.mark.parametrize("plain", [False, True])
def test_an_order_goes_on_in_a_sync_program(store, plain):
    order = make_order(ledger := [], plain)
    with callboard.sync.open_runtime(store, workflows=[order]) as rt:
        job = rt.session("shop").start(order, "A", key="order-A")
        while not is_receiving(job.steps()):
            pass
    with callboard.sync.open_runtime(store, workflows=[order]) as rt:
        job = rt.job(job.id)
        job.signal("approved", 7)
        assert job.result() == ("A", 7)
    assert ledger == [("charge", "A"), ("ship", "A")]


async def test_it_waits_and_says_why_until_an_attached_process_has_it(owner, store):
    order = make_order([], plain=False)
    job = await (await owner.session("shop")).start("order", "A")
    await job.signal("approved", "early")
    info = await job.info()
    assert (info.status, info.workflow) == ("queued", "order")
    assert "registered the workflow 'order'" in info.waiting_for
    async with callboard.connect(store, workflows=[order]):
        assert await job.result() == ("A", "early")
