"""A forked child is refused at once, exits as it was told, and does its parent no harm."""

import sys
from pathlib import Path

import pytest

from tests import warm
from tests.support import CALLBOARD, GATE

PROGRAM = """
import asyncio, multiprocessing, os, signal, sys, trio, callboard, callboard.aio, callboard.sync

def fork():
    if not (pid := os.fork()):
        signal.alarm(20)
    return pid

def code_of(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

def plain_job():
    return code_of(fork() or sys.exit(5))

async def async_job():
    return code_of(fork() or sys.exit(6))

def in_a_worker(job):
    signal.alarm(20)
    try:
        if hasattr(call := job.info(), "send"):
            call.send(None)
    except callboard.CallboardError as error:
        sys.exit(7 * ("was forked" in str(error)))

async def main():
    async with OPEN(".callboard") as rt:
        session = await rt.session()
        job = await session.run(GATE)
        if not (pid := fork()):
            for call in (job.info, job.cancel, lambda: session.spawn(abs, 1), rt.pools):
                try:
                    await call()
                except callboard.CallboardError as error:
                    print("was forked" in str(error))
            sys.exit(3)
        codes = [code_of(pid), code_of(fork() or 1 / 0)]
        for function in (plain_job, async_job):
            codes.append(await (await session.spawn(function)).result())
        worker = multiprocessing.get_context("fork").Process(target=in_a_worker, args=[job])
        worker.start()
        worker.join()
        assert os.path.exists(".callboard/endpoint.json")
        open("go", "w").close()
        print(*codes, worker.exitcode, (await job.wait()).status)
"""
HOSTS = {
    "trio": PROGRAM.replace("OPEN", "callboard.open_runtime") + "trio.run(main)",
    "asyncio": PROGRAM.replace("OPEN", "callboard.aio.open_runtime") + "asyncio.run(main())",
    "sync": PROGRAM.replace("OPEN", "callboard.sync.open_runtime")
    .replace("await ", "")
    .replace("async with", "with")
    .replace("async def main", "def main")
    + "main()",
}


def run(program):
    Path("program.py").write_text(program.replace("GATE", repr(GATE)))
    try:
        return warm.run([sys.executable, "program.py"])
    finally:
        Path("go").touch()


@pytest.mark.parametrize("attached", [False, True], ids=["owner", "attached"])
@pytest.mark.parametrize("host", HOSTS)
def test_a_child_is_refused_and_exits_with_its_own_code(host, attached, launch):
    if attached:
        launch([CALLBOARD, "serve"]).stdout.readline()
    done = run(HOSTS[host])
    assert done.stdout == "True\n" * 4 + "3 1 5 6 7 succeeded\n", done.stderr
    assert "ZeroDivisionError" in done.stderr


def test_a_child_never_runs_its_parents_trio_loop():
    done = run(HOSTS["trio"].replace("sys.exit(3)", "await trio.sleep(0); sys.exit(3)"))
    assert done.stdout.endswith("1 1 5 6 7 succeeded\n"), done.stderr
    assert "cannot go back to its parent's event loop" in done.stderr
