"""Several processes on one store, and what becomes of the others when one goes."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

import callboard
from tests.support import (
    GATE,
    PATIENCE_S,
    cli,
    cli_json,
    daemon_of,
    eventually,
    is_alive,
    kill_daemon,
    lines_of,
    run_script,
    script,
)

PRELUDE = """
    def note(line):
        with open("ran", "a") as file:
            file.write(f"{line}\\n")
    async def until(name):
        while not os.path.exists(name):
            await trio.sleep(0.02)
"""


@pytest.fixture
def start(launch):
    """Starts a script, and returns when it has printed its first line."""

    def start(name, body, **options):
        process = launch(script(body, prelude=PRELUDE, name=f"{name}.py"), **options)
        process.said = process.stdout.readline().strip()
        assert process.said
        return process

    return start


@pytest.fixture
def host(start):
    """A script that owns the store until there is a file named `leave`."""
    return start("host", "print(rt.url, flush=True); await until('leave')")


def statuses():
    return [job["status"] for job in cli_json("ps", "--store", "store")]


def test_scripts_and_the_cli_share_pools_and_see_each_others_jobs(launch):
    alone = "mkdir busy && sleep 0.02 && rmdir busy"
    body = f"""
        await rt.pool("one", 1)
        group = await session.run_all([{alone!r}] * 5, pool="one")
        assert (await session.wait(group)).ok
        assert await (await session.spawn(os.getpid)).result() == os.getpid()
        while len(await rt.jobs("succeeded")) < 14:
            await trio.sleep(0.02)
    """
    scripts = [launch(script(body)) for _ in range(2)]
    eventually(lambda: "one" in cli("pool", "--store", "store").stdout)
    assert cli("run", "--store", "store", "--pool", "one", alone, alone).returncode == 0
    assert [each.wait(PATIENCE_S) for each in scripts] == [0, 0]


def test_two_runtimes_that_open_at_once_run_each_queued_job_once(launch):
    run_script(f"""
        gate = await session.run({GATE!r})
        await session.run_all([f"echo {{n}} >> ran" for n in range(1000)], after=gate, limit=8)
        crash()
    """)
    Path("go").touch()
    both = [launch(script("assert (await session.wait('group-1')).ok")) for _ in range(2)]
    assert [each.wait(90) for each in both] == [0, 0]
    assert sorted(map(int, lines_of("ran"))) == list(range(1000))


@pytest.mark.parametrize("how", ["killed", "left"])
@pytest.mark.slow
def test_attached_scripts_outlast_one_owner_after_another(host, start, how):
    seed = int(os.environ.get("SEED") or random.randrange(1 << 32))
    print(f"SEED={seed}")
    chance = random.Random(seed)
    body = f"""
        me = sys.argv[0][-4]
        async def task(item):
            note(item)
            await trio.sleep(0.01)
            return item
        last = await session.run({GATE!r})
        held = await session.spawn(until, "go")
        everything = await session.create_wait(last, held)
        print("ready", flush=True)
        count = 0
        while not os.path.exists("go"):
            items = [f"{{me}}{{count + n}}" for n in range(15)]
            count += 15
            commands = await session.run_all([f"echo {{i}} >> ran" for i in items[:5]], limit=2)
            tasks = await session.map(task, items[5:10], limit=2)
            threads = await session.map(note, items[10:], limit=2)
            assert (await session.wait(commands, tasks, threads)).ok
            assert await tasks.results() == items[5:10]
        assert (await everything.outcome()).ok
        print(count)
    """
    scripts = {name: start(name, body) for name in "ab"}
    for turn in range(4):
        time.sleep(chance.uniform(0, 0.2))
        if turn == 0:
            host.kill() if how == "killed" else Path("leave").touch()
            assert host.wait(PATIENCE_S) == (-9 if how == "killed" else 0)
        elif how == "killed":
            kill_daemon("store")
        else:
            assert cli_json("shutdown", "--store", "store")["stopped"]
        eventually(lambda: daemon_of("store"))
    Path("go").touch()
    counts = {name: int(each.communicate(timeout=60)[0]) for name, each in scripts.items()}
    expected = [f"{name}{n}" for name, count in counts.items() for n in range(count)]
    assert sorted(lines_of("ran")) == sorted(expected)
    jobs = cli_json("ps", "--store", "store")
    assert {(job["status"], job["attempt"]) for job in jobs} == {("succeeded", 1)}
    assert len(jobs) == len(expected) + 4


KEYED = f"""
    command = await session.run("echo command >> ran; {GATE}", key="command")
    function = await session.spawn(until, "go", key="function")
    await (await session.spawn(note, "done", key="done")).result()
    print("ready", flush=True)
    assert (await session.wait(command, function)).ok
