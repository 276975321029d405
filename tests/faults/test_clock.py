"""The wall clock jumps, for this process alone."""

import time

import pytest
import trio

import callboard
from tests.support import PATIENCE_S

YEAR_S = 365 * 86400


@pytest.fixture
def jump(monkeypatch):
    real = time.time
    return lambda by_s: monkeypatch.setattr(time, "time", lambda: real() + by_s)


async def test_a_jump_forward_ends_no_open_wait(owner, jump):
    session = await owner.session()
    wait = await session.create_wait("timer:3600", timeout=7200)
    jump(YEAR_S)
    assert (await session.wait(wait, timeout=0.01)).timed_out


async def test_a_jump_back_makes_no_timer_or_time_out_longer(store, jump):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session()
        jump(YEAR_S)
        timer = await session.call("wait_create", {"ids": ["timer:0.3"]})
        timed = await session.call("wait_create", {"ids": ["signal:never"], "timeout_s": 0.3})
    jump(0)
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session()
        outcome = await session.wait(timer.data["wait"], timed.data["wait"], timeout=PATIENCE_S)
    assert [leaf.status for leaf in outcome.leaves] == ["succeeded", "timed_out"]


@pytest.mark.parametrize("when", [{"every": 3600}, {"cron": "0 0 * * *", "zone": "UTC"}])
async def test_a_schedule_fires_once_for_a_jump_forward_and_follows_the_way_back(store, jump, when):
    async with callboard.open_runtime(store) as runtime:
        schedule = await (await runtime.session()).schedule(prompt="Look.", **when)
    for by_s in (YEAR_S, 0):
        jump(by_s)
        async with callboard.open_runtime(store) as runtime:
            session = await runtime.session()
            [info] = await session.schedules()
            assert info.fired == 1
            assert 0 < info.due - time.time() <= 86400
            assert (await session.wait(schedule.id, timeout=0)).timed_out


async def test_what_ended_before_a_jump_back_can_be_pruned(owner, jump):
    jump(YEAR_S)
    with trio.fail_after(PATIENCE_S):
        await (await (await owner.session()).spawn(abs, -1)).result()
    jump(0)
    assert (await owner.prune()).removed["job"] == 1
