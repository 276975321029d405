"""Real processes are killed under their workflows."""

import signal
import sys
import textwrap
from pathlib import Path

import pytest

import callboard
from tests.support import eventually, lines_of

WORKER = """
import asyncio, os, sys, time, callboard

def note(*words):
    with open("ledger", "a") as ledger:
        print(*words, file=ledger)

def crash_once(name):
    if not os.path.exists(name):
        open(name, "w").close()
        os.kill(os.getpid(), 9)

def gate():
    while not os.path.exists("go"):
        time.sleep(0.01)

{workflows}

async def main():
    everything = [each for each in globals().values() if isinstance(each, callboard.Workflow)]
    async with callboard.aio.open_runtime("store", workflows=everything) as rt:
        print("ready", flush=True)
        if "--stay" in sys.argv:
            await asyncio.Event().wait()
        for info in await rt.jobs():
            await (await rt.job(info.id)).wait()

asyncio.run(main())
"""


def worker(workflows, *options):
    Path("worker.py").write_text(WORKER.format(workflows=textwrap.dedent(workflows)))
    return [sys.executable, str(Path("worker.py").resolve()), *options]


def start(*starts, **options):
    with callboard.sync.open_runtime("store") as rt:
        return [rt.session("shop").start(*each, **options).id for each in starts]


def restart_until_done(launch, argv):
    """Returns how often it died."""
    return next(deaths for deaths in range(20) if launch(argv).wait(60) == 0)


def look(id):
    with callboard.sync.open_runtime("store") as rt:
        return rt.job(id).info(), rt.job(id).steps()


def test_a_cut_off_step_runs_again_with_its_key_and_is_marked(launch):
    argv = worker("""
        def do(what):
            step = callboard.current_step()
            note(what, step.may_have_run, step.idempotency_key)
            if what == "pack":
                crash_once("crashed")

        @callboard.workflow
        async def order(flow):
            for what in ("charge", "pack", "ship"):
                await flow.step(do, what, name=what)
    """)
    [id] = start(["order"])
    assert restart_until_done(launch, argv) == 1
    what, marked, keys = zip(*map(str.split, lines_of("ledger")), strict=True)
    assert what == ("charge", "pack", "pack", "ship")
    assert marked == ("False", "False", "True", "False")
    assert (keys[1], len(set(keys))) == (keys[2], 3)
    steps = look(id)[1]
    assert [(step.kind, step.may_have_run) for step in steps] == [
        ("step", False),
        ("recovery", False),
        ("step", True),
        ("step", False),
    ]


def test_a_cut_off_step_with_once_is_unknown_until_a_person_retries_it(launch):
    argv = worker("""
        def charge():
            note("charge")
            crash_once("crashed")

        @callboard.workflow
        def order(flow):
            flow.step(charge, once=True)
    """)
    [id] = start(["order"], retries=3, backoff=0)
    assert restart_until_done(launch, argv) == 1
    assert "outcome is unknown" in look(id)[0].reason
    assert lines_of("ledger") == ["charge"]
    with callboard.sync.open_runtime("store") as rt:
        rt.job(id).retry()
    assert restart_until_done(launch, argv) == 0
    assert look(id)[0].ok


def test_one_that_keeps_killing_its_process_is_stopped_and_no_other(launch):
    argv = worker("""
        async def die():
            await asyncio.sleep(0.05)
            os.kill(os.getpid(), 9)

        @callboard.workflow
        async def poison(flow):
            await flow.step(die)

        @callboard.workflow
        async def bystander(flow):
            await flow.step(asyncio.sleep, 0.3)
    """)
    ids = start(["bystander"], ["poison"], ["bystander"])
    assert restart_until_done(launch, argv) >= 5
    first, poison, last = (look(id)[0] for id in ids)
    assert (first.status, poison.status, last.status) == ("succeeded", "failed", "succeeded")
    assert poison.halted
    assert "processes in a row died" in poison.reason