"""


def test_a_killed_script_loses_its_functions_keeps_its_commands_and_resumes(host, start):
    start("a", KEYED).kill()  # Not reaped: a zombie is dead too.
    eventually(lambda: statuses() == ["running", "lost", "succeeded"])
    again = start("a", KEYED)
    Path("go").touch()
    assert again.wait(PATIENCE_S) == 0
    assert sorted(lines_of("ran")) == ["command", "done"]
    assert statuses() == ["succeeded"] * 3


def test_ctrl_c_in_an_attached_script_cancels_only_its_own_jobs(host, start):
    cli("run", "--store", "store", "--detach", GATE)
    attached = start("a", KEYED, stderr=subprocess.DEVNULL)
    attached.send_signal(signal.SIGINT)
    assert attached.wait(PATIENCE_S) == -signal.SIGINT
    assert statuses() == ["running", "cancelled", "cancelled", "succeeded"]


def test_a_function_that_is_winding_down_when_the_owner_dies_is_not_lost(host, start):
    body = """
        async def tidy():
            try:
                note("begun")
                await trio.sleep_forever()
            finally:
                print("tidying", flush=True)
                with trio.CancelScope(shield=True):
                    await until("go")
        await session.spawn(tidy)
        await until("ran")
    """
    attached = start("a", body)
    host.kill()
    eventually(lambda: daemon_of("store"))
    Path("go").touch()
    assert attached.wait(PATIENCE_S) == 0
    assert statuses() == ["cancelled"]


def test_a_stopped_script_holds_nobody_up_and_loses_nothing(host, start):
    attached = start("a", KEYED)
    attached.send_signal(signal.SIGSTOP)
    host.kill()
    assert cli("wait", "--store", "store", "job-3").returncode == 0
    assert statuses() == ["running", "running", "succeeded"]
    Path("go").touch()
    attached.send_signal(signal.SIGCONT)
    assert attached.wait(PATIENCE_S) == 0


def test_with_a_stopped_owner_ps_reads_the_disk_and_ctrl_c_gets_out(host, start):
    patient = start("a", KEYED)
    hasty = start(
        "b",
        "await session.spawn(until, 'go'); print('ready', flush=True); await session.wait('job-1')",
        stderr=subprocess.DEVNULL,
    )
    host.send_signal(signal.SIGSTOP)
    assert statuses() == ["running", "running", "succeeded", "running"]
    eventually(lambda: hasty.send_signal(signal.SIGINT) or time.sleep(0.1) or hasty.poll())
    host.send_signal(signal.SIGCONT)
    Path("go").touch()
    assert patient.wait(PATIENCE_S) == 0


@pytest.mark.parametrize("attached", [False, True])
def test_a_forked_child_keeps_nothing_of_a_killed_parent_alive(request, start, attached):
    if attached:
        request.getfixturevalue("host")
    body = """
        await session.spawn(until, "never")
        if not (child := os.fork()):
            while not os.path.exists("go"):
                time.sleep(0.05)
            os._exit(0)
        print(child, flush=True)
        crash()
    """
    child = start("a", body).said
    waited = cli_json("wait", "--store", "store", "job-1")
    assert (waited["jobs"][0]["status"], is_alive(child)) == ("lost", True)


def test_pruning_leaves_what_another_open_run_can_still_read(host, start):
    body = """
        job = await session.spawn(abs, -7)
        await job.wait()
        print("ready", flush=True)
        await until("go")
        assert await job.result() == 7
    """
    attached = start("a", body)
    cli("run", "--store", "store", "true")
    pruned = cli_json("prune", "--store", "store")
    assert (pruned["removed"]["job"], pruned["kept_jobs"]) == (1, 1)
    Path("go").touch()
    assert attached.wait(PATIENCE_S) == 0


async def test_a_client_by_address_follows_the_store_to_its_next_owner(host):
    async with callboard.connect(host.said) as runtime:
        job = await (await runtime.session()).run(f"{GATE}; echo late")
        host.kill()
        Path("go").touch()
        assert (await job.wait()).ok
        assert await job.output() == "late\n"
        assert daemon_of("store")


async def test_connecting_never_owns_and_a_wrong_address_is_refused(store):
    async with callboard.connect(store) as runtime:
        assert daemon_of(store).pid != os.getpid()
        for url, cause in [(f"{runtime.url}0", "token"), (runtime.url.split("#")[0], "address")]:
            with pytest.raises(callboard.CallboardError, match=cause):
                async with callboard.connect(url):
                    pass


async def test_an_owner_without_a_feed_is_named_and_can_still_be_looked_at(store):
    async with callboard.open_runtime(store, serve=False) as runtime:
        assert runtime.url is None
        for opening in (callboard.open_runtime, callboard.connect):
            with pytest.raises(callboard.CallboardError, match=rf"{os.getpid()}.*serve=False"):
                async with opening(store):
                    pass
        assert statuses() == []


async def test_text_that_is_not_unicode_crosses_to_the_owner(session, monkeypatch):
    async def fail():
        callboard.current_job().progress(1, 2, "caf\udce9")
        raise ValueError("caf\udce9")

    assert (await (await session.spawn(fail)).wait()).status == "failed"
    monkeypatch.setenv("ODD", "caf\udce9")
    job = await session.run('printf %s "$ODD" | od -An -tx1')
    await job.wait()
    assert (await job.output()).split() == ["63", "61", "66", "e9"]
