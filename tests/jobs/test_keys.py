"""How the last run ended decides what its keys mean to the next."""

import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
import trio

import callboard
from tests.support import lines_of, run_script

pytestmark = pytest.mark.usefixtures("keeping")

STEPS = """
good = await session.run("echo good >> ledger", key="good")
bad = await session.run("echo bad >> ledger; exit 3", key="bad")
infos = [await good.wait(), await bad.wait()]
print([(info.exit_code, info.reused) for info in infos])
"""


def ran():
    return sorted(lines_of("ledger"))


def test_after_finishing_the_next_run_starts_afresh():
    run_script(STEPS)
    assert run_script(STEPS).stdout == "[(0, False), (3, False)]\n"
    assert ran() == ["bad", "bad", "good", "good"]


@pytest.mark.parametrize(
    "ending", ["raise ValueError", "os.kill(os.getpid(), 2); await trio.sleep(30)", "sys.exit(1)"]
)
def test_after_an_exception_the_next_run_redoes_what_did_not_succeed(ending):
    assert run_script(STEPS + ending).returncode != 0
    assert run_script(STEPS).stdout == "[(0, True), (3, False)]\n"
    assert ran() == ["bad", "bad", "good"]


def test_after_a_crash_the_next_run_joins_every_job_as_it_stands():
    assert run_script(STEPS + "crash()").returncode == -9
    assert run_script(STEPS).stdout == "[(0, True), (3, True)]\n"
    assert ran() == ["bad", "good"]


def test_exiting_with_code_0_is_finishing():
    run_script(STEPS + "sys.exit(0)")
    assert run_script(STEPS).stdout == "[(0, False), (3, False)]\n"


def test_a_look_at_the_store_between_two_runs_does_not_spoil_resuming():
    run_script(STEPS + "crash()")
    run_script("await (await session.run('true', key='other')).wait()")
    assert run_script(STEPS).stdout == "[(0, True), (3, True)]\n"


def test_a_resumed_run_that_finishes_also_retires_the_keys_it_did_not_use():
    run_script(STEPS + "crash()")
    run_script("await session.run('echo good >> ledger', key='good')")
    assert run_script(STEPS).stdout == "[(0, False), (3, False)]\n"


def test_keys_survive_one_crash_after_another():
    run_script(STEPS + "crash()")
    run_script("await session.run('echo good >> ledger', key='good'); crash()")
    assert run_script(STEPS).stdout == "[(0, True), (3, True)]\n"


HANDLER = """
async def square(n):
    with open("ledger", "a") as ledger:
        print(n, file=ledger)
    if n >= {stuck_from}:
        await trio.sleep_forever()
    return ({version!r}, n * n)
"""


def test_a_fan_out_resumes_by_its_items_after_its_handler_and_input_are_edited():
    run_script(
        """
        group = await session.map(square, [0, 1, 2, 3, 4], key="squares")
        await group.wait(count=3)
        crash()
        """,
        prelude=HANDLER.format(stuck_from=3, version="old"),
    )
    resumed = run_script(
        """
        group = await session.map(square, [3, 2, 5, 1, 0], key="squares")
        print(await group.results())
        for info in await session.jobs():
            print(info.id, info.status, info.attempt, info.reused, info.reason)
        """,
        prelude=HANDLER.format(stuck_from=99, version="new"),
    )
    assert resumed.stdout.splitlines() == [
        "[('new', 9), ('old', 4), ('new', 25), ('old', 1), ('old', 0)]",
        "job-1 succeeded 1 True None",
        "job-2 succeeded 1 True None",
        "job-3 succeeded 1 True None",
        "job-4 succeeded 2 False None",
        "job-5 lost 1 False the process that was running it ended first",
        "job-6 succeeded 1 False None",
    ]
    assert ran() == ["0", "1", "2", "3", "3", "4", "5"]


