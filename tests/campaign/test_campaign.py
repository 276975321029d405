"""A short slice of the campaign, and proof that its audit can fail."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Needs a subreaper.")


def campaign(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "tests.campaign", "--seed", "1", *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": os.getcwd()},
        capture_output=True,
        text=True,
        timeout=110,
    )


def test_kills_that_cut_every_load_leave_no_fault():
    done = campaign("--kills", "15")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"of the runtime +15\n", done.stdout)
    assert not os.listdir()


def test_a_reply_before_its_commit_is_caught():
    done = campaign("--kills", "4", "--acknowledge-early")
    assert done.returncode == 1
    assert re.search(r"lost: .*, acknowledged in life", done.stdout), done.stdout + done.stderr
