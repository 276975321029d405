import json
import os
import signal
import sys
from pathlib import Path

import pytest
import trio

from tests.mcp.setting_up import home, install, put, snapshot  # noqa: F401
from tests.support import CALLBOARD, cli, cli_here, eventually


@pytest.fixture
def examine(capsys):
    def run(check, store=".callboard"):
        capsys.readouterr()
        code = cli_here("doctor", f"--store={store}", "--json")
        report = json.loads(capsys.readouterr().out)
        faults = [each for each in report["checks"] if each["status"] == "fault"]
        assert (code, report["ok"]) == ((1, False) if faults else (0, True))
        assert all(each["mend"] for each in faults)
        found = [each for each in report["checks"] if each["check"] == check]
        return "\n".join(f"{each['status']}: {each['detail']} {each['mend']}" for each in found)

    return run


def test_a_fresh_install_is_well_and_nothing_is_changed():
    for client in ("claude", "codex", "opencode"):
        install(client)
    before, names = snapshot(), os.listdir()
    done = cli("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" answers.") == 3
    assert "WAL works" in done.stdout
    assert (snapshot(), os.listdir()) == (before, names)


def test_a_server_that_does_not_start_is_a_fault_with_its_reason(examine):
    install("codex")
    path = Path(".codex/config.toml")
    path.write_text(path.read_text().replace('"mcp"', '"mcp", "--tools", "jbos"'))
    assert "does not start: There is no tool or set 'jbos'" in examine("codex")


def test_a_command_from_a_config_file_is_never_run(examine):
    program = put("python", "#!/bin/sh\ntouch ran\n")
    program.chmod(0o755)
    entry = {"command": str(program.resolve()), "args": ["-P", "-m", "callboard", "mcp"]}
    put(".mcp.json", json.dumps({"mcpServers": {"callboard": entry}}))
    ours = {"command": [sys.executable, "-c", "open('ran', 'w')", "callboard", "mcp"]}
    put("opencode.json", json.dumps({"mcp": {"callboard": ours}}))
    assert "not tried" in examine("claude")
    assert "not tried" in examine("opencode")
    assert not Path("ran").exists()


def test_a_python_that_is_gone_is_a_fault_that_installing_mends(examine):
    install("claude", "--user")
    before = snapshot()
    for name, content in before.items():
        put(name, content.replace(sys.executable.encode(), b"/gone/python"))
    said = examine("claude")
    assert said.count("fault:") == said.count("`callboard install claude --user`") == 2
    install("claude", "--user")
    assert snapshot() == before


def test_an_entry_that_hides_the_projects_is_examined(examine):
    local = {"mcpServers": {"callboard": {"command": "/gone/python"}}}
    put(Path.home() / ".claude.json", json.dumps({"projects": {os.getcwd(): local}}))
    assert "cannot be run. Run `claude mcp remove callboard -s local`" in examine("claude")


def test_a_config_file_that_its_client_cannot_read_is_a_fault(examine):
    put(".codex/config.toml", "a = 1\nb\n")
    put(".mcp.json", '{"mcpServers": {"callboard": {"command": "sh"}}\n// mine\n}')
    assert "line 2" in examine("codex")
    assert "fault: " in examine("claude")


@pytest.mark.parametrize("content", [b"not a database" * 100, b""])
def test_a_damaged_journal_is_a_fault(examine, content):
    put(".callboard/journal.db", content).chmod(0o600)
    put(".callboard/job-output/.gitignore", "*\n")
    assert examine("store").startswith("fault: ")


def test_a_file_in_the_stores_place_is_a_fault(examine):
    put(".callboard", "")
    assert examine("store").startswith("fault: ")


def test_an_owner_that_does_not_answer_is_a_fault(examine, store, launch):
    daemon = launch([CALLBOARD, "serve", f"--store={store}"])
    eventually((store / "endpoint.json").exists)
    os.kill(daemon.pid, signal.SIGSTOP)
    assert f"kill -CONT {daemon.pid}" in examine("daemon", store)


def test_it_says_when_git_is_missing(examine, monkeypatch):
    monkeypatch.setenv("PATH", os.getcwd())
    assert examine("git").startswith("note: No working `git`")


async def test_a_live_store_is_examined_without_disturbing_its_jobs(owner, store, examine):
    session = await owner.session("test")
    os.mkfifo("gate")
    job = await session.run("cat gate")
    with await trio.to_thread.run_sync(open, "gate", "w") as gate:
        for check, said in [("store", "sound"), ("daemon", "answers"), ("keeper", "is running,")]:
            assert said in await trio.to_thread.run_sync(examine, check, store)
        (store / "keeper/socket").unlink()
        assert "fault: " in await trio.to_thread.run_sync(examine, "keeper", store)
        gate.write("through")
    await job.result()
    assert await job.output() == "through"
