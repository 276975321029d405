import time

import trio

import callboard
from callboard import all_of, any_of, signal, timer
from tests.client.work import nap, statuses
from tests.support import soon


async def test_a_wait_fires_once_and_looking_does_not_resume_it(virtual, autojump_clock):
    fast, slow = await virtual.spawn(nap, 1), await virtual.spawn(nap, 9)
    wait = await virtual.create_wait(fast, slow, mode="any", timeout=5)
    assert (await wait.info()).status == "waiting"
    await slow.wait()
    assert (await wait.info()).status == "ready"
    outcome = await wait.outcome()
    assert (outcome.status, outcome.pending) == ("resumed", [slow.id])
    await wait.cancel()
    assert await wait.outcome() == outcome


async def test_asking_again_joins_the_open_wait(session):
    a, b = [await session.spawn(trio.sleep_forever) for _ in range(2)]
    first = await session.create_wait(a, b)
    assert (await session.create_wait(b, a)).id == first.id
    assert (await session.create_wait(a, b, mode="any")).id != first.id
    await first.cancel()
    assert (await first.outcome()).status == "cancelled"
    assert (await session.create_wait(a, b)).id != first.id


async def test_giving_up_cancels_the_wait_and_no_job(virtual, autojump_clock):
    job = await virtual.spawn(nap, 60)
    with trio.move_on_after(1):
        await virtual.wait(job)
    assert [each.status for each in await virtual.waits()] == ["cancelled"]
    assert await statuses(job) == ["running"]


async def test_one_caller_giving_up_does_not_end_another_s_wait(virtual, autojump_clock):
    async def give_up():
        with trio.move_on_after(1):
            await virtual.wait(job)

    job = await virtual.spawn(nap, 60)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(give_up)
        assert (await virtual.wait(job)).ok


async def test_a_signal_wakes_every_wait_on_it_with_its_payload(session):
    plain = await session.create_wait(signal("go"))
    nested = await session.create_wait(any_of(signal("go"), signal("stop")))
    await session.signal("go", {"by": ("a", 1)})
    for wait in (plain, nested):
        assert (await wait.outcome()).value == {"by": ("a", 1)}


async def test_earlier_signals_are_delivered_once_each_in_order(session):
    for n in range(3):
        await session.signal("tick", n)
    assert [(await session.wait(signal("tick"))).value for _ in range(3)] == [0, 1, 2]
    assert (await session.wait(signal("tick"), timeout=0)).timed_out


async def test_a_wait_that_times_out_does_not_use_up_a_signal(virtual, autojump_clock):
    await virtual.signal("a", 1)
    assert (await virtual.wait(signal("a"), signal("b"), timeout=1)).timed_out
    assert (await virtual.wait(signal("a"))).value == 1


async def test_a_signal_stays_in_its_session(runtime, session):
    await (await runtime.session("other")).signal("go")
    assert (await session.wait(signal("go"), timeout=0)).timed_out


async def test_only_a_detached_wait_outlives_its_block(store):
    async with callboard.open_runtime(store) as rt:
        session = await rt.session()
        kept = await session.create_wait(signal("a"), any_of(signal("b")), detach=True)
        attached = await session.create_wait(signal("c"))
        await session.signal("a", "first")
    async with callboard.open_runtime(store) as rt:
        assert (await (await rt.wait(attached.id)).info()).status == "cancelled"
        await (await rt.session()).signal("b", "second")
        outcome = await (await rt.wait(kept.id)).outcome()
        assert [leaf.value for leaf in outcome.leaves] == ["first", "second"]
    async with callboard.open_runtime(store) as rt:
        assert await (await rt.wait(kept.id)).info() == outcome


async def test_what_came_due_while_the_store_was_closed_counts_in_its_true_order(store):
    async with callboard.open_runtime(store) as rt:
        session = await rt.session()
        waits = [
            await session.create_wait(timer(0.6), timeout=0.5, detach=True),
            await session.create_wait(timer(0.5), timeout=0.6, detach=True),
            await session.create_wait(all_of(timer(0.4)), timer(0.5), mode="any", detach=True),
        ]
        due = time.time() + 0.6
    await soon(lambda: time.time() > due)
    async with callboard.open_runtime(store) as rt:
        late, in_time, race = [await (await rt.wait(each.id)).outcome() for each in waits]
    assert late.timed_out
    assert in_time.ok
    assert race.winner == race.leaves[0].leaf


async def test_a_wait_cancelled_at_any_moment_leaves_nothing_waiting(session):
    for step in range(40):
        with trio.move_on_after(step / 20_000):
            await session.wait(callboard.signal(f"never-{step}"))
    assert {each.status for each in await session.waits()} == {"cancelled"}
