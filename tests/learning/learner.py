"""A learner's repository whose setup is complete, with one subject: `math`."""

import os
import subprocess
from pathlib import Path

SETTINGS = """\
protocol: 2.0-draft
mode: {mode}
identity:
  repo_id: algebra-notes
  role: learner
  kind: learner-repository
  template: false
setup:
  answers:
    goal: Pass the algebra exam
    subject: math
    material: The class textbook
    rag_choice: declined
  completed_at: 2026-01-05T09:00:00Z
"""


def git(root, *arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-C", root, *arguments]
    return subprocess.check_output(command, env=env, text=True).strip()


def put(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())


def commit(root, files):
    """Returns the new revision."""
    put(root, files)
    git(root, "add", "--", *files)
    git(root, "commit", "-qm", "Add notes")
    return git(root, "rev-parse", "HEAD")


def make_learner(folder, mode="safe-auto"):
    (root := Path(folder).resolve()).mkdir(parents=True, exist_ok=True)
    git(root, "init", "-q", "-b", "main", "--template=")
    with (root / ".git/config").open("a") as config:
        config.write("[user]\nname = Learner\nemail = learner@example.com\n")
        config.write("[commit]\ngpgSign = false\n[core]\nautocrlf = false\n")
    commit(
        root,
        {
            "gitlearnos.yml": SETTINGS.format(mode=mode),
            "dashboard.md": "# Dashboard\n",
            "automation.md": "# Automation\n",
            "AGENTS.md": "# Agents\n",
            "learner-profile.md": "# Profile\n",
            "subjects/math/goals/main-goal.md": "# Pass the algebra exam\n",
        },
    )
    return root
