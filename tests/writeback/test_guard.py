"""The lock by which plans take turns."""

import fcntl
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import GATE, eventually, script
from tests.writeback.repos import Repo, isolate


@pytest.fixture
def repo(monkeypatch):
    isolate(monkeypatch)
    return Repo.make()


FORKS_AND_DIES = f"""
async with trio.open_nursery() as nursery:
    nursery.start_soon(Repo("repo").apply, rt)
    await soon(lambda: is_about_to_move_the_branch() and is_waiting_for_git())
    if not os.fork():
        open("forked", "w").close()
        os.system("{GATE}")
    os._exit(0)
"""
PRELUDE = f"""
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
import psutil, traceback
from contextlib import suppress
from tests.support import soon
from tests.writeback.repos import Repo

def is_about_to_move_the_branch():
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "update-ref" in child.cmdline():
                return True

def is_waiting_for_git():
    frames = (each for top in sys._current_frames().values() for each in traceback.walk_stack(top))
    return any(frame.f_code.co_name == "communicate" for frame, _ in frames)
"""


def is_free(path):
    with open(path) as guard, suppress(BlockingIOError):
        fcntl.flock(guard, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@pytest.mark.slow
def test_a_fork_that_outlives_a_writer_does_not_keep_its_turn(repo):
    repo.sign_with("cd ..; until [ -e forked ] || [ -e go ]; do sleep 0.05; done")
    try:
        subprocess.run(script(FORKS_AND_DIES, prelude=PRELUDE), check=True)
        eventually(Path("forked").exists)
        eventually(lambda: is_free("repo/.git/callboard/guard"))  # Once its Git has ended.
    finally:
        Path("go").touch()
