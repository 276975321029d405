import shlex
import subprocess
import sys
from pathlib import Path

from tests import warm
from tests.support import eventually, lines_of

EXAMPLE = Path(__file__).parents[2] / "examples/agents_as_jobs.py"
AGENT = """
top=$(dirname "$0")
printf '%s\\n' "$2" >> "$top/ledger"
until [ -e "$top/go" ]; do sleep 0.05; done
[ "$2" = --refuse ] && { echo I will not >&2; exit 1; }
printf '%s\\n' "$2" | tee -a old.txt > new.txt
echo I have done it
"""


def git(*words):
    person = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", "project", *person, *words], text=True)


def test_each_agent_runs_once_in_its_own_worktree_through_a_crash(launch, tmp_path):
    Path("the agent.sh").write_text(AGENT)
    Path("project").mkdir()
    Path("project/old.txt").write_text("as it was\n")
    git("init", "--quiet")
    git("add", "old.txt")
    git("commit", "--quiet", "--message", "Begin")
    prompts = ["it's $(echo not) `a` *; shell", "--refuse"]
    argv = [sys.executable, EXAMPLE, shlex.join(["sh", str(tmp_path / "the agent.sh")]), *prompts]

    first = launch(argv, cwd="project")
    eventually(lambda: len(lines_of("ledger")) == 2)
    first.kill()
    first.wait()
    Path("go").touch()
    done = warm.run(argv, cwd="project")

    assert done.returncode == 1, done.stderr
    assert sorted(lines_of("ledger")) == sorted(prompts)
    _, willing, unwilling = done.stdout.split("== ")
    assert willing.startswith(f"succeeded: {prompts[0]}\n")
    for part in ("I have done it", "+++ b/new.txt", f" as it was\n+{prompts[0]}\n"):
        assert part in willing
    assert unwilling.startswith("failed: --refuse\n")
    assert unwilling.endswith("I will not\n\nNo changes.\n\n")
    assert git("status", "--porcelain") == ""
    assert len(git("worktree", "list").splitlines()) == 3
