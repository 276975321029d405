"""Handoff from the command line, as real processes against a mock provider."""

import json
import os
import re
from pathlib import Path

import pytest

from callboard import sync
from callboard.models import Message, Usage, call
from tests.agents.providers import KEY, Provider, Say
from tests.cli.test_agent import ESCAPE, agent, terminal  # noqa: F401
from tests.support import GATE, cli, cli_json


@pytest.fixture(autouse=True)
def _mock_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def is_summary(request):
    return "tools" not in request.body


def reader(parts):
    """A model with no memory: it knows how far it has come only from what it is sent."""
    for n in range(1, parts + 1):
        Path(f"part{n}").write_text(f"This is part {n}.\n" + "some words to read\n" * 150)

    def script(request):
        done = max(map(int, re.findall(r"This is part (\d+)", request.text)), default=0)
        if is_summary(request):
            return f"The last file began: This is part {done}."
        return call("file_read", path=f"part{done + 1}") if done < parts else "Read them all."

    return script


def test_auto_finishes_a_job_that_needs_several_windows():
    with Provider(reader(16), window=8000) as provider:
        options = ["--handoff", "auto", "--context-window", "8000", "--session", "s"]
        done = cli(*agent(provider, "Read the parts.", *options))
    assert (done.returncode, done.stdout) == (0, "Read them all.\n"), done.stderr
    assert not provider.refused
    assert re.findall(r"-> file_read .*part(\d+)", done.stderr) == [str(n + 1) for n in range(16)]
    assert "Read the parts." in provider.requests[-1].text
    assert "transcript_read" in json.dumps(provider.requests[0].body["tools"])
    moves = re.findall(r"^Handed off from \S+ to (\S+): the context is", done.stderr, re.M)
    assert len(moves) >= 3
    assert "Handoff brief" not in done.stderr
    assert "Compacted" not in done.stderr

    log = cli_json("handoff", "--log", "--session", "s")
    assert sum(line["what"] == "moved" for line in log) == len(moves)
    first = cli("handoff", "--brief", moves[0], "--session", "s").stdout
    assert f"{moves[0]} continues" in first
    assert "The last file began" in first


def test_a_person_is_asked_and_can_hand_off_an_idle_or_a_parked_agent(terminal):  # noqa: F811
    full = Say(calls=[call("todo_list")], usage=Usage(90_000, 10))
    lines = [full, "Plan.", "Moved.", full, "Stayed.", call("wait_create", ids=["signal:go"])]
    lines += ["Plan.", "Woke."]
    with (
        sync.open_runtime() as runtime,
        Provider(lambda request: "Notes." if is_summary(request) else lines.pop(0)) as provider,
    ):
        session = runtime.session("s")
        session.configure_handoff(policy="replace")
        chat = terminal(*agent(provider, "--session", "s", "--context-window", "100000"))
        chat.expect("> ")
        chat.type("Go.\n")
        chat.expect(r"is due: the context is 90% full\.\s+Hand off\? \[now/always/later\] ")
        chat.type("now\n")
        chat.expect(r"Handed off .* a person said now\.\s+Plan[\s\S]*Moved\.\s+> ")

        chat.type("Again.\n")
        chat.expect(r"Hand off\? ")
        session.answer_handoff("later")
        chat.expect(r"needs no answer[\s\S]*Compacted the context[\s\S]*Stayed\.\s+> ")

        chat.type("/handoff 201\n/health\n/handoff all\n")
        chat.expect(r"/handoff: 201 .* 1 to 200[\s\S]* of 100,000 tokens")
        assert (
            "Notes." in Path(chat.expect(r"Now in \S+ Its brief is saved in (\S+)\s")).read_text()
        )

        chat.type("Wait.\n")
        chat.expect("Asleep")
        chat.type("/handoff\n")
        head = chat.expect(r"Now in (session-\d+)\.")
        session.signal("go")
        chat.expect(r"Woke\.\s+> ")
        chat.type("/quit\n")
        assert chat.process.wait(30) == 0
        assert session.chain().sessions[3:] == [head]
    assert b"Handoff brief" not in chat.shown


def test_handoff_moves_live_work_with_a_summary_and_the_successors_overrides():
    with sync.open_runtime() as runtime, Provider([f"Notes.{ESCAPE}"]) as provider:
        session = runtime.session("default")
        job = session.run(GATE)
        session.record(Message("user", "Build."), Message("assistant", "Started."))
        summariser = agent(provider)[1:]
        done = cli("handoff", *summariser, "--no-plan", "--successor-effort", "low")
        assert done.returncode == 0, done.stderr
        head = session.health().session
        assert f"from {session.id} to {head}." in done.stdout
        assert job.id in Path(done.stdout.split()[-1]).read_text()
        assert "plan" not in session.transcript()[1].text
        assert session.agent_info().settings.effort == "low"
        Path("go").touch()
        job.result()
    assert "Notes.\\x1b" in cli("handoff", "--brief").stdout


def test_settings_are_stored_and_read_with_no_daemon():
    with sync.open_runtime() as runtime:
        runtime.session("default")
    changes = ["window=9000", "turns=all", "plan_first=false", "successor.tools=jobs,todos"]
    shown = cli("handoff", *(f"--set={each}" for each in changes)).stdout.splitlines()
    assert {*changes, "policy=hybrid"} <= {*shown}
    assert cli_json("handoff", "--health")["window"] == 9000
    shown = cli("handoff", "--set=window=200,000", "--set=successor.tools=").stdout.splitlines()
    assert {"window=200000", "successor.tools=none"} <= {*shown}
    assert not Path(".callboard/endpoint.json").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--turns", "0"], "--turns: 0 is outside the allowed range, 1 to 200"),
        (["--set", "rearm_percent=5"], "rearm_percent: 5 is outside the allowed range, 10 to 500"),
        (["--session", "typo"], "no session named 'typo'"),
        (["--health", "--no-plan"], "go alone"),
    ],
)
def test_a_mistake_is_refused_and_hands_nothing_off(arguments, cause):
    with sync.open_runtime() as runtime:
        session = runtime.session("default")
        done = cli("handoff", *arguments)
        assert (done.returncode, session.chain().links) == (2, [])
    assert cause in done.stderr


def test_a_job_may_not_hand_off():
    done = cli("handoff", env=os.environ | {"CALLBOARD_JOB": "job-1"})
    assert "refused inside a job" in done.stderr
