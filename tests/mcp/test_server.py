import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from mcp.shared.exceptions import MCPError

from tests.faults.test_descriptors import starved
from tests.mcp.talking import by_lines, start, talking
from tests.support import CALLBOARD


async def test_listing_the_tools_makes_no_store():
    async with talking() as talk:
        tools = {tool.name: tool for tool in (await talk.client.list_tools()).tools}
        assert "wait_create" in talk.client.instructions
    assert not os.listdir()
    assert {name.partition("_")[0] for name in tools} == {"job", "wait", "todo", "pin", "session"}
    hints = {name: tool.annotations for name, tool in tools.items()}
    assert {name for name in hints if hints[name].destructive_hint} == {
        "job_start", "job_retry", "job_cancel", "job_group", "wait_cancel",
    }  # fmt: skip
    assert {name for name in hints if hints[name].read_only_hint} == {
        "job_output", "job_list", "wait_create", "wait_list", "todo_list",
    }  # fmt: skip


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_job_runs_in_the_project_without_keys_or_the_hosts_identity(owner, store, mode):
    (project := Path("project").resolve()).mkdir()
    env = {"CLAUDE_PROJECT_DIR": str(project), "OPENAI_API_KEY": "sk-0123456789", "MINE": "kept"}
    async with talking("--store", store, mode=mode, env=env, name="My Agent") as talk:
        command = 'echo "$PWD $MINE [$OPENAI_API_KEY$CLAUDE_PROJECT_DIR]"'
        for _ in range(2):
            assert "job-1" in await talk.call("job_start", commands=[command], key="once")
        assert "1 succeeded" in await talk.call("wait_create", ids=["job-1"])
        assert await talk.read("callboard://jobs/job-1/output") == f"{project} kept []\n"
        assert "You are in my-agent." in await talk.call("session_resume")
        assert "job-2" not in await talk.call("job_list")


async def test_a_wrong_argument_names_its_field(owner, store):
    async with talking("--store", store) as talk:
        for tool, arguments, named in [
            ("job_start", {}, "commands:"),
            ("job_start", {"commands": ["true"], "limit": "many"}, "limit:"),
            ("wait_create", {"ids": ["job-1"], "mode": "some"}, "mode:"),
            ("job_list", {"colour": 1}, "colour:"),
            ("job_list", {"session": [7]}, "session:"),
            ("job_list", {"session": "a//b"}, "session:"),
            ("job_output", {"job_id": "job-9"}, "job-9"),
            ("job_begin", {}, "job_start"),
        ]:
            assert named in await talk.refused(tool, **arguments)


async def test_every_set_works_or_says_why_not(owner, store):
    async with talking("--store", store, "--tools", "all") as talk:
        tools = {tool.name: tool for tool in (await talk.client.list_tools()).tools}
        assert not tools.keys() & {"goal", "transcript_read"}
        assert not any(t.input_schema.keys() & {"oneOf", "anyOf", "allOf"} for t in tools.values())
        assert "acp:claude" in tools["subagent_start"].input_schema["properties"]["model"]["enum"]
        assert "does not clear or shrink your context" in tools["handoff"].description
        await talk.call("file_write", path="a.txt", content="hello")
        assert "hello" in await talk.call("file_read", path="a.txt")
        Path("a.txt").write_text("hello, and a person's words")
        assert "has changed since" in await talk.refused("file_write", path="a.txt", content="hi")
        await talk.call("task_create", name="port", goal="Port the parser.")
        assert "Port the parser." in await talk.call("task_advance", name="port")
        assert "session-" in await talk.call("context_health")
        assert "not a learner repository" in await talk.call("learning_status")
        made = await talk.call("schedule", action="create", prompt="Stretch.", after_s=0.01)
        woken = await talk.call("wait_create", ids=[made.split()[0]])
        assert "Stretch." in made.partition("\n")[2] + woken


async def test_a_job_gets_only_the_keys_that_a_person_has_passed_on(owner, store):
    env = {"ANTHROPIC_API_KEY": "sk-ant-0123456789", "OPENAI_API_KEY": "sk-9876543210"}
    command = "echo [$ANTHROPIC_API_KEY] [$OPENAI_API_KEY] | tee seen"
    async with talking("--store", store, "--pass-key", "ANTHROPIC_API_KEY", env=env) as talk:
        assert "[[redacted]] []" in await talk.call("job_start", commands=[command], wait_s=30)
        await talk.refused("job_start", commands=["env"], pass_key="OPENAI_API_KEY")
    assert Path("seen").read_text() == "[sk-ant-0123456789] []\n"
    with start("--pass-key", "sk-ant-0123456789", stderr=subprocess.PIPE) as server:
        refusal = server.communicate()[1]
    assert b"the name of its variable" in refusal
    assert b"0123456789" not in refusal


