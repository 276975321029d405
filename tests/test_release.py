"""The examples and the manual's Python of the last release run unchanged.

That release's own tests know how to run each, so they are pointed at today's code.
"""

import os
import re
import subprocess
import sys

import pytest

from tests.fixtures.release import extract

# A file of that release's tests, and the words that select from it.
RUNNERS = {
    # The architecture page's sketch of a feature uses the kernel, whose names are private.
    "test_docs.py": "in_the_manual_runs and not architecture",
    "test_examples.py": "",
    "agent/test_providers.py": "an_example_loop",
    "agent/test_subagents.py": "example",
    "handoff/test_providers.py": "example",
    "learning/test_examples.py": "",
    "mcp/test_agents_as_jobs.py": "",
    "surfaces/feed/test_described.py": "an_example_watcher",
    "surfaces/hosts/test_programs.py": "the_example_runs",
    "tasks/test_example.py": "",
    "teams/test_example.py": "",
    "ui/test_learning.py": "the_example_shows",
    "writeback/test_records.py": "example",
}
# Its agents edit tracked files before it is killed, so it needs the changelog's step for resuming.
UPGRADE_STEPS = {"mcp/test_agents_as_jobs.py": {"CALLBOARD_RESUME": "keep"}}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return extract(
        tmp_path_factory.mktemp("release"), "docs", "examples", "tests", "pyproject.toml"
    )


@pytest.mark.parametrize(("file", "words"), RUNNERS.items(), ids=RUNNERS)
def test_what_the_release_showed_still_runs(release, file, words):
    runner = release / "tests" / file
    # These are private, and only for tests that are not selected. So is what the template imports.
    runner.write_text(
        re.sub(r"(?m)^from (scripts|callboard\.surfaces)\b.*", "", runner.read_text())
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", runner, "-k", words],
        cwd=release,
        env=os.environ | {"COLD_STARTS": "1"} | UPGRADE_STEPS.get(file, {}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
