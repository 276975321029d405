"""A bug in the actor of an order or of a queue costs no job, and does not last."""

from pathlib import Path

import pytest
import trio

from callboard.queues import service
from callboard.queues.member import OrderMember
from tests.kernel.test_feature_actors import break_once, first_crash
from tests.queues.servers import queue, start_worker, temporal
from tests.support import GATE, lines_of

__all__ = ["queue", "start_worker", "temporal"]


@pytest.mark.parametrize("method", ["check", "take", "end"])
async def test_a_crashed_order_runs_its_job_once_and_its_sibling_finishes(
    temporal, queue, start_worker, owner, monkeypatch, method
):
    start_worker(queue, "-j", "2")
    session = await owner.session("test")
    jobs = [
        await session.run(f"echo {name} >> ledger; echo before; {GATE}", queue=queue)
        for name in ("crashing", "sibling")
    ]
    await session.wait(*(job.printed("before") for job in jobs))
    break_once(monkeypatch, OrderMember, method, lambda member, _: member.job.id == jobs[0].id)
    Path("go").touch()
    assert (await session.wait(*jobs, timeout=20)).ok
    assert [await job.output() for job in jobs] == ["before\n"] * 2
    assert sorted(lines_of("ledger")) == ["crashing", "sibling"]
    assert (await first_crash(owner)).startswith(f"order callboard-{jobs[0].id}-")


async def test_an_order_that_always_crashes_is_lost_alone(
    temporal, queue, start_worker, owner, monkeypatch
):
    def check(member, news):
        assert member.job.id != "job-1"

    monkeypatch.setattr(OrderMember, "check", check)
    start_worker(queue, "-j", "2")
    session = await owner.session("test")
    jobs = [await session.run("true", queue=queue) for _ in range(2)]
    await session.wait(*jobs)
    crashing, sibling = [await job.info() for job in jobs]
    assert (crashing.status, sibling.status) == ("lost", "succeeded")
    assert "Callboard could not follow it" in crashing.reason


async def test_a_queue_whose_actor_was_given_up_is_watched_again_for_the_next_job(
    temporal, queue, owner, monkeypatch
):
    monkeypatch.setattr(service, "_LOOK_EVERY_S", 0.01)
    session = await owner.session("test")
    with monkeypatch.context() as broken:
        broken.setattr(service.Remotes, "_report", lambda *_: 1 / 0)
        first = await session.run("true", queue=queue)
        async for crash in owner.events(0, type="actor.crashed"):
            assert crash["actor"] == f"queue {queue}"
            if crash.get("gave_up"):
                break
    await session.run("true", queue=queue)
    with trio.fail_after(20):
        trouble = await anext(owner.events(0, type="queue.troubled"))
    assert trouble["problem"] == "no worker is serving it"
    assert (await first.info()).status == "queued"
