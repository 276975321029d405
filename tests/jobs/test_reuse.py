"""A key never gives a run a result that is another's, or that is out of date."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import trio

import callboard
from tests import warm
from tests.support import CALLBOARD, GATE, cli, eventually, lines_of, run_script, script, soon

WORK = """
def work(n):
    print({name!r}, n, file=open("ledger", "a"))
    return {name!r}
"""
STARTS = {
    "spawn": "(await session.spawn(work, 1, key='k')).result()",
    "map": "(await session.map(work, [1], key='k')).results()",
    "argument": "(await session.spawn(operator.call, work, 1, key='k')).result()",
}


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_each_script_has_its_own_functions_and_still_resumes(start, keeping):
    body = f"import operator; print(await {start}); assert os.path.exists('store/mended')"
    Path("other").mkdir()
    a = script(body, prelude=WORK.format(name="ours"), name="main.py")
    b = script(f"import operator; print(await {start})", prelude=WORK.format(name="theirs"),
               name="other/main.py")  # fmt: skip
    assert warm.run(a).returncode == 1
    assert "theirs" in warm.run(b).stdout
    Path("store/mended").touch()
    assert "ours" in warm.run(a).stdout
    assert lines_of("ledger") == ["ours 1", "theirs 1"]


def test_a_project_that_is_moved_with_its_store_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLBOARD_RESUME", "keep")
    Path("old").mkdir()
    monkeypatch.chdir("old")
    body = f"await {STARTS['spawn']}; crash()"
    run_script(body, prelude=WORK.format(name="a"))
    shutil.move(tmp_path / "old", tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    assert run_script(body, prelude=WORK.format(name="a")).returncode == -9
    assert lines_of("ledger") == ["a 1"]


def test_two_live_runs_of_one_command_each_run_it():
    command = f"echo $TARGET >> ledger; [ $TARGET = prod ] || {GATE}; echo deployed $TARGET"
    argv, env = [CALLBOARD, "run", command], {**os.environ, "TARGET": "staging"}
    with warm.start(argv, env=env, stdout=subprocess.PIPE, text=True) as staging:
        try:
            eventually(lambda: lines_of("ledger"))
            with warm.start(
                argv, env=env | {"TARGET": "prod"}, stdout=subprocess.PIPE, text=True
            ) as prod:
                try:
                    eventually(lambda: len(lines_of("ledger")) == 2)
                    assert prod.communicate(timeout=60)[0] == "deployed prod\n"
                finally:
                    prod.kill()
            staging.kill()
            staging.wait()
        finally:
            Path("go").touch()
    assert cli("run", command, env=env).stdout == "deployed staging\n"
    assert lines_of("ledger") == ["staging", "prod"]


async def test_a_finished_run_gives_nothing_to_a_later_one_through_one_that_overlaps_both():
    counter = iter(range(9))

    def count():
        return next(counter)

    async def ask(runtime):
        return await (await (await runtime.session("s")).spawn(count, key="k")).result()

    async def live(task_status):
        async with callboard.open_runtime("store") as runtime:
            task_status.started((runtime, finish := trio.Event(), finished := trio.Event()))
            await finish.wait()
        finished.set()

    async with callboard.open_runtime("store"), trio.open_nursery() as nursery:
        first, finish_first, first_finished = await nursery.start(live)
        second, finish_second, _ = await nursery.start(live)
        assert [await ask(first), await ask(second)] == [0, 0]
        finish_first.set()
        await first_finished.wait()
        async with callboard.open_runtime("store") as third:
            assert [await ask(third), await ask(second), await ask(third)] == [1, 0, 1]
        finish_second.set()


AFTER = {
    "job": "build",
    "group": "await grouped(build)",
    "group and timer": "[await grouped(build), callboard.timer(0)]",
    "output": "build.printed('build')",
    "wait": "await session.create_wait(build)",
    "any": "callboard.any_of(build, callboard.signal('never'))",
}


@pytest.mark.parametrize("after", AFTER.values(), ids=AFTER)
def test_what_follows_redone_work_is_redone(after, monkeypatch):
    monkeypatch.setenv("CALLBOARD_RESUME", "keep")
    body = """
        async def grouped(job):
            return await session.create_group("builds", job)
        build = await session.run("echo build{} | tee -a ledger", key="build")
        await build.wait()
        pack = await session.run("echo pack >> ledger", key="pack", after={})
        await (await session.run("echo sign >> ledger", key="sign", after=pack)).wait()
        raise ValueError("the deploy failed")
        """
    for version in (1, 2, 2):
        assert "the deploy failed" in run_script(body.format(version, after)).stderr
    assert lines_of("ledger") == ["build1", "pack", "sign", "build2", "pack", "sign"]


async def test_redoing_the_loser_of_a_race_redoes_nothing_that_followed_the_winner():
    for _ in range(2):
        with suppress(ValueError):
            async with callboard.open_runtime("store") as runtime:
                session = await runtime.session("s")
                racers = [await session.spawn(trio.sleep, s, key=str(s)) for s in (0, 600)]
                after = callboard.any_of(*racers)
                info = await (await session.spawn(abs, 1, key="next", after=after)).wait()
                raise ValueError
    assert info.reused


async def test_a_live_job_that_follows_redone_work_ends_before_its_successor_starts():
    serve = "trap 'sleep 0.2; echo down >> ledger; exit' TERM; echo up >> ledger; sleep 600 & wait"
    async with callboard.open_runtime("store") as owner:
        for lines in (1, 3):
            async with callboard.open_runtime("store") as runtime:
                session = await runtime.session("s")
                build = await session.run("true", key="build")
                await session.run(serve, key="server", after=build, detach=True)
                await soon(lambda lines=lines: len(lines_of("ledger")) >= lines)
        assert lines_of("ledger") == ["up", "down", "up"]
        await (await owner.session("s")).cancel()


@pytest.mark.parametrize("through", ["itself", "a function", "a keyed function"])
async def test_a_function_that_is_cut_off_keeps_what_it_had_finished(through):
    charges = []

    def charge():
        charges.append(len(charges))

    async def pay():
        await (await session.spawn(charge, key="charge")).result()
        paid.set()
        await shipped.wait()

    async def order():
        await begun.wait()
        if through == "itself":
            await pay()
        else:
            await (await session.spawn(pay, key="pay" if "keyed" in through else None)).result()

    for steps, expected in ((1, 1), (0, 1), (2, 1), (2, 2)):
        begun, paid, shipped = trio.Event(), trio.Event(), trio.Event()
        async with callboard.open_runtime("store") as runtime:
            await runtime.prune()
            session = await runtime.session("s")
            job = await session.spawn(order, key="order")
            if steps:
                begun.set()
                await paid.wait()
            if steps == 2:
                shipped.set()
                await job.result()
        assert len(charges) == expected
    async with callboard.open_runtime("store") as runtime:
        await runtime.prune()
        assert await runtime.jobs() == []


async def test_redo_keeps_nothing_of_a_function_that_was_cut_off():
    charges = []

    def charge():
        charges.append(1)

    async def order():
        await (await session.spawn(charge, key="charge")).result()
        paid.set()
        await trio.sleep_forever()

    for resume, expected in ((None, 1), ("redo", 2), (None, 2)):
        paid = trio.Event()
        async with callboard.open_runtime("store", resume=resume) as runtime:
            session = await runtime.session("s")
            await session.spawn(order, key="order")
            await paid.wait()
        assert len(charges) == expected
