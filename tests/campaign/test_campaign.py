"""A short slice of the campaign, and proof that its audit can fail."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.campaign.setups import SHARES
from tests.fixtures.release import extract
from tests.queues.servers import DevServer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Needs a subreaper.")
_PATIENCE_S = 300


def campaign(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "tests.campaign", "--seed", "1", *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": os.getcwd()},
        capture_output=True,
        text=True,
        timeout=_PATIENCE_S,
    )


KILLS = {
    "owner": 16,
    "attached": 3,
    "upkeep": 3,
    "crew": 2,
    "upgrade": 2,
    "frameworks": 2,
    "queues": 1,
}
"""A whole round of the first, and the start of a round of each other."""


@pytest.mark.timeout(_PATIENCE_S + 10)
@pytest.mark.parametrize("setup", SHARES)
def test_kills_leave_no_fault(setup, tmp_path_factory):
    # Each of these skips the test if the machine lacks what the set-up needs.
    if setup == "queues":
        DevServer()
    if setup == "upgrade":
        extract(tmp_path_factory.mktemp("release"), "README.md")
    done = campaign("--setup", setup, "--kills", str(KILLS[setup]))
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(rf"of the runtime +{KILLS[setup]}\n", done.stdout)
    assert not os.listdir()


def test_a_reply_before_its_commit_is_caught():
    done = campaign("--setup", "owner", "--kills", "4", "--acknowledge-early")
    assert done.returncode == 1
    assert re.search(r"lost: .*, acknowledged in life", done.stdout), done.stdout + done.stderr
