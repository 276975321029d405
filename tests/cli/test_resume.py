"""`callboard run`, broken off and run again."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import warm
from tests.support import CALLBOARD, cli, cli_json, eventually, is_alive, lines_of

HELD = "echo $$ >> pids; cd ..; until [ -e gate ]; do sleep 0.01; done"
COMMANDS = [
    "echo good | tee -a ledger",
    "echo bad | tee -a ledger; exit 3",
    f"echo held | tee -a ledger; {HELD}; exit 4",
    "echo last | tee -a ledger",
]
RUN = ["run", "-j", "1", *COMMANDS]


@pytest.fixture(autouse=True)
def _beside_the_gate(_own_folder, monkeypatch):
    """Opening it would be a change, if it were under the working directory."""
    Path("project").mkdir()
    monkeypatch.chdir("project")


@contextmanager
def halfway(sigint=signal.SIG_DFL):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    if sigint == signal.SIG_DFL:
        options["foreground"] = True
    else:
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, sigint)
    with warm.start([CALLBOARD, *RUN], text=True, **options) as process:
        try:
            eventually(lambda: lines_of("pids"))
            yield process
        finally:
            Path("../gate").touch()
            process.kill()


def test_after_kill_9_each_job_runs_once_even_from_another_terminal():
    with halfway() as process:
        assert [job["status"] for job in cli_json("ps")][2:] == ["running", "queued"]
        process.kill()
        process.wait()
        assert is_alive(lines_of("pids")[0])
    done = cli(*RUN, env=os.environ | {"TERM": "another", "SSH_TTY": "/dev/pts/9"})
    assert done.returncode == 1
    assert done.stdout.split() == lines_of("ledger") == ["good", "bad", "held", "last"]
    assert "4 jobs (3 from an earlier run)" in done.stderr
    assert [job["exit_code"] for job in cli_json("ps")] == [0, 3, 4, 0]
    assert "Other runs" not in done.stderr
    cli(*RUN)
    assert len(lines_of("ledger")) == 8


def test_another_run_mentions_the_jobs_that_a_killed_one_left():
    with halfway() as process:
        process.kill()
        process.wait()
        other = cli("run", "true")
    assert (other.returncode, "such as job-3" in other.stderr) == (0, True)
    cli(*RUN)
    assert lines_of("ledger") == ["good", "bad", "held", "last"]


@pytest.mark.parametrize(
    ("stop", "sigint"),
    [(signal.SIGINT, signal.SIG_DFL), (signal.SIGTERM, signal.SIG_IGN)],
    ids=["ctrl-c", "sigterm in the background"],
)
def test_an_interrupt_ends_the_jobs_and_the_next_run_keeps_the_successes(stop, sigint):
    with halfway(sigint) as process:
        process.send_signal(stop)
        assert "again to continue" in process.communicate(timeout=60)[1]
        assert process.returncode == 130
        assert not is_alive(lines_of("pids")[0])
    assert "Kept" in cli("prune").stdout
    done = cli(*RUN)
    assert done.stdout.split() == ["good", "bad", "held", "last"]
    assert lines_of("ledger") == ["good", "bad", "held", "bad", "held", "last"]