def test_a_suspect_with_a_long_step_holds_up_no_other_workflow(launch):
    argv = worker("""
        async def meet(n):
            note(os.getpid(), n)
            while open("ledger").read().split().count(str(os.getpid())) < 2:
                await asyncio.sleep(0.01)
            for crash in range(3):
                crash_once(f"crashed-{crash}")

        @callboard.workflow
        async def order(flow, n):
            await flow.step(meet, n)
    """)
    ids = start(["order", "a"], ["order", "b"])
    assert restart_until_done(launch, argv) == 3
    assert all(look(id)[0].ok for id in ids)


def test_deaths_with_progress_between_them_are_not_counted(launch):
    argv = worker("""
        @callboard.workflow
        async def order(flow):
            for n in range(7):
                await flow.step(crash_once, f"crashed-{n}")
    """)
    [id] = start(["order"])
    assert restart_until_done(launch, argv) == 7
    assert look(id)[0].ok


def test_commands_and_the_finished_part_of_a_map_outlive_a_crash(launch):
    argv = worker("""
        def label(n):
            note("label", n)
            if n == 1:
                crash_once("crashed")
            return n

        @callboard.workflow
        async def order(flow):
            job = await flow.run("echo ran >> ledger; until [ -e crashed ]; do sleep 0.05; done")
            assert await (await flow.map(label, range(3), limit=1)).results() == [0, 1, 2]
            await job.result()
    """)
    [id] = start(["order"])
    assert restart_until_done(launch, argv) == 1
    assert look(id)[0].ok
    assert sorted(lines_of("ledger")) == ["label 0", "label 1", "label 1", "label 2", "ran"]


@pytest.mark.parametrize("killed", [0, 1], ids=["the owner", "the attached one"])
def test_the_other_worker_takes_over_at_once_and_keeps_its_own(launch, killed):
    argv = worker(
        """
        def pack(n):
            note(n, os.getpid())
            gate()

        @callboard.workflow
        async def order(flow, n):
            await flow.step(pack, n)
            await flow.receive("end")
            return os.getpid()
        """,
        "--stay",
    )
    workers = []
    for _ in range(2):
        workers.append(launch(argv))
        assert workers[-1].stdout.readline() == "ready\n"
    dying, living = workers[killed], workers[1 - killed]
    with callboard.sync.connect("store") as rt:
        jobs = []
        while len({line.split()[1] for line in lines_of("ledger")}) < 2 or len(jobs) < 4:
            jobs.append(rt.session("shop").start("order", len(jobs)))
            eventually(lambda: len(lines_of("ledger")) == len(jobs))
        lost = [line.split()[0] for line in lines_of("ledger") if line.endswith(f" {dying.pid}")]
        dying.send_signal(signal.SIGKILL)
        dying.wait()
        Path("go").touch()
        for job in jobs:
            job.signal("end")
        assert [job.result() for job in jobs] == [living.pid] * len(jobs)
    assert sorted(lines_of("ledger")[len(jobs) :]) == sorted(f"{n} {living.pid}" for n in lost)


def test_an_agent_goes_on_from_its_transcript(launch):
    argv = worker("""
        from callboard.models import ScriptedModel, call

        @callboard.tool
        def look() -> str:
            "Look."
            note("looked")
            return "seen"

        def reply(prompt):
            if not any(each.role == "tool" for each in prompt.messages):
                return call("look")
            crash_once("crashed")
            return "done"

        @callboard.workflow
        async def order(flow):
            policy = callboard.Policy(allow=["look"])
            agent = callboard.Agent(ScriptedModel(reply), tools=[look], policy=policy)
            assert await flow.ask(agent, "Look.") == "done"
    """)
    [id] = start(["order"])
    assert restart_until_done(launch, argv) == 1
    assert look(id)[0].reason is None
    assert lines_of("ledger") == ["looked"]