@pytest.mark.slow
@pytest.mark.parametrize("command", [["mcp"], ["agent", "Go.", "--model", "acp:cat"]])
@pytest.mark.parametrize("name", ["UNSET_API_KEY", "EMPTY_API_KEY"])
def test_a_key_that_is_not_set_cannot_be_passed_on(command, name, monkeypatch):
    monkeypatch.setenv("EMPTY_API_KEY", "")
    done = subprocess.run(
        [CALLBOARD, *command, "--pass-key", name], input="", capture_output=True, text=True
    )
    assert done.returncode == 2
    assert f"{name} is not set" in done.stderr


async def test_the_card_and_the_brief_are_resources(owner, store):
    async with talking("--store", store, "--tools", "todos,handoff") as talk:
        listed = (await talk.client.list_resources()).resources
        assert [str(each.uri) for each in listed] == ["callboard://card", "callboard://brief"]
        assert "no handoff" in await talk.read("callboard://brief")
        await talk.call("todo_create", todos=[{"title": "Ship it"}])
        assert "Ship it" in await talk.read("callboard://card")
        handed = await talk.call("handoff")
        assert "Ship it" in (brief := await talk.read("callboard://brief"))
        assert brief.strip() in handed
        assert handed.startswith("Saved the brief below. Your context is unchanged")
        theirs = await (await owner.session("other")).run("true")
        for uri in (f"callboard://jobs/{theirs.id}/output", "callboard://nothing"):
            with pytest.raises(MCPError, match=r"You have no|no resource"):
                await talk.read(uri)


@pytest.mark.parametrize("failing", [4, 12])
async def test_twelve_noisy_shards_are_each_told_in_under_2_kb(owner, store, failing):
    noise = "yes 'é a long line of a traceback, and more of it, and more of it' | head -300"
    shards = [f"{noise}; echo end of {n}.; exit {n * (n <= failing)}" for n in range(1, 13)]
    async with talking("--store", store, "--hold", 30) as talk:
        await talk.call("job_start", commands=shards, limit=3)
        text = await talk.call("wait_create", ids=["group-1"])
    assert len(text.encode()) < 2000
    for n in range(1, failing + 1):
        assert f"job-{n} failed (exit code {n})" in text
        assert f"end of {n}." in text
    for n in range(failing + 1, 13):
        assert re.search(rf"job-{n} succeeded|succeeded too:.*job-{n}\b", text)


async def test_a_store_that_cannot_be_made_is_a_tool_error_until_it_can():
    Path("in-the-way").touch()
    async with talking("--store", "in-the-way/store") as talk:
        assert "in-the-way" in await talk.refused("todo_list")
        Path("in-the-way").unlink()
        assert await talk.call("todo_list") == "no todos"


async def test_nothing_but_protocol_reaches_stdout(owner, store):
    async with by_lines("--store", store) as lines:
        await lines.call("job_start", commands=["echo noise; echo noise >&2"])
        await lines.call("wait_create", ids=["job-1"])
        lines.send(id="bad", method="tools/call", params={"name": 3})
        assert "error" in await lines.receive()
        lines.process.stdin.close()
        assert await lines.exit_code() == 0
        assert lines.process.stdout.read() == b""


def test_a_tool_that_cannot_work_is_refused_at_the_start():
    with start("--tools", "jobs,goal", stderr=subprocess.PIPE) as server:
        out, err = server.communicate()
    assert (server.returncode, out) == (2, b"")
    assert b"does not work over MCP" in err


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
async def test_an_error_that_is_not_ours_is_a_tool_error_and_the_server_goes_on(owner, store):
    async with talking("--store", store, "--hold", 0, name="claude-code") as talk:
        await talk.call("job_list")
        # The first pending reply imports the code that reads the host's settings.
        with starved(talk.process.pid):
            text = await talk.refused("wait_create", ids=["signal:never"])
        assert text.startswith("wait_create failed: OSError: ")
        assert "is pending" in await talk.call("wait_create", ids=["signal:never"])
