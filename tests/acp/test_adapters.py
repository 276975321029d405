"""An agent that cannot be held to the policy is not started."""

import os
from pathlib import Path

import pytest

import callboard
from callboard.models import ModelError
from tests.acp.scripted import Scripted, agent_for
from tests.agents.scripting import asking
from tests.support import cli_json, soon


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Puts a program on a PATH that has no real agent."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))

    def install(program, command):
        (folder / program).write_text(f"#!/bin/sh\nPATH={os.defpath}\n{command}\n")
        (folder / program).chmod(0o755)
        return folder / program

    return install


@pytest.fixture
def codex(installed, tmp_path):
    outside = Scripted(tmp_path)
    outside.path = installed("codex-acp", f"exec {outside.name.removeprefix('acp:')}")
    Path("rules").mkdir()
    return outside


def modes_set(outside):
    return [each["modeId"] for each in outside.received("session/set_mode")]


async def test_a_missing_agent_comes_with_the_command_that_installs_it(own_session, installed):
    with pytest.raises(callboard.CallboardError, match="npm install --global opencode-ai"):
        await own_session.ask(callboard.Agent("acp:opencode"), "Go.")


async def test_an_error_that_codex_says_as_text_is_no_answer(own_session, installed, tmp_path):
    status = {"codex": {"threadStatus": {"type": "systemError"}}}
    failed = {"update": {"sessionUpdate": "session_info_update", "_meta": status}}
    outside = Scripted(tmp_path, ["Porting.", failed, "The model is retired.\n\n"], ["Ported."])
    installed("codex-acp", f"exec {outside.name.removeprefix('acp:')}")
    with pytest.raises(ModelError, match=r"^The model is retired\.$"):
        await own_session.ask(callboard.Agent("acp:codex"), "Go.")
    assert await own_session.ask(callboard.Agent("acp:codex")) == "Ported."


async def test_gemini_is_refused_below_full_permissions(own_session, installed):
    installed("gemini", "touch started")
    with pytest.raises(callboard.CallboardError, match="cannot be held to the permissions 'ask'"):
        await own_session.ask(callboard.Agent("acp:gemini"), "Go.")
    assert not Path("started").exists()


async def test_another_agent_is_put_in_its_mode_that_asks(own_session, tmp_path):
    outside = Scripted(tmp_path, modes=["yolo", "default"])
    await own_session.ask(agent_for(outside, "full"), "Go.")
    assert modes_set(outside) == []
    await own_session.ask(agent_for(outside, "ask"), "Go on.")
    assert modes_set(outside) == ["default"]


async def test_another_agent_with_no_such_mode_is_not_prompted(own_session, tmp_path):
    outside = Scripted(tmp_path, modes=["auto", "yolo"])
    with pytest.raises(callboard.CallboardError, match=r"none of its modes .* auto"):
        await own_session.ask(agent_for(outside, "workspace-write"), "Go.")
    assert outside.prompts == []


@pytest.mark.parametrize(
    "rule",
    [
        'prefix_rule(pattern=["git", "push"], decision="allow")',
        'prefix_rule(pattern=["git", ["pull", "push"]])',
        'prefix_rule(pattern=["make"])',
        'network_rule(host="example.invalid", protocol="https", decision="allow")',
        '[prefix_rule(pattern=[each]) for each in ["rm"]]',
    ],
)
async def test_codex_is_refused_if_its_users_rules_allow_more(own_session, codex, rule):
    Path("rules/default.rules").write_text(f"# Mine\n{rule}\n")
    agent = callboard.Agent("acp:codex", policy=callboard.Policy(allow=["git pull *", "make"]))
    with pytest.raises(callboard.CallboardError, match=r"line 2 of .*default\.rules"):
        await own_session.ask(agent, "Go.")
    assert codex.pids == []


async def test_codex_is_kept_read_only_even_when_named_by_its_path(own_session, codex):
    rules = [
        'prefix_rule(pattern=["git", "pull"])',
        'prefix_rule(pattern=["rm"], decision="prompt")',
    ]
    Path("rules/default.rules").write_text("\n".join(rules), "utf-8-sig", newline="\r\n")
    policy = callboard.Policy("workspace-write", allow=["git *"])
    await own_session.ask(callboard.Agent(f"acp:{codex.path}", policy=policy), "Go.")
    assert modes_set(codex) == ["read-only"]


@pytest.mark.slow
def test_doctor_tells_a_missing_agent_from_a_broken_one(installed):
    installed("codex-acp", "echo 'node: not found' >&2; exit 127")
    found = {each["check"]: each for each in cli_json("doctor")["checks"]}
    assert (found["acp:claude"]["status"], found["acp:codex"]["status"]) == ("note", "fault")
    assert (
        "npm install --global @agentclientprotocol/claude-agent-acp" in found["acp:claude"]["mend"]
    )
    assert "node: not found" in found["acp:codex"]["detail"]


async def test_a_misspelt_name_is_answered_with_the_known_ones(own_session, installed):
    with pytest.raises(callboard.CallboardError, match=r"cluade .* acp:claude, acp:codex"):
        await own_session.ask(callboard.Agent("acp:cluade"), "Go.")


@pytest.mark.parametrize("name", ["codex", "codx"])
async def test_a_fallback_that_could_not_start_is_refused_at_once(
    own_session, installed, tmp_path, name
):
    outside = Scripted(tmp_path)
    with pytest.raises(callboard.CallboardError, match=f"{name}.* is not on PATH"):
        await own_session.ask(agent_for(outside, fallback=f"acp:{name}"), "Go.")
    assert outside.prompts == []


@pytest.mark.slow
async def test_opencode_may_die_while_its_context_is_counted(own_session, installed, tmp_path):
    work = [*[{"tool": "Read"}] * 10, {"until": "never"}]
    count = {"when": "measuring your context", "steps": [{"exit": 3}]}
    outside = Scripted(tmp_path, count, work, ["Finished."])
    installed("opencode", f"exec {outside.name.removeprefix('acp:')}")
    agent = callboard.Agent("acp:opencode", policy=callboard.Policy("full"))
    assert await own_session.ask(agent, "Go.") == "Finished."
    assert len(outside.pids) == 2


async def test_codex_is_warned_that_a_pause_may_have_cut_a_command_off(
    own_session, installed, tmp_path
):
    outside = Scripted(tmp_path, [{"touch": "begun"}, {"until": "never"}])
    installed("codex-acp", f"exec {outside.name.removeprefix('acp:')}")
    async with asking(own_session, callboard.Agent("acp:codex")):
        await soon(Path("begun").exists)
        await own_session.send("Turn left.", lane="steer")
    assert "may have begun" in outside.prompts[1]
