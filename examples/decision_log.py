"""A decision log in Git: a script adds a record, then an agent adds one that needs approval.

It works in a temporary repository. The model is scripted, so it needs no key.
"""

import subprocess
import tempfile
import textwrap
from pathlib import Path

import trio
from pydantic import BaseModel, Field

import callboard
from callboard.models import ScriptedModel, call
from callboard.writeback import Kind, Records


class Decision(BaseModel):
    """A choice that was made, and why."""

    id: str = Field(pattern=r"^[a-z0-9-]+$")
    title: str
    reason: str


def render(decision: Decision) -> str:
    return f"# {decision.title}\n\n{decision.reason}"


def git(root: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", root, *arguments], text=True)


def create_repository(root: Path) -> None:
    (root / "writeback.yml").write_text("mode: safe-auto\n")
    git(root, "init", "--quiet")
    git(root, "config", "user.name", "Example")
    git(root, "config", "user.email", "example@example.com")
    git(root, "config", "commit.gpgSign", "false")
    git(root, "add", ".")
    git(root, "commit", "--quiet", "--no-verify", "-m", "Begin the log")


async def main(root: Path) -> None:
    log = Records("decisions", [Kind(Decision, "decisions/{id}.md", render)], root=root)
    async with callboard.open_runtime(None) as rt:
        session = await rt.session("architect")

        first = Decision(id="sqlite", title="Use SQLite", reason="It needs no server.")
        receipt = await session.apply(log, [first], base=(await session.standing(log)).revision)
        print(f"The script's plan: {receipt.status}")

        await trio.Path(root, "writeback.yml").write_text("mode: manual\n")
        second = {"id": "wal", "title": "Use WAL", "reason": "Readers must not block the writer."}
        proposing = call("decisions_apply", base=receipt.commit, changes=[{"decision": second}])
        agent = callboard.Agent(ScriptedModel([proposing, "I have proposed it."]), tools=[log])
        await session.ask(agent, "Record that we use WAL.")

        (approval,) = await session.approvals()
        assert approval.plan
        print(f"The agent's plan: {(await session.receipt(approval.plan)).status}")
        print(textwrap.indent(approval.summary, "  | ", lambda line: True))

        await rt.approve(approval.id)  # A person does this on the page, or by `callboard approve`.
        print(f"Once approved: {(await session.receipt(approval.plan)).status}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        create_repository(Path(folder))
        trio.run(main, Path(folder))
        print("History:")
        print(git(Path(folder), "log", "--format=  %s"), end="")
