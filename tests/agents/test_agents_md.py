"""An agent reads its project's AGENTS.md."""

import os
from pathlib import Path

import pytest

import callboard
from callboard.models import ScriptedModel, call


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture
async def told(owner):
    """Gives the system prompt of an agent, and what its observer heard of the context."""

    async def ask(**options):
        model, seen = ScriptedModel(lambda _: "Done."), []
        agent = callboard.Agent(model, "Be brief.", observe=seen.append, **options)
        await (await owner.session("test")).ask(agent, "Go.")
        return model.last_prompt.system, " ".join(e.text for e in seen if e.kind == "context")

    return ask


async def test_it_reads_from_the_root_of_the_repository_down_and_no_further(told):
    folders = {".": "ABOVE", "repo": "ROOT", "repo/a": "NEAR", "repo/b": "BESIDE"}
    write({f"{folder}/AGENTS.md": text for folder, text in folders.items()})
    assert "ROOT" not in (await told(cwd="repo/a"))[0], "with no repository, only its own folder"
    write({"repo/.git": "gitdir: elsewhere"})
    system, notices = await told(cwd="repo/a")
    assert system.index("Be brief.") < system.index("ROOT") < system.index("NEAR")
    assert ("ABOVE" in system, "BESIDE" in system, notices) == (False, False, "")
    assert "NEAR" not in (await told(cwd="repo/a", agents_md=False))[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_from_windows_reads_the_same(told, encoding):
    write({"AGENTS.md": "# Café\n\nUse tabs.\n"})
    plain = await told()
    write({"AGENTS.md": "# Café\r\n\r\nUse tabs.\r\n".encode(encoding)})
    assert await told() == plain
    assert "# Café\n\nUse tabs." in plain[0]


async def test_the_nearest_has_the_room_and_a_cut_is_told_to_both(told):
    write({".git/HEAD": "", "AGENTS.md": "é" * 500_000, "a/AGENTS.md": "NEAR"})
    system, notices = await told(cwd="a", tools=[])
    assert 32 << 10 < len(system.encode()) < 34 << 10
    assert ("NEAR" in system, "Cut short" in system, "32 KiB" in notices) == (True, True, True)


async def test_a_link_is_followed_only_inside_the_workspace(told, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2-hunter2-hunter2")
    write(
        {"private": "LEAK", "w/.git/config": "LEAK", "w/CLAUDE.md": "Use hunter2-hunter2-hunter2"}
    )
    link = Path("w/AGENTS.md")
    for target in ("../private", ".git/config"):
        link.symlink_to(target)
        system, notices = await told(cwd="w")
        assert "LEAK" not in system
        assert "leads out of the workspace" in notices
        link.unlink()
    os.mkfifo(link)
    assert "not a file" in (await told(cwd="w"))[1]
    link.unlink()
    link.symlink_to("CLAUDE.md")
    assert "Use [redacted]" in (await told(cwd="w"))[0]


async def test_a_deeper_one_comes_once_with_the_first_file_below_it(session):
    write({"a/AGENTS.md": "DEEP", "a/b/one": "1", "a/two": "2", "three": "3"})
    reads = [call("file_read", path=path) for path in ("three", "a/b/one", "a/two")]
    await session.ask(callboard.Agent(ScriptedModel([reads, "Done."]), tools=["files"]), "Go.")
    results = [each.text for each in await session.transcript() if each.role == "tool"]
    assert ["DEEP" in each for each in results] == [False, True, False]


async def test_a_successor_reads_it_again(session):
    write({"AGENTS.md": "FIRST"})
    systems = []

    def script(prompt):
        if prompt.purpose == "summary":
            return "So far."
        systems.append(prompt.system)
        write({"AGENTS.md": "SECOND"})
        return call("handoff") if len(systems) == 1 else "Done."

    await session.ask(callboard.Agent(ScriptedModel(script), tools=["agents"]), "Go.")
    assert ("FIRST" in systems[0], "SECOND" in systems[-1]) == (True, True)
