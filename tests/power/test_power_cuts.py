"""A sample of power cuts, and proof that the audit catches an fsync that is taken out."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import callboard
from tests.support import installed

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="Needs /proc and LD_PRELOAD."),
]


def cut_power(*arguments):
    installed("gcc")
    return subprocess.run(
        [sys.executable, "-m", "tests.power", *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": os.getcwd()},
        capture_output=True,
        text=True,
        timeout=110,
    )


def test_nothing_acknowledged_is_lost():
    done = cut_power("--items", "2", "--cuts", "40")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("40 of ")


@pytest.mark.parametrize(
    ("file", "present", "removed", "fault"),
    [
        ("journal.py", "synchronous = FULL", "synchronous = OFF", r"lost: job\.queued of"),
        ("files.py", "if sync:", "if False:", r"lost: .*/page holds b''"),
        (
            "files.py",
            "(path)\n    sync_folder(path.parent)",
            "(path)",
            "lost: the copy of the brief",
        ),
        ("disk.py", "        self._sync_files()\n", "", "lost: the environment"),
    ],
    ids=["the journal", "the atomic writer's file", "its folder", "an environment"],
)
def test_a_missing_fsync_is_caught(file, present, removed, fault, tmp_path):
    copy = shutil.copytree(Path(callboard.__file__).parent, tmp_path / "source/callboard")
    text = (path := copy / "kernel" / file).read_text()
    assert text.count(present) == 1
    path.write_text(text.replace(present, removed))
    done = cut_power("--items", "2", "--cuts", "1", "--source", copy.parent)
    assert done.returncode == 1
    assert re.search(fault, done.stdout), done.stdout + done.stderr
