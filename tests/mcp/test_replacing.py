"""`install` replaces several files as one."""

import os
import sys

from tests import warm
from tests.mcp.setting_up import home, put, snapshot  # noqa: F401
from tests.mcp.test_install import LOCAL

CROSSED = f"""
import runpy, sys
from pathlib import Path

def edit_the_last_as_the_first_is_replaced(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".mcp.json"):
        Path({LOCAL!r}).write_text('{{"theirs": 2}}')
sys.addaudithook(edit_the_last_as_the_first_is_replaced)
sys.argv = ["callboard", "install", "claude"]
runpy.run_module("callboard")
"""


def test_a_file_that_changes_meanwhile_undoes_those_already_replaced(home):  # noqa: F811
    put(".mcp.json", "{}")  # Which also needs a note, in a new folder of the home.
    put(LOCAL, '{"theirs": 1}')
    before, program = snapshot(), put("../crossed.py", CROSSED)
    done = warm.run([sys.executable, str(program.resolve())])
    program.unlink()
    assert done.returncode != 0
    assert "just changed" in done.stderr
    assert snapshot() == before | {f"../project/{LOCAL}": b'{"theirs": 2}'}
    assert (sorted(os.listdir()), os.listdir(home)) == ([".claude", ".mcp.json"], [])
