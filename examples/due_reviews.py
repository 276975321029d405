"""A schedule starts a tutor in a new process. It reads what is due, and writes one commit.

It works on a sample learner in a temporary folder, with a scripted model, so it needs no key. For
a real learner, pass a model's name to `Agent`, and give the schedule a `cron` line and a `zone`.
"""

import re
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import trio

import callboard
from callboard.models import Prompt, ScriptedModel, ToolCall, call

SAMPLE = {
    "AGENTS.md": "# Tutor\n",
    "automation.md": "# Automation\n",
    "dashboard.md": "# Dashboard\n",
    "learner-profile.md": "# Profile\n",
    "gitlearnos.yml": """\
mode: safe-auto
identity: {repo_id: ada-calculus, role: learner, kind: learner-repository, template: false}
setup:
  completed_at: 2025-01-06
  answers: {goal: Pass the exam, subject: calculus, material: Lecture notes, rag_choice: declined}
""",
    "subjects/calculus/goals/main-goal.md": "# Pass the exam\n\nStatus: active\n",
    "subjects/calculus/models/chain-rule.md": (
        "# The chain rule\n\nModel ID: chain-rule\n\nNext review: 2025-01-13\n"
    ),
}


def reply(prompt: Prompt) -> str | ToolCall:
    last = prompt.messages[-1]
    if last.role == "user":
        return call("learning_status")
    if last.is_error or prompt.messages[-2].calls[0].name == "learning_apply":
        return last.text
    due = re.search(r"^Due \S+ subjects/([\w-]+)/\w+/([\w-]+)\.md", last.text, re.MULTILINE)
    base = re.search(r"\b[0-9a-f]{40,}\b", last.text)
    if not due or not base:
        return "Nothing is due."
    (subject, topic), today = due.groups(), datetime.now(UTC).date()
    about = {"subject": subject, "id": f"{topic}-{today}"}
    gap = {"title": f"Overdue: {topic}", "body": "Recall has not been checked since it fell due."}
    steps = f"Explain it without notes.\n\nNext review: {today + timedelta(days=3)}"
    review = {"title": f"Review of {topic}", "body": steps}
    operations = [{"kind": "gap", **about, **gap}, {"kind": "review", **about, **review}]
    return call("learning_apply", baseRevision=base[0], operations=operations)


async def tutor() -> None:
    """All that it knows comes from the store and the repository."""
    async with callboard.connect(".callboard") as rt:
        session = await rt.session("tutor")
        agent = callboard.Agent(ScriptedModel(reply), tools=["learning"])
        print(await session.ask(agent, "Prepare the reviews that are due."))


async def main(root: Path) -> None:
    async with callboard.open_runtime(root / ".callboard") as rt:
        session = await rt.session("clock")
        command = [sys.executable, str(Path(__file__).resolve()), "tutor"]
        schedule = await session.schedule(command=command, after=0.1, cwd=root)
        await session.wait(schedule)
        (started,) = await session.jobs()
        job = await rt.job(started.id)
        outcome = await session.wait(job)
        print(await job.output(), flush=True)
    if not outcome.ok:
        sys.exit(1)


def git(root: Path, *arguments: str) -> None:
    subprocess.run(["git", "--no-pager", *arguments], cwd=root, check=True)


def write_sample(root: Path) -> None:
    for path, text in SAMPLE.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    git(root, "init", "--quiet")
    git(root, "config", "user.name", "Sample learner")
    git(root, "config", "user.email", "learner@example.com")
    git(root, "config", "commit.gpgsign", "false")
    git(root, "add", ".")
    git(root, "commit", "--quiet", "--message", "Set up")


if __name__ == "__main__":
    if sys.argv[1:] == ["tutor"]:
        trio.run(tutor)
    else:
        with tempfile.TemporaryDirectory() as folder:
            write_sample(root := Path(folder))
            trio.run(main, root)
            git(root, "log", "--reverse", "--name-status", "--format=%s")
