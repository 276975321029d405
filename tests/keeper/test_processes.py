import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

import callboard
from callboard.keeper import processes
from tests.support import installed, is_alive, lines_of, soon

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's view of processes")
SLEEPER = "sh -c 'echo $$ >> pids; exec sleep 600'"


@linux_only
async def test_cancelling_a_session_ends_every_descendant_and_nothing_else(runtime, session):
    forks = [
        SLEEPER,
        f"(trap '' TERM; {SLEEPER})",
        f"setsid {SLEEPER}",
        f"(setsid env -i {SLEEPER} &)",
        "sh -c 'echo $$ >> pids; kill -STOP $$'",
    ]
    bystander = await (await runtime.session("other")).run(["sleep", "600"])
    job = await session.run(" & ".join([*forks, "wait"]))
    await soon(lambda: len(lines_of("pids")) == len(forks))
    await session.cancel()
    assert not any(map(is_alive, lines_of("pids")))
    info = await job.info()
    assert (info.status, info.escaped) == ("cancelled", ())
    assert is_alive((await bystander.info()).pid)


async def test_leaving_the_block_kills_a_command_that_ignores_the_request(store):
    async with callboard.open_runtime(store) as runtime:
        await (await runtime.session()).run(f"trap '' TERM; exec {SLEEPER}")
        [pid] = await soon(lambda: lines_of("pids"))
    assert not is_alive(pid)
    async with callboard.open_runtime(store) as runtime:
        [info] = await runtime.jobs()
    assert (info.status, info.signal) == ("cancelled", signal.SIGKILL)


@linux_only
async def test_a_daemon_is_ended_with_its_own_command_and_no_other(session):
    job = await session.run(f"(setsid env -i {SLEEPER} &); cat", stdin=True)
    [daemon] = await soon(lambda: lines_of("pids"))
    assert (await (await session.run("true")).wait()).leftovers == ()
    assert is_alive(daemon)
    await job.close_stdin()
    assert [process.pid for process in (await job.wait()).leftovers] == [int(daemon)]
    assert not is_alive(daemon)


@linux_only
async def test_a_process_whose_first_thread_has_left_is_still_ended(session):
    program = (
        "import ctypes, threading, time; threading.Thread(target=time.sleep, args=[60]).start(); "
        "ctypes.CDLL(None).pthread_exit(0)"
    )
    job = await session.run([sys.executable, "-c", program])

    async def pid():
        return (await job.info()).pid

    process = psutil.Process(await soon(pid))
    await soon(lambda: process.status() == psutil.STATUS_ZOMBIE)
    await job.cancel()
    assert (await job.info()).signal == signal.SIGTERM
    assert not process.is_running()


@linux_only
async def test_a_leftover_that_keeps_changing_its_pid_is_still_ended(session):
    hop = "import os, time\nfor _ in range(5000):\n time.sleep(0.002)\n os.fork() and os._exit(0)"
    os.mkfifo("held")
    held = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    try:
        await (await session.run(f"'{sys.executable}' -S -c '{hop}' > held")).result()
        assert os.read(held, 1) == b""  # With a writer left, this would raise.
    finally:
        os.close(held)


@linux_only
def test_ps_and_proc_agree(tmp_path):
    installed("ps", package="procps")
    program = shutil.copy("/bin/sh", tmp_path / "odd) (name")
    with subprocess.Popen(["sh"], executable=program, stdin=-1, start_new_session=True) as child:
        [by_ps] = processes.ask_ps([child.pid])
        [by_proc] = processes.Census().family(child.pid, mark=1)
        assert by_ps[:4] == by_proc[:4] == (child.pid, os.getpid(), child.pid, "odd) (name")
        assert by_ps in processes.ask_ps(None)
        child.stdin.close()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert list(processes.ask_ps([child.pid])) == []
        assert processes.birth(child.pid) is None


@linux_only
async def test_a_shell_is_signalled_before_the_child_that_it_waits_for(owner):
    session = await owner.session()
    job = await session.run("sh -c \"sh -c 'echo up; exec sleep 600'; :\"; :")
    await soon(job.output)
    leader = (await job.info()).pid
    family = processes.Census().family(leader, processes.mark_of(leader))
    assert len(family) == 3 and family[0].pid == leader
    assert [each.parent for each in family[1:]] == [each.pid for each in family[:-1]]
