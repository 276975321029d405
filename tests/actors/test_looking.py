"""The live tree, as `rt.actors()` and `callboard actors` show it."""

import os
import signal
import sys
from pathlib import Path

import pytest
import trio

import callboard
import callboard.sync
from tests.client.work import echo
from tests.support import GATE, cli, cli_json, eventually, soon

ATTACHED = """
import sys, trio, callboard
async def main():
    async with callboard.connect(sys.argv[1]) as rt:
        await (await (await rt.session("there")).spawn(trio.sleep_forever)).result()
trio.run(main)
"""


def paths(actors):
    """For each job, the titles of its ancestors from the top down."""
    by_id = {actor.id: actor for actor in actors}
    assert len(by_id) == len(actors)

    def above(actor):
        parent = by_id[actor.parent]
        return [] if parent.kind == "runtime" else [*above(parent), f"{parent.kind} {parent.name}"]

    return {actor.name: above(actor) for actor in actors if actor.kind == "job"}


async def with_jobs(runtime, count):
    async def look():
        actors = await runtime.actors()
        return len(paths(actors)) == count and actors

    return await soon(look)


async def test_every_running_job_is_under_its_session_and_a_queued_one_is_no_actor(runtime):
    session = await runtime.session("a/b")
    running = [
        await session.run(GATE),
        await session.spawn(trio.sleep_forever),
        await session.spawn(lambda: eventually(Path("go").exists)),
    ]
    await session.spawn(echo, 1, after=running[1])
    actors = await with_jobs(runtime, 3)
    Path("go").touch()
    assert paths(actors) == {job.id: ["session a", "session a/b"] for job in running}


async def test_in_the_owner_a_session_has_one_actor_which_retires_with_its_work(owner):
    session = await owner.session("work")
    await session.run(GATE)
    await session.spawn(trio.sleep_forever)

    async def sessions():
        return [actor.name for actor in await owner.actors() if actor.kind == "session"]

    async def retired():
        return not await sessions()

    await with_jobs(owner, 2)
    assert await sessions() == ["work"]
    await session.cancel()
    await soon(retired)
    assert await (await session.spawn(echo, 1)).result() == 1


async def test_a_command_has_an_actor_again_under_the_next_owner(store):
    async with callboard.open_runtime(store) as first:
        job = await (await first.session("work")).run(GATE, detach=True)
    async with callboard.open_runtime(store) as second:
        assert paths(await with_jobs(second, 1)) == {job.id: ["session work"]}
        Path("go").touch()
        await (await second.job(job.id)).result()


async def test_looking_saves_nothing(runtime):
    await (await runtime.session()).spawn(trio.sleep_forever)
    await with_jobs(runtime, 1)
    before = (await runtime.snapshot()).seq
    async with trio.open_nursery() as nursery:
        for _ in range(5):
            nursery.start_soon(with_jobs, runtime, 1)
    assert (await runtime.snapshot()).seq == before


@pytest.fixture
def rt(store):
    with callboard.sync.open_runtime(store) as runtime:
        yield runtime


@pytest.fixture
def attached(rt, store, launch):
    process = launch([sys.executable, "-c", ATTACHED, store])
    eventually(lambda: paths(rt.actors()))
    return process


def test_the_command_shows_every_process(rt, store, attached):
    rt.session("here").run(GATE)
    eventually(lambda: len(paths(rt.actors())) == 2)
    actors = {actor["id"]: actor for actor in cli_json("actors", "--store", store)}
    jobs = [actor for actor in actors.values() if actor["kind"] == "job"]
    assert {actors[job["parent"]]["name"]: job["pid"] for job in jobs} == {
        "here": os.getpid(),
        "there": attached.pid,
    }
    assert all(actors[a["parent"]]["pid"] == a["pid"] for a in actors.values() if a["parent"])
    lines = [line.split() for line in cli("actors", "--store", store).stdout.splitlines()]
    assert lines[0] == ["PID", "MAILBOX", "RESTARTS", "ACTOR"]
    assert [str(attached.pid), "0", "0", "└──", "session", "there"] in lines


def test_a_stopped_process_is_shown_as_not_answering_until_it_goes_on(rt, attached):
    os.kill(attached.pid, signal.SIGSTOP)
    try:
        [silent] = [actor for actor in rt.actors() if actor.pid == attached.pid]
    finally:
        os.kill(attached.pid, signal.SIGCONT)
    assert (silent.kind, silent.answering) == ("runtime", False)
    eventually(lambda: paths(rt.actors()))
    attached.kill()
    eventually(lambda: {actor.pid for actor in rt.actors()} == {os.getpid()})


def test_a_large_fan_out_is_folded_for_people_only(rt, store):
    rt.session().map(lambda _: eventually(Path("go").exists), range(25))
    eventually(lambda: len(paths(rt.actors())) == 25)
    shown, listed = cli("actors", "--store", store).stdout, cli_json("actors", "--store", store)
    Path("go").touch()
    assert (shown.count("job job-"), "and 5 more jobs" in shown) == (20, True)
    assert sum(actor["kind"] == "job" for actor in listed) == 25


def test_a_store_that_nobody_has_open_has_no_actors_and_gets_no_daemon(store):
    with callboard.sync.open_runtime(store):
        pass
    before = {path: path.stat().st_mtime_ns for path in store.rglob("*")}
    assert cli_json("actors", "--store", store) == []
    assert "No actors" in cli("actors", "--store", store).stdout
    assert {path: path.stat().st_mtime_ns for path in store.rglob("*")} == before
