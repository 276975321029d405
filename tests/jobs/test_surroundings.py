"""A command has what its caller has, whoever started the keeper, and is set up for no person."""

import os
import resource
import subprocess
import sys

import pytest
import trio

import callboard
from tests.support import CALLBOARD, GATE, cli, eventually, lines_of

LOOK = "nice; nproc; ulimit -Sn; ulimit -Hn; umask"
LESS = ["nice", "-n", "5", "taskset", "-c", "0", "prlimit", "--nofile=300:400"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="taskset and prlimit are Linux's")


def output_of(*argv):
    return subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def start_the_keeper(launch, *wrapper):
    launch([*wrapper, CALLBOARD, "run", f"echo $PPID > keeper; {GATE}"])
    eventually(lambda: lines_of("keeper"))


@on_linux
def test_a_caller_with_less_than_the_keeper_passes_that_on_and_to_no_other(launch):
    start_the_keeper(launch)
    less = output_of(*LESS, CALLBOARD, "run", "-j", "1", LOOK, "no-such-program")
    assert less.stdout == output_of(*LESS, "bash", "-c", LOOK).stdout
    assert cli("run", LOOK).stdout == output_of("bash", "-c", LOOK).stdout


@on_linux
def test_a_caller_with_more_than_the_keeper_gets_it_or_is_told_why_not(launch):
    powerless = ["setpriv", "--bounding-set=-sys_nice,-sys_resource"] * (os.getuid() == 0)
    start_the_keeper(launch, *powerless, *LESS, "--nice=0")
    done = cli("run", LOOK)
    niceness, cpus, soft, hard, _ = done.stdout.split()
    assert (done.returncode, int(cpus)) == (0, len(os.sched_getaffinity(0)))
    assert (soft, hard) == ("400", "400")
    assert f"niceness {niceness}, not {os.nice(0)}" in done.stderr
    assert f"RLIMIT_NOFILE 400, not {resource.getrlimit(resource.RLIMIT_NOFILE)[0]}" in done.stderr


async def test_a_command_with_other_limits_is_in_all_else_a_command(session):
    await (await session.run("true")).wait()
    held = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (held[0] - 1, held[1]))
    try:
        job = await session.run("ulimit -Sn; cat; yes | head -1; setsid sleep 600 &", stdin=True)
        missing = await session.run(["no-such-program"])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, held)
    await job.write("fed\n")
    await job.close_stdin()
    assert (await job.wait()).leftovers
    assert await job.output() == f"{held[0] - 1}\nfed\ny\n"
    assert (await missing.wait()).error.type == "FileNotFoundError"


async def test_what_python_prints_is_seen_at_once(session, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    job = await session.run([sys.executable, "-c", "import time; print('ready'); time.sleep(600)"])
    assert (await session.wait(job.printed("ready"), timeout=20)).ok


async def test_git_opens_no_editor_and_asks_no_question(owner, monkeypatch):
    for name in ("GIT_EDITOR", "GIT_TERMINAL_PROMPT"):
        monkeypatch.delenv(name, raising=False)
    git = "git -c user.name=a -c user.email=a@example.com -c core.editor='touch ../opened;:'"
    job = await (await owner.session()).run(
        f"git init -q repo && cd repo && {git} commit --allow-empty; "
        "echo url=https://example.com | git -c credential.helper= credential fill"
    )
    assert not (await job.wait()).ok
    assert not await trio.Path("opened").exists()
    assert "terminal prompts disabled" in await job.output()


async def test_the_caller_can_say_otherwise(session, monkeypatch):
    monkeypatch.setenv("PAGER", "less")
    monkeypatch.setenv("GIT_EDITOR", "mine")
    job = await session.run(
        "echo $PAGER $GIT_EDITOR $EDITOR ${PYTHONUNBUFFERED-unset}",
        env={"EDITOR": "ed", "PYTHONUNBUFFERED": None},
    )
    await job.wait()
    assert await job.output() == "cat mine ed unset\n"


async def test_a_process_job_is_set_up_in_the_same_way(owner, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    job = await (await owner.session()).spawn(os.getenv, "PYTHONUNBUFFERED", process=True)
    assert await job.result() == "1"


async def test_raw_output_refuses_a_gap_that_nobody_asked_for(owner):
    job = await (await owner.session()).run("head -c 20000000 /dev/zero")
    await job.wait()
    with pytest.raises(callboard.CallboardError, match="max_output"):
        await job.raw_output()
