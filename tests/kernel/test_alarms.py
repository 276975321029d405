"""An alarm that meets a bug before its first event is rung again, within a restart budget."""

import pytest
import trio

import callboard
from callboard.schedules import times
from callboard.tasks.actor import TaskActor
from callboard.teams.actor import Notice, TeamActor
from tests.kernel.test_feature_actors import break_once, first_crash


async def test_a_schedule_whose_alarm_crashes_still_fires_once(
    virtual_runtime, virtual, monkeypatch, autojump_clock
):
    schedule = await virtual.schedule(prompt="Go.", after=10)
    break_once(monkeypatch, times, "following", lambda *_: True)
    assert (await virtual.wait(schedule, timeout=100)).ok
    assert len(await virtual.inbox()) == 1
    assert await first_crash(virtual_runtime) == f"alarm {schedule.id}"


async def test_a_schedule_that_keeps_crashing_is_given_up_and_holds_up_no_other(
    virtual, monkeypatch, autojump_clock
):
    def following(recurrence, *args):
        if recurrence.every_s == 13:
            met.append(recurrence)
            raise RuntimeError("on purpose")
        return whole(recurrence, *args)

    whole, met = times.following, []
    unlucky = await virtual.schedule(prompt="Never.", every=13)
    sibling = await virtual.schedule(prompt="Go.", after=50)
    monkeypatch.setattr(times, "following", following)
    with pytest.raises(callboard.CallboardError, match=f"{unlucky.id} cannot go on.*on purpose"):
        await virtual.wait(unlucky, timeout=40)
    assert (await virtual.wait(sibling, timeout=100)).ok
    assert len(met) == 6


async def test_a_schedule_deleted_between_two_rings_does_not_fire(
    virtual_runtime, virtual, monkeypatch, autojump_clock
):
    schedule = await virtual.schedule(prompt="Go.", after=10)
    break_once(monkeypatch, times, "following", lambda *_: True)
    await trio.sleep(10.01)
    await schedule.delete()
    await trio.sleep(100)
    assert await first_crash(virtual_runtime) == f"alarm {schedule.id}"
    assert await virtual.inbox() == []


async def test_a_team_whose_alarm_crashes_is_still_reviewed(virtual, monkeypatch, autojump_clock):
    team = await virtual.create_team("t")
    met = break_once(monkeypatch, TeamActor, "tell", lambda _, what: what is Notice.REVIEW_DUE)
    reviewed = break_once(monkeypatch, TeamActor, "_review", lambda _: met)
    await team.add("paint")
    await trio.sleep(100)
    assert reviewed


async def test_a_task_whose_alarm_crashes_is_still_reread(owner, monkeypatch):
    monkeypatch.setattr("callboard.tasks.actor.REREAD_S", 0.01)
    session, rings = await owner.session("a"), []

    def is_the_alarm(_):
        rings.append(None)
        return len(rings) == 2

    break_once(monkeypatch, TaskActor, "_reread_now", is_the_alarm)
    task = await session.create_task("port", "Go.")
    await session.create_wait(task)
    assert await first_crash(owner) == "alarm"
    monkeypatch.setattr(TaskActor, "_show", lambda *_: reread.set())
    for _ in range(2):  # One reading may have been under way at the crash.
        reread = trio.Event()
        with trio.fail_after(10):
            await reread.wait()
