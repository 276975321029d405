"""Real processes are killed, and a ledger outside the store says what truly happened."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import callboard
from tests import warm
from tests.keeper.keepers import crash_after, keepers_under, no_keeper_is_left  # noqa: F401
from tests.support import eventually, lines_of, script

ITEMS = 120
SEEDS = [int(seed) for seed in os.environ.get("CRASH_SEEDS", "1").split()]

PRELUDE = """
from callboard import open_runtime

def note(*words):
    with open("ledger", "a") as ledger:
        ledger.write(" ".join(map(str, words)) + "\\n")

async def square(n):
    note("called", n)
    await trio.sleep(n % 5 / 200)
    return n * n

async def work(session, items):
    for n in items:
        command = f"echo ran {n} >> ledger; echo out {n}; sleep 0.0{n % 5}; exit {n % 3}"
        job = await session.run(command, key=f"command {n}", pool="few")
        note("started", n, job.id)
        function = await session.spawn(square, n, key=f"function {n}")
        note("spawned", n, function.id)
        note("returned", n, await function.result())
        note("ended", n, (await job.wait()).status)

print("opening", flush=True)
"""
BODY = f"""
await rt.pool("few", 3)
items = iter(range({ITEMS}))
async with trio.open_nursery() as nursery:
    for _ in range(5):
        nursery.start_soon(work, session, items)
await (await session.run("true")).wait()
note("finished", 0)
if "last" not in sys.argv:
    await trio.sleep_forever()
"""


def ledger(verb):
    entries = (line.split() for line in lines_of("ledger"))
    return [(int(n), *rest) for first, n, *rest in entries if first == verb]


def kill_at_random(argv, chance, store):
    """Returns whether the keeper was killed too."""
    goal = len(ledger("ran")) + chance.randint(1, 10)
    with warm.start(argv, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"opening\n"
            if not ledger("ran") and not store.exists():
                time.sleep(chance.uniform(0, 0.02))  # As the store is created.
            elif chance.random() < 0.35:
                time.sleep(chance.uniform(0, 0.12))  # As it recovers.
            else:
                eventually(
                    lambda: len(ledger("ran")) >= goal or ledger("finished") or process.poll()
                )
                time.sleep(chance.uniform(0, 0.02))
            victims = keepers_under(store) if chance.random() < 0.25 else []
            for pid in victims:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                time.sleep(chance.uniform(0, 0.05))
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    return bool(victims)


@pytest.mark.parametrize("seed", SEEDS)
async def test_random_kills_lose_nothing_acknowledged_and_run_no_command_twice(
    seed, store, keeping
):
    chance, argv = random.Random(seed), script(BODY, prelude=PRELUDE)
    keeper_kills = sum(kill_at_random(argv, chance, store) for _ in range(16))
    last = warm.run([*argv, "last"])
    assert last.returncode == 0, last.stderr

    runs = Counter(n for (n,) in ledger("ran"))
    assert set(runs.values()) == {1}
    async with callboard.open_runtime(store) as runtime:
        jobs = [job for job in await runtime.jobs() if job.key]
        by_key = {job.key: job for job in jobs}
        assert len(jobs) == len(by_key) == 2 * ITEMS
        for n in range(ITEMS):
            command, function = by_key[f"command {n}"], by_key[f"function {n}"]
            assert await (await runtime.job(function.id)).result() == n * n
            output = await (await runtime.job(command.id)).output()
            if command.status == "lost":
                assert command.exit_code is None
                assert output in ("", f"out {n}\n")
            else:
                assert (runs[n], command.exit_code, output) == (1, n % 3, f"out {n}\n")
    assert sum(job.status == "lost" for job in jobs) <= 3 * keeper_kills
    assert all(by_key[f"command {n}"].id == id for n, id in ledger("started"))
    assert all(by_key[f"command {n}"].status == status for n, status in ledger("ended"))
    assert all(by_key[f"function {n}"].id == id for n, id in ledger("spawned"))
    returned = set()
    for verb, n, *_ in map(str.split, lines_of("ledger")):
        assert not (verb == "called" and n in returned), f"function {n} ran after its result"
        if verb == "returned":
            returned.add(n)
    eventually(lambda: not keepers_under(store))
    here = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(Path.cwd())]
    assert here == [psutil.Process()]


def test_queued_jobs_run_once_when_two_processes_open_the_store_at_once():
    crash_after(
        "commands = [f'echo {n} >> runs' for n in range(1000)]\n"
        "await session.run_all(commands, limit=8, after=callboard.signal('go'))"
    )
    argv = script(
        """
        print("open", flush=True)
        await trio.to_thread.run_sync(sys.stdin.read)
        await session.signal("go")
        await (await rt.group("group-1")).results()
        """,
        prelude="from callboard import open_runtime; print('ready', flush=True); input()",
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with warm.start(argv, **pipes) as one, warm.start(argv, **pipes) as two:
        assert one.stdout.readline() == two.stdout.readline() == b"ready\n"
        for process in (one, two):
            os.write(process.stdin.fileno(), b"\n")
        opened = [process for process in (one, two) if process.stdout.readline()]
        errors = {process: process.communicate(timeout=90)[1].decode() for process in (one, two)}
    assert opened, errors
    for process, error in errors.items():
        if process in opened:
            assert process.returncode == 0, error
        else:
            assert f"is in use by script.py (pid {opened[0].pid})" in error
    assert sorted(map(int, lines_of("runs"))) == list(range(1000))
