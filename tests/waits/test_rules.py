import pytest
import trio

import callboard
from callboard import all_of, any_of, timer
from tests.client.work import echo, fail_after, nap, statuses


@pytest.mark.parametrize(
    ("rule", "at", "ok", "winner", "settled"),
    [
        ({}, 40, False, None, 4),
        ({"fail_fast": True}, 20, False, None, 2),
        ({"mode": "any"}, 10, True, 0, 1),
        ({"count": 2}, 20, False, 0, 2),
        ({"count": 2, "successes": True}, 30, True, 0, 3),
        ({"count": 4, "successes": True}, 20, False, None, 2),
    ],
)
async def test_each_rule_fires_as_soon_as_it_is_decided(
    virtual, rule, at, ok, winner, settled, autojump_clock
):
    work = [(nap, 10), (fail_after, 20), (nap, 30), (nap, 40)]
    ids = [(await virtual.spawn(*each)).id for each in work]
    outcome = await virtual.wait(reversed(ids), **rule)
    assert (trio.current_time(), outcome.ok) == (at, ok)
    assert outcome.winner == (None if winner is None else ids[winner])
    assert outcome.settled == ids[:settled]
    assert outcome.pending == ids[settled:][::-1]


async def test_any_means_the_first_to_settle_even_if_it_failed(virtual, autojump_clock):
    slow, bad = await virtual.spawn(nap, 9), await virtual.spawn(fail_after, 1)
    outcome = await virtual.wait(slow, bad, mode="any")
    assert (outcome.winner, outcome.ok, outcome.failed) == (bad.id, False, [bad.id])
    assert await statuses(slow) == ["running"]


async def test_leaves_that_settled_earlier_count_in_their_true_order(virtual, autojump_clock):
    late, early = await virtual.spawn(nap, 2), await virtual.spawn(nap, 1)
    await trio.sleep(5)
    assert (await virtual.wait(late, early, mode="any", timeout=0)).winner == early.id
    nested = await virtual.wait(late, all_of(early), mode="any")
    assert nested.winner == nested.leaves[1].nested.id


async def test_a_time_out_leaves_the_jobs_running(virtual, autojump_clock):
    quick, slow = await virtual.spawn(nap, 1), await virtual.spawn(nap, 3600)
    outcome = await virtual.wait(quick, slow, timeout=60)
    assert (outcome.timed_out, outcome.ok, outcome.pending) == (True, False, [slow.id])
    assert trio.current_time() == pytest.approx(60)
    assert await slow.result() == 3600


async def test_a_group_is_one_leaf_and_any_of_it_alone_means_any_member(virtual, autojump_clock):
    group = await virtual.map(nap, [30, 10])
    assert (await virtual.wait(group, mode="any")).winner == (await group.jobs())[1].id
    assert (await virtual.wait(group, timer(99), mode="any")).winner == group.id
    assert trio.current_time() == 30


async def test_a_group_fails_fast_if_the_wait_does(virtual, autojump_clock):
    group = await virtual.map(fail_after, [30, 10])
    assert (await virtual.wait(group, fail_fast=True)).failed == [group.id]
    assert trio.current_time() == 10


async def test_conditions_nest_and_the_losing_branch_is_called_off(virtual, autojump_clock):
    a, b, c = [await virtual.spawn(nap, seconds) for seconds in (10, 20, 99)]
    outcome = await virtual.wait(all_of(a, any_of(b, c)), all_of(c, timer(5)), mode="any")
    won, lost = (leaf.nested for leaf in outcome.leaves)
    assert (outcome.winner, trio.current_time()) == (won.id, 20)
    assert won.leaves[1].nested.winner == b.id
    assert (lost.status, lost.pending) == ("cancelled", [c.id])
    assert [each.id for each in await virtual.waits()] == [outcome.id]


async def test_a_wait_is_a_leaf_of_another(virtual, autojump_clock):
    fired = await virtual.create_wait(timer(5))
    expired = await virtual.create_wait(timer(99), timeout=9)
    outcome = await virtual.wait(fired, expired)
    assert [leaf.status for leaf in outcome.leaves] == ["succeeded", "timed_out"]


async def test_waits_nest_32_deep_and_no_deeper(session):
    condition = await session.spawn(echo, 1)
    for _ in range(31):
        condition = all_of(condition)
    deepest = await session.wait(condition)
    assert deepest.ok
    for target in (all_of(condition), deepest.id):
        with pytest.raises(callboard.InvalidInputError, match="at most 32 deep"):
            await session.wait(target)


async def test_an_unknown_id_is_an_error_at_once(session):
    for id in ("job-99", "group-99", "wait-99", "nonsense", "output:job-99:x", "job-" + "9" * 30):
        with pytest.raises(callboard.NotFoundError):
            await session.wait(any_of(timer(1)), all_of(id))
    assert await session.waits() == []


async def test_a_wait_that_makes_no_sense_is_refused(session):
    job = await session.spawn(echo, 1)
    wrong = {
        "needs 2 of 1": ([job, job], {"count": 2}),
        "needs 1 of 0": ([], {"mode": "any"}),
        "mode": ([job], {"mode": "most"}),
        "timeout.*got -1": ([job], {"timeout": -1}),
        "'timeuot' is not an option": ([job], {"timeuot": 1}),
        "not a timer": ([timer(-1)], {}),
        "needs a name": ([callboard.signal("")], {}),
        "not a regular expression": ([job.printed("(")], {}),
        "is not a job": ([5], {}),
    }
    for message, (targets, options) in wrong.items():
        with pytest.raises(callboard.InvalidInputError, match=message):
            await session.wait(*targets, **options)
    assert await session.waits() == []
