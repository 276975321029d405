import sys
from pathlib import Path

from tests import warm

EXAMPLE = Path(__file__).parents[2] / "examples" / "long_task.py"


def test_three_sessions_advance_a_task_in_turn_and_version_2_comes_back():
    done = warm.run([sys.executable, EXAMPLE])
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "ann wrote install.md: version 2",
        "bob wrote configure.md: version 3",
        "cat wrote deploy.md: version 4",
        "Version 2 has: install.md",
    ]
    [page] = Path("callboard-workspaces").glob("*/*.md")
    assert page.read_text() == "# Install\n\nBy ann.\n"
