"""`callboard agent` and the commands around it, as real processes against a mock provider."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from callboard.models import Usage, call
from tests.agents.providers import KEY, Provider, Say
from tests.learning.learner import git, make_learner
from tests.support import CALLBOARD, GATE, cli, cli_json, eventually, lines_of

ESCAPE = "\x1b]0;title\x07"


@pytest.fixture(autouse=True)
def _mock_key(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, KEY)


def agent(provider, *more, shape="openai"):
    name = {"openai": "mock", "responses": "openai:mock", "anthropic": "anthropic:mock"}[shape]
    return ["agent", "--model", name, "--base-url", provider.url(shape), *more]


class Terminal:
    def __init__(self, fd, process):
        self.fd, self.process, self.shown, self._seen = fd, process, b"", 0

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, pattern):
        """The next match, after the last."""

        def found():
            while select.select([self.fd], [], [], 0)[0]:
                self.shown += os.read(self.fd, 1 << 16)
            return re.compile(pattern.encode()).search(self.shown, self._seen)

        try:
            match = eventually(found)
        except AssertionError:
            pytest.fail(f"{pattern!r} never came:\n{self.shown.decode()}")
        self._seen = match.end()
        return match[match.lastindex or 0].decode()


@pytest.fixture
def terminal(launch, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")  # test_terminal.py has one that can be redrawn.
    fds = []

    def start(*arguments):
        ours, theirs = os.openpty()
        fds.extend((ours, theirs))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        return Terminal(ours, launch([CALLBOARD, *arguments], foreground=True, **streams))

    yield start
    for fd in fds:
        os.close(fd)


def until_asleep(process):
    lines = []
    for line in process.stderr:
        lines.append(line)
        if line.startswith("Asleep"):
            return lines[0].split()[-1]
    pytest.fail("".join(lines))


def test_a_parked_agent_outlives_kill_9_and_ctrl_c_and_wakes_once_with_true_results(launch):
    commands = [
        f"echo a >> ledger; {GATE}",
        f"echo b >> ledger; {GATE}; echo the disk is full; exit 3",
    ]

    def script(request):
        steps = [call("job_start", commands=commands), call("wait_create", ids=["group-1"])]
        return steps[request.turn] if request.turn < 2 else request.items[-1][2]

    with Provider(script) as provider:
        names = []
        for ending, code in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
            argv = [CALLBOARD, *agent(provider, "Build.", "--yes", "--no-card")]
            process = launch(argv, stderr=subprocess.PIPE, foreground=True)
            names.append(until_asleep(process))
            eventually(lambda: len(lines_of("ledger")) == 2)
            process.send_signal(ending)
            assert process.wait(30) == code
        Path("go").touch()
        done = cli(*agent(provider, "--session", names[0], "--no-card"))
        assert done.returncode == 0, done.stderr
        assert names[0] == names[1]
        assert len(provider.requests) == 3
        assert provider.requests[-1].text.count("Build.") == 1
        assert sorted(lines_of("ledger")) == ["a", "b"]
        assert "job-1 succeeded" in done.stdout
        assert "job-2 failed (exit code 3)" in done.stdout
        assert "> the disk is full" in done.stdout

        provider.script = [f"Afresh.{ESCAPE}"]
        again = cli(*agent(provider, "Build."))
        assert again.stdout == "Afresh.\\x1b]0;title\\x07\n"
        assert names[0] not in again.stderr
        assert provider.requests[-1].turn == 0


def test_with_no_terminal_only_what_a_rule_allows_runs_and_json_has_the_usage():
    calls = [call("job_start", commands=[each]) for each in ("touch ok", "touch ok; touch no")]
    usage = Usage(1000, 100)
    script = [Say(ESCAPE, calls, usage=usage), Say("Half done.", usage=usage)]
    with Provider(script) as provider:
        options = ["--allow", "touch *", "--price", "3,15", "--effort", "low", "--json"]
        done = cli(*agent(provider, *options, shape="anthropic"), input="Piped in.")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["answer"], result["usage"]["input_tokens"]) == ("Half done.", 2000)
    assert result["cost"] == pytest.approx(0.009)
    assert result["session"] in done.stderr
    assert "nobody to ask" in done.stderr
    assert "--yes or --allow" in done.stderr
    assert "\x1b" not in done.stderr
    assert "Piped in." in provider.requests[0].text
    assert provider.requests[0].body["output_config"]["effort"] == "low"
    assert [job["command"] for job in cli_json("ps")] == ["touch ok"]


def test_yes_does_not_lift_read_only():
    calls = [call("job_start", commands=["touch a"]), call("file_write", path="a", content="")]
    with Provider([calls, "Could not."]) as provider:
        cli(*agent(provider, "Go.", "--yes", "--permissions", "read-only"))
    assert ["read-only" in each for each in provider.requests[1].results] == [True, True]
    assert not Path("a").exists()


def test_yes_covers_a_subagent_but_not_an_authority_file():
    writes = [call("file_write", path=name, content="x") for name in ("a", "writeback.yml")]
    start = call("subagent_start", prompt="Write.", permissions="ask")

    def script(request):
        return "Done." if request.turn else start if "Begin." in request.text else writes

    with Provider(script) as provider:
        cli(*agent(provider, "Begin.", "--yes"))
    assert Path("a").exists()
    assert not Path("writeback.yml").exists()


def test_a_plan_is_shown_and_then_approved_in_a_conversation(terminal):
    root = make_learner(".", "manual")
    event = {"subject": "math", "eventId": "e", "title": "Fractions", "body": "b"}
    record = call("learning_record", baseRevision=git(root, "rev-parse", "HEAD"), **event)
    with Provider([record, "Proposed."]) as provider:
        chat = terminal(*agent(provider, "--tools", "learning"))
        chat.expect("Type a message")
        chat.type("Note it.\n")
        chat.expect("A plan waits for you")
        chat.type("/approve approval-1\n")
        chat.expect(r"Fractions[\s\S]*Answer with")
        assert git(root, "rev-list", "--count", "HEAD") == "1"
        chat.type("/approve approval-1\n")
        chat.expect("plan-1 committed")
        chat.type("/quit\n")
        assert chat.process.wait(30) == 0
    assert git(root, "rev-list", "--count", "HEAD") == "2"


def test_what_stops_an_agent_is_one_line(launch, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with Provider(needs_key=True) as provider, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        cases = {
            address: ["agent", "--model", "mock", "--base-url", f"http://{address}/v1"],
            "key": agent(provider),
            "budget of 10 tokens": agent(provider, "--max-tokens", "10"),
        }
        for number, (cause, argv) in enumerate(cases.items()):
            argv = [CALLBOARD, *argv, "Go.", "--store", f"store{number}"]
            cases[cause] = launch(argv, stderr=subprocess.PIPE)
        for cause, process in cases.items():
            out, err = process.communicate(timeout=60)
            _session, line = err.splitlines()
            assert (process.returncode, out) == (2, "")
            assert cause in line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no prompt"),
        (["Go.", "--price", "3"], "--price"),
        (["Go.", "--tools", "x"], "'x'"),
        (["Go.", "--context-window", "9"], "--context-window: 9 is outside the allowed range, 1,0"),
    ],
)
def test_a_mistake_is_refused_before_a_store_is_made(arguments, cause):
    with Provider() as provider:
        done = cli(*agent(provider, *arguments))
    assert done.returncode == 2
    assert cause in done.stderr
    assert not Path(".callboard").exists()


def test_a_conversation_streams_queues_steers_and_is_interrupted(terminal):
    hanging = Say(f"Thinking{ESCAPE} at great length about it", cut=2, then="hang")
    script = [hanging, "Got the queue.", call("wait_create", ids=["timer:3600"]), "Steered."]
    with Provider(script) as provider:
        chat = terminal(*agent(provider, "--session", "talk"))
        chat.expect("> ")
        chat.type(f"Hello, my key is {KEY}\n")
        chat.expect(r"Thinking\\x1b")
        chat.type("Then this.\n")
        chat.expect("Queued")
        chat.type("\x03")
        chat.expect(r"Interrupted[\s\S]*Got the queue\.\s+> ")
        assert "Then this." in provider.requests[1].text
        assert KEY not in provider.requests[1].text

        assert cli("message", "From afar.", "--session", "talk").returncode == 0
        chat.expect("Asleep")
        assert "From afar." in provider.requests[2].text
        chat.type("/steer Look left.\n")
        chat.expect(r"Steered\.[\s\S]*Asleep")
        assert "Look left." in provider.requests[3].text
        assert cli_json("message", "--interrupt", "--session", "talk")["interrupted"]
        chat.expect(r"Interrupted.*\s+> ")

        chat.type("/todos\n/usage\n/nope\n/help\n/quit\n")
        chat.expect(r"no todos[\s\S]*30 out[\s\S]*no /nope[\s\S]*/steer TEXT[\s\S]*Come back")
        assert chat.process.wait(30) == 0
        assert len(provider.requests) == 4
        assert b"\x1b" not in chat.shown


def test_approvals_are_asked_in_turn_and_an_answer_from_elsewhere_dismisses_one(terminal):
    tail = f"# {'x' * 500}\n# {ESCAPE}the end"
    calls = [call("job_start", commands=[f"true {n} {tail}"]) for n in range(3)]
    with Provider([calls, "Over."]) as provider:
        asking = terminal(*agent(provider, "Go."))
        asking.type("y\n")  # Before any question, so it answers none.
        whole = r"true (\d) # x{500}\s+\| +# \\x1b\]0;title\\x07the end\s+"
        allowed = asking.expect(whole)
        asking.expect(r"\[y/n/always\] ")
        pending = cli_json("approve")
        assert len(pending) == 1, "the later calls wait their turn"
        assert asking.shown.count(b"asks to use") == 1
        asking.type("y\n")
        asking.expect(r"\[y/n/always\] ")
        asking.type("n\n")
        last = asking.expect(r"Allow (approval-\d)")
        assert "needs a terminal" in cli("approve", last).stderr
        assert terminal("approve", last, "--deny", "--reason", "not today").process.wait(30) == 0
        asking.expect(rf"{last} needs no answer[\s\S]*Over\.")
        assert asking.process.wait(30) == 0
    assert b"\x1b" not in asking.shown
    assert "not today" in provider.requests[1].text
    assert "a person said no" in provider.requests[1].text
    assert [job["command"][:6] for job in cli_json("ps")] == [f"true {allowed}"]


def test_an_approval_that_is_waited_for_cannot_be_given_by_a_job(launch, terminal):
    with Provider([call("file_write", path="note", content="hi"), "Written."]) as provider:
        argv = [CALLBOARD, *agent(provider, "Go.", "--wait-for-approval", "--session", "s")]
        process = launch(argv, stderr=subprocess.PIPE)
        assert any("callboard approve approval-1" in line for line in process.stderr)
        inside = [
            f"{CALLBOARD} approve approval-1",
            f"env -u CALLBOARD_JOB {CALLBOARD} message hi --session s",
        ][: 2 if sys.platform == "linux" else 1]
        assert cli("run", "-q", *inside).stderr.count("refused inside a job") == len(inside)
        assert terminal("approve", "approval-1").process.wait(30) == 0
        assert process.communicate(timeout=30)[0] == "Written.\n"
    assert Path("note").read_text() == "hi"


def test_a_job_that_call_starts_goes_on_and_an_error_reply_exits_with_1():
    started = cli_json("call", "job_start", json.dumps({"commands": [f"{GATE}; touch done"]}))
    Path("go").touch()
    assert (started["data"]["jobs"], started["is_error"]) == (["job-1"], False)
    eventually(Path("done").exists)
    wrong = cli("call", "job_output", "{")
    assert wrong.returncode == 1
    assert "not valid JSON" in wrong.stdout
    assert "wait_create" in cli("call").stdout


def test_todos_prints_the_board_its_pins_and_its_archives():
    todos = [{"title": "Build", "status": "done"}, {"title": "Test", "status": "active"}]
    cli("call", "todo_create", "-", input=json.dumps({"todos": todos}))
    assert cli("todos", "--pin", f"Be kind{ESCAPE}").stdout.splitlines() == [
        "pinned: Be kind\\x1b]0;title\\x07",
        "todo-1 [done] Build",
        "todo-2 [active] Test",
        "1/2 done, now: Test",
    ]
    cli("call", "todo_archive", '{"keep_open": true, "label": "first"}')
    assert cli("todos", "--archived").stdout == "generation 1: 1 todo first\n"
    assert cli("todos", "--generation", "1").stdout == "todo-1 [done] Build\n"


def test_ps_and_run_do_not_import_the_agent():
    for arguments in (["run", "true"], ["ps"]):
        done = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert "callboard.cli.text" in done.stderr
        imported = set(re.findall(r"callboard\.agents\.([\w.]+)$", done.stderr, re.MULTILINE))
        packages = {"approvals", "goals"}
        assert imported <= {"feature", "handles", *packages, *(f"{p}.handles" for p in packages)}


def test_the_tools_for_tasks_come_by_default_once_there_is_a_task():
    def script(request):
        return request.results[-1] if request.turn else call("task_list")

    with Provider(script) as provider:
        assert "task_list" in cli(*agent(provider, "List them.")).stdout  # There is no such tool.
        cli("task", "create", "port-the-parser", "Port it.")
        assert "port-the-parser" in cli(*agent(provider, "List them.")).stdout
        chosen = cli(*agent(provider, "List them.", "--tools", "jobs"))
        assert "port-the-parser" not in chosen.stdout
