"""Calls with one name and equal arguments keep their own records, whatever their order."""

import asyncio

import anyio
import pytest

import callboard
from tests.workflows.watching import finish, until_receiving


def twice(store, host, order, between, then=finish):
    opening = callboard.open_runtime if host == "trio" else callboard.aio.open_runtime

    async def main():
        async with opening(store, workflows=[order], serve=False) as rt:
            await until_receiving(job := await (await rt.session()).start(order))
        between()
        async with opening(store, workflows=[order], serve=False) as rt:
            with anyio.fail_after(30):
                return await then(rt, job)

    return anyio.run(main, backend=host)


def cut_short(store, host, body, edit):
    """Pauses it once `body` is through, with no record of anything after that."""
    opening = callboard.open_runtime if host == "trio" else callboard.aio.open_runtime

    async def main():
        through = anyio.Event()

        @callboard.workflow
        async def order(flow):
            await body(flow)
            if not through.is_set():
                through.set()
                await anyio.sleep_forever()

        with anyio.fail_after(30):
            async with opening(store, workflows=[order], serve=False) as rt:
                job = await (await rt.session()).start(order)
                await through.wait()
            edit()
            async with opening(store, workflows=[order], serve=False) as rt:
                await (await rt.job(job.id)).result()

    anyio.run(main, backend=host)


async def ending(rt, job):
    await (job := await rt.job(job.id)).signal("end")
    return await job.wait()


async def each_at_once(work, items):
    async with anyio.create_task_group() as group:
        for item in items:
            group.start_soon(work, item)


@pytest.mark.parametrize("host", ["trio", "asyncio"])
def test_each_branch_gets_its_own_uuid_and_time(store, host):
    items, ledger = list("abcde"), []

    @callboard.workflow
    async def order(flow):
        got = {}

        async def one(item):
            got[item] = await flow.uuid(), await flow.now()
            await flow.step(ledger.append, (item, got[item]))

        await each_at_once(one, items)
        await flow.receive("end")
        return got

    assert twice(store, host, order, lambda: items.append(items.pop(0))) == dict(ledger)
    assert len(ledger) == 5


class Account:
    def __init__(self, name):
        self.name, self.balance = name, 100

    def charge(self, amount):
        self.balance -= amount
        return self.name, self.balance


def charging(accounts):
    @callboard.workflow
    async def order(flow):
        got = {each.name: [await flow.step(each.charge, 5) for _ in range(2)] for each in accounts}
        await flow.receive("end")
        return got

    return order


def test_each_object_gets_its_own_results(store):
    accounts = [Account(name) for name in "abc"]
    got = twice(store, "trio", charging(accounts), accounts.reverse)
    assert got == {name: [(name, 95), (name, 90)] for name in "abc"}


def test_a_new_object_in_front_does_not_have_an_old_one_charged_again(store):
    accounts = [Account("a")]

    def edit():
        accounts[:] = Account("new"), Account("a")

    assert twice(store, "trio", charging(accounts), edit, ending).halted
    assert [each.balance for each in accounts] == [100, 100]


@pytest.mark.parametrize("host", ["trio", "asyncio"])
def test_new_steps_that_fill_a_semaphore_do_not_stop_it(store, host):
    items, ledger = [0, 1, 2], []

    async def order(flow):
        slots = anyio.Semaphore(2)

        async def one(item):
            async with slots:
                await flow.step(ledger.append, item)

        await each_at_once(one, items)

    def edit():
        items[:] = [3, 4, *items, 5, 6]  # At both ends, since Trio may start from either.

    cut_short(store, host, order, edit)
    assert sorted(ledger) == list(range(7))


async def test_an_object_that_changes_between_replays_keeps_its_results_in_order(deploy):
    account = Account("a")

    @callboard.workflow
    async def order(flow):
        got = []
        for name in ("one", "two", "end"):
            got.append(await flow.step(account.charge, 0))
            await flow.receive(name)
        return got

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order), "one")
    for name, then, balance in [("one", "two", 7), ("two", "end", 100)]:
        account.balance = balance
        async with deploy(order) as (rt, session):
            await (job := await rt.job(job.id)).signal(name)
            await until_receiving(job, then)
    account.balance = 7
    async with deploy(order) as (rt, session):
        assert await finish(rt, job) == [("a", 100), ("a", 7), ("a", 100)]


@pytest.mark.slow
async def test_a_timestamp_under_a_semaphore_is_not_repeated(deploy):
    ledger, stamp = [], 1

    @callboard.workflow
    async def order(flow):
        slots = anyio.Semaphore(1)

        async def one(item):
            async with slots:
                await flow.step(ledger.append, (item, stamp))

        await each_at_once(one, "abc")
        await flow.receive("end")

    async with deploy(order) as (rt, session):
        await until_receiving(job := await session.start(order))
    stamp = 2
    async with deploy(order) as (rt, session):
        assert (await ending(rt, job)).halted
    assert len(ledger) == 3


def test_steps_that_are_handed_to_a_limiting_function_may_be_reordered(store):
    items, ledger = [{"id": 1}, {"id": 2}], []

    async def limited(slots, step):
        async with slots:
            return await step

    async def order(flow):
        slots = asyncio.Semaphore(1)
        await asyncio.gather(*(limited(slots, flow.step(ledger.append, each)) for each in items))

    cut_short(store, "asyncio", order, lambda: items.insert(0, {"id": 3}))
    assert [each["id"] for each in ledger] == [1, 2, 3]
