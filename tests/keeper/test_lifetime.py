import resource
import tempfile
from pathlib import Path

import pytest

import callboard
from tests.keeper.keepers import crash_after, gated, keepers_under, kill
from tests.support import eventually, is_alive, lines_of, run_script, soon


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


async def test_the_keeper_comes_with_the_first_command_and_leaves_with_the_last(store):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session()
        await (await session.spawn(abs, -1)).result()
        assert keepers_under(store) == []
        job = await session.run(f"{gated()}; exit 5", detach=True)
    assert keepers_under(store)
    Path("gate").touch()
    await soon(lambda: not keepers_under(store))
    async with callboard.open_runtime(store) as runtime:
        assert (await (await runtime.job(job.id)).info()).exit_code == 5


async def test_reopening_as_the_keeper_leaves_finds_a_keeper(store):
    for _ in range(8):
        async with callboard.open_runtime(store) as runtime:
            await (await (await runtime.session()).run("echo >> runs")).result()
    assert len(lines_of("runs")) == 8


async def test_a_runtime_in_memory_leaves_nothing_behind(temporary):
    async with callboard.open_runtime(None) as runtime:
        await (await runtime.session()).run(f"echo $$ > pid; {gated()}", detach=True)
        [pid] = await soon(lambda: lines_of("pid"))
        assert list(temporary.iterdir())
    await soon(lambda: not keepers_under(temporary))
    assert not is_alive(pid)
    assert list(temporary.iterdir()) == []


def test_a_runtime_in_memory_leaves_nothing_behind_when_killed(temporary):
    pid = crash_after(
        "async with callboard.open_runtime(None) as memory:\n"
        "    session = await memory.session()\n"
        f"    job = await session.run('echo $$; {gated()}')\n"
        "    print(await anext(job.follow()))\n"
        "    crash()"
    )
    eventually(lambda: not keepers_under(temporary))
    assert not is_alive(pid)
    assert list(temporary.iterdir()) == []


def limited_to(soft, hard):
    return f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({soft}, {hard}))"


def test_a_low_soft_descriptor_limit_does_not_hold_commands_back():
    done = run_script(
        """
        jobs = await (await session.run_all([["cat"]] * 100, stdin=True)).jobs()
        for job in jobs:
            await job.write(job.id)
        for job in jobs:
            await job.close_stdin()
            await job.result()
            assert await job.output() == job.id
        """,
        prelude=limited_to(64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]),
    )
    assert done.returncode == 0, done.stderr


def test_commands_beyond_a_hard_descriptor_limit_wait_their_turn():
    done = run_script(
        """
        group = await session.run_all([["echo", "hello"]] * 150)
        await group.results()
        assert {await job.output() for job in await group.jobs()} == {"hello\\n"}
        """,
        prelude=limited_to(128, 128),
    )
    assert done.returncode == 0, done.stderr


async def test_a_killed_keeper_loses_its_jobs_and_is_replaced(session):
    command = f"echo $PPID > keeper; echo begun; sleep 600 & echo $! $$ > pids; {gated()}"
    job = await session.run(command)
    queued = await session.run("echo later", after=callboard.signal("go"))
    await session.wait(job.printed("begun"))
    [pids] = await soon(lambda: lines_of("pids"))
    kill(*lines_of("keeper"))
    info = await job.wait()
    assert (info.status, info.exit_code) == ("lost", None)
    assert "keeper died" in info.reason
    assert not any(map(is_alive, pids.split()))
    assert await job.output() == "begun\n"
    await session.signal("go")
    await queued.result()
