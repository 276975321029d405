"""Finds a test's own keeper, and crashes a runtime under it."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from tests.support import eventually, is_alive, run_script


def gated(gate="gate"):
    """Shell that waits for a file, or for the end of the test."""
    return f"until [ -e {gate} ] || [ -e over ]; do sleep 0.02; done"


def keepers_under(folder):
    """The pids of the keepers whose store is in `folder`."""
    return [
        process.pid
        for process in psutil.process_iter(["cmdline"])
        if any("callboard.keeper.main" in word for word in process.info["cmdline"] or ())
        and any(Path(word).is_relative_to(folder) for word in process.info["cmdline"])
    ]


def kill(pid):
    os.kill(int(pid), signal.SIGKILL)
    eventually(lambda: not is_alive(pid))


def crash_after(body, **options):
    done = run_script(f"{body}\ncrash()", **options)
    assert done.returncode == -signal.SIGKILL, done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def no_keeper_is_left(tmp_path):
    yield
    (tmp_path / "over").touch()
    eventually(lambda: not keepers_under(tmp_path))
