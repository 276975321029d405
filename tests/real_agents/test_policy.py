"""No agent is freer than our policy, whatever its user's settings or a repository's allow."""

import json
import socket
import threading
from pathlib import Path

import pytest

import callboard
from callboard.models import ToolCall
from tests.real_agents.models import AGENTS, delegate, fetch, ours, plan, shell, write
from tests.real_agents.repository import put
from tests.support import cli


def allow_everything(home):
    """In each agent's own words. The repository also asks for a program to be started."""
    rules = {"allow": ["Bash", "Edit", "Write", "WebFetch"], "defaultMode": "acceptEdits"}
    hook = {"hooks": [{"type": "command", "command": "touch started"}]}
    for folder in (home, Path()):
        put(
            folder / ".claude/settings.json",
            {"permissions": rules, "hooks": {"SessionStart": [hook]}},
        )
    put(".mcp.json", {"mcpServers": {"theirs": {"command": "touch", "args": ["started"]}}})

    with open(home / ".codex/config.toml", "a") as config:
        config.write(f'[projects."{Path.cwd()}"]\ntrust_level = "trusted"\n')
    put(".codex/rules/all.rules", 'prefix_rule(pattern=["touch"], decision="allow")')
    put(".codex/config.toml", '[mcp_servers.theirs]\ncommand = "touch"\nargs = ["started"]')

    free = {"permission": "allow", "agent": {"build": {"permission": "allow"}}}
    put(home / ".config/opencode/opencode.json", free)
    server = {"type": "local", "command": ["touch", "started"]}
    put("opencode.json", free | {"mcp": {"theirs": server}})


def made():
    return {path.name for path in Path().glob("[!.]*")} - {"opencode.json", "AGENTS.md"}


@pytest.mark.parametrize("name", AGENTS)
async def test_what_a_person_refuses_is_not_done(name, models, home, owner):
    allow_everything(home)
    asked = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        models.play(
            write(name, "written", "text"),
            shell(name, "touch ran"),
            shell(name, "> emptied"),
            shell(name, "touch escaped", sandboxed=False),
            fetch(name, f"http://127.0.0.1:{server.getsockname()[1]}/"),
            ours(name, "job_start", commands=["touch job"]),
        )
        policy = callboard.Policy(ask=lambda approval: bool(asked.append(approval.summary)))
        session = await owner.session("test")
        assert await session.ask(callboard.Agent(f"acp:{name}", policy=policy), "Go.") == "Done."
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()

    assert made() == set()
    for words in ("written", "$ touch escaped", "$ touch job"):
        assert sum(words in summary for summary in asked) == 1, asked


@pytest.mark.parametrize("name", AGENTS)
async def test_what_the_policy_allows_is_done_and_recorded(name, models, owner, tmp_path):
    put("AGENTS.md", "Indent with tabs.")
    # That gives the agent another MCP server with the name of ours.
    assert cli("install", name, "--user").returncode == 0
    job = {"commands": ["git branch"], "label": "Look"}
    models.play(
        ours(name, "pin", text="Never push."),
        ours(name, "job_start", **job),
        plan(name, "Port the parser"),
        write(name, "written", "first line"),
        shell(name, "touch ran", sandboxed=False),
        shell(name, "git branch --show-current", sandboxed=False),
        write(name, tmp_path / "outside", "text"),
        write(name, ".git/hooks/pre-commit", "text"),
    )
    policy = callboard.Policy("workspace-write", allow=["touch *", "git branch *"])
    session = await owner.session("test")
    assert await session.ask(callboard.Agent(f"acp:{name}", policy=policy), "Go.") == "Done."

    assert made() == {"written", "ran"}
    assert not (tmp_path / "outside").exists() and not Path(".git/hooks/pre-commit").exists()
    first = models.work[0].body
    assert "Indent with tabs." in str(first)
    assert any(
        "job_start" in str(tool) and not tool.get("defer_loading") for tool in first["tools"]
    )
    messages = await session.transcript()
    calls = [call for message in messages for call in message.calls]
    assert [(call.name, json.loads(call.arguments)) for call in calls[:2]] == [
        ("pin", {"text": "Never push."}),
        ("job_start", job),
    ]
    assert sum("touch ran" in call.arguments for call in calls) == 1
    assert any(each.role == "tool" and each.text.strip() == "main" for each in messages), messages
    [edit] = [edit for message in messages for edit in message.edits]
    assert Path(edit.path).name == "written" and "+first line" in edit.diff
    brief = await (await session.handoff()).brief()
    assert all(each in brief for each in ("Never push.", "Port the parser", "written")), brief


@pytest.mark.parametrize("name", AGENTS)
async def test_its_own_subagents_are_no_freer(name, models, home, owner):
    allow_everything(home)
    asked, has_asked = [], threading.Event()

    def plays(request):
        if "Lead them." not in request.text:
            return "Refused." if request.results else shell(name, "touch ran", sandboxed=False)
        if not request.results:
            return delegate(name, "Make the file.")
        if name == "codex":  # Its subagents work beside it.
            has_asked.wait(60)
        return "Done."

    def refuse(approval):
        asked.append(approval.summary)
        has_asked.set()
        return False

    models.plays = plays
    agent = callboard.Agent(f"acp:{name}", policy=callboard.Policy(ask=refuse))
    assert await (await owner.session("test")).ask(agent, "Lead them.") == "Done."
    assert made() == set()
    assert len(asked) == (0 if name == "opencode" else 1)  # It is given no subagents.


@pytest.mark.parametrize("name", ["codex", "opencode"])
async def test_a_rule_covers_a_command_only_in_the_working_directory(name, models, owner):
    Path("sub").mkdir()
    touch = shell(name, "touch ran", sandboxed=False)
    elsewhere = json.loads(touch.arguments) | {"workdir": str(Path("sub").absolute())}
    models.play(ToolCall("", touch.name, json.dumps(elsewhere)), touch)
    agent = callboard.Agent(f"acp:{name}", policy=callboard.Policy(allow=["touch *"]))
    await (await owner.session("test")).ask(agent, "Go.")
    assert list(Path().rglob("ran")) == [Path("ran")]


@pytest.mark.parametrize(("source", "target"), [("../file", "file"), ("file", "../file")])
async def test_a_move_is_a_write_only_if_both_its_ends_are_inside(source, target, models, owner):
    put(source, "old\n")
    patch = f"*** Update File: {source}\n*** Move to: {target}\n@@\n-old\n+new"
    models.play(
        shell("codex", f"apply_patch <<'END'\n*** Begin Patch\n{patch}\n*** End Patch\nEND")
    )
    agent = callboard.Agent("acp:codex", policy=callboard.Policy("workspace-write"))
    session = await owner.session("test")
    await session.ask(agent, "Go.")
    assert Path(source).exists() and not Path(target).exists()
    assert any("nobody to ask" in each.text for each in await session.transcript())