def test_what_depended_on_a_function_that_was_cut_off_runs_when_that_does():
    body = """
        first = await session.spawn(square, 1, key="first")
        second = await session.run("echo second >> ledger", key="second", after=first)
        third = await session.run("echo third >> ledger", key="third", after=second)
        """
    wait = "print((await session.wait(first, second, third)).ok)"
    run_script(
        body + "await session.create_wait(first, second, third); crash()",
        prelude=HANDLER.format(stuck_from=0, version=""),
    )
    resumed = run_script(body + wait, prelude=HANDLER.format(stuck_from=9, version=""))
    assert resumed.stdout == "True\n"
    assert lines_of("ledger")[-3:] == ["1", "second", "third"]


def test_a_wait_is_joined_after_a_crash_and_a_keyed_one_keeps_its_signal():
    body = """
        approval = await session.wait(callboard.signal("go"), key="approval", timeout=20)
        timer = await session.create_wait(callboard.timer(3600))
        print(approval.id, approval.value, timer.id, (await timer.info()).created_at)
        """
    first = run_script("\n        await session.signal('go', 7)" + body + "crash()")
    assert first.stdout.startswith("wait-1 7 wait-2 ")
    assert run_script(body).stdout == first.stdout


async def test_a_key_makes_a_start_idempotent_within_its_session_only(runtime, session):
    first = await session.run("echo once >> ledger", key="k")
    await first.wait()
    again = await session.run("echo once >> ledger", key="k")
    other = await (await runtime.session("other")).run("echo once >> ledger", key="k")
    await other.wait()
    assert (again.id, (await again.info()).reused) == (first.id, True)
    assert ran() == ["once", "once"]


async def test_racing_starts_with_one_key_make_one_job(session):
    ids = set()

    async def start():
        ids.add((await session.spawn(trio.sleep, 0, key="k")).id)

    async with trio.open_nursery() as nursery:
        for _ in range(20):
            nursery.start_soon(start)
    assert len(ids) == len(await session.jobs()) == 1


async def test_other_arguments_conflict_while_the_job_lives_and_make_a_new_job_later(session):
    job = await session.run("sleep 600", key="k")
    for other in ({"command": "true"}, {"cwd": "/"}, {"env": {"A": "1"}}):
        with pytest.raises(callboard.KeyConflictError, match=f"'k' already names {job.id}"):
            await session.run(**{"command": "sleep 600", **other}, key="k")
    await job.cancel()
    assert (await session.run("true", key="k")).id != job.id


async def test_the_inherited_environment_is_not_an_argument(session, monkeypatch):
    job = await session.run("sleep 600", key="k")
    monkeypatch.setenv("ANOTHER_TERMINAL", "1")
    assert await session.run("sleep 600", key="k", timeout=5, label="renamed") == job


async def test_a_keyed_map_conflicts_on_other_items_and_keeps_repeats_apart(session):
    group = await session.map(trio.sleep, [600, 600, 700], key="k")
    assert (await session.map(trio.sleep, [600, 600, 700], key="k")).id == group.id
    with pytest.raises(callboard.KeyConflictError, match=group.id):
        await session.map(trio.sleep, [600, 700], key="k")
    assert len(await session.jobs()) == 3


@dataclass
class Point:
    x: object


class Plain:
    def __init__(self, n):
        self._n = n


class Client:
    def __init__(self, url):
        self.url, self._lock = url, threading.Lock()


async def ignore(*args, **kwargs):
    return None


@pytest.mark.parametrize(
    ("one", "same", "other"),
    [
        (1, 1, True),
        ("1", "1", 1),
        ({"a": 1, "b": 2}, {"a": 1, "b": 2}, {"a": 2, "b": 1}),
        ({"a": 1, "b": 2}, {"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({"x", "y"}, {"y", "x"}, {"x"}),
        (Point([1]), Point([1]), Point([2])),
        (Path("a"), Path("a"), Path("b")),
        (range(3), range(3), range(4)),
        (Plain(1), Plain(1), Plain(2)),
        (Client("a"), Client("a"), Client("b")),
        (partial(ignore, a=1), partial(ignore, a=1), partial(ignore, a=2)),
    ],
)
async def test_a_key_compares_arguments_by_value(session, one, same, other):
    first = await session.spawn(ignore, one, key="k")
    await first.wait()
    assert await session.spawn(ignore, same, key="k") == first
    assert await session.spawn(ignore, other, key="k") != first
