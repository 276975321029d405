"""The lock by which plans take turns."""

import fcntl
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import GATE, eventually
from tests.writeback.repos import Repo, isolate


@pytest.fixture
def repo(monkeypatch):
    isolate(monkeypatch)
    return Repo.make()


FORKS_AND_DIES = f"""
import os
from callboard.writeback import git, recovery

with recovery.guarded(git.Repository.at("repo")):
    if not os.fork():
        open("forked", "w").close()
        os.system("{GATE}")
    os._exit(0)
"""


def test_a_fork_that_outlives_a_writer_does_not_keep_its_turn(repo):
    try:
        subprocess.run([sys.executable, "-c", FORKS_AND_DIES], check=True)
        eventually(Path("forked").exists)
        with open("repo/.git/callboard/guard") as guard:
            fcntl.flock(guard, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finally:
        Path("go").touch()
