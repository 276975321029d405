"""The commands that drive and follow live work."""

import json
import os
import pty
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from tests.support import (
    CALLBOARD,
    GATE,
    PATIENCE_S,
    cli,
    cli_json,
    eventually,
    kill_daemon,
    lines_of,
    run_script,
)

pytestmark = pytest.mark.usefixtures("launch")


def test_wait_exits_with_0_only_for_success():
    cli("run", "--detach", "-j", 3, "true", "echo why; exit 3", GATE)
    failed = cli("wait", "job-1", "job-2")
    assert (failed.returncode, "    why" in failed.stdout) == (1, True)
    first = cli("wait", "--any", "job-3", "job-1")
    assert (first.returncode, "job-1 was first" in first.stdout) == (0, True)
    late = cli("wait", "job-1", "job-3", "--timeout", 0.05, "--json")
    outcome = json.loads(late.stdout)
    assert (late.returncode, outcome["timed_out"], outcome["pending"]) == (1, True, ["job-3"])
    assert outcome["jobs"][1]["status"] == "running"
    unknown = cli("wait", "job-9")
    assert (unknown.returncode, "job-9" in unknown.stderr) == (2, True)


def test_wait_any_on_one_group_stops_at_its_first_member():
    cli("run", "--detach", GATE, "true")
    assert cli_json("wait", "--any", "group-1", "--timeout", 10)["winner"] == "job-2"


def test_cancel_ends_what_it_names_and_nothing_if_an_id_is_wrong():
    cli("run", "--detach", "--session", "a", "-j", 1, GATE, GATE, GATE)
    assert cli("cancel", "job-1", "job-9").returncode == 2
    assert [job["status"] for job in cli_json("cancel", "job-2")] == ["cancelled"]
    rest = cli_json("cancel", "--session", "a")
    assert [(job["id"], job["status"]) for job in rest] == [
        ("job-1", "cancelled"),
        ("job-3", "cancelled"),
    ]


def test_retry_redoes_a_groups_failures_with_their_dependents_and_refuses_a_function():
    body = """
        async with session.group("build") as group:
            first = await group.run("echo first >> ran; test -e mended")
            await group.run("echo second >> ran", after=first)
            await group.run("echo third >> other")
        await (await session.spawn(int, "x")).wait()
    """
    run_script(body, store=".callboard")
    Path("mended").touch()
    assert [job["id"] for job in cli_json("retry", "group-1")] == ["job-1", "job-2"]
    assert cli("wait", "group-1").returncode == 0
    assert (lines_of("ran"), lines_of("other")) == (["first", "first", "second"], ["third"])
    refused = cli("retry", "job-4")
    assert (refused.returncode, "function" in refused.stderr) == (2, True)


def test_a_signal_reaches_a_wait_with_its_payload(launch):
    cli("run", "true")
    waiter = launch([CALLBOARD, "wait", "signal:ship"])
    assert cli("signal", "ship", "{oops").returncode == 2
    assert cli("signal", "ship", "--session", "misspelt").returncode == 2
    assert cli("signal", "ship", "-1").returncode == 0
    assert waiter.communicate(timeout=PATIENCE_S)[0] == "signal:ship received: -1\n"


def test_a_detached_job_has_its_submitters_directory_and_environment(tmp_path):
    cli("run", "--detach", "true", env={**os.environ, "FIRST": "daemon's"})
    (there := tmp_path / "there").mkdir()
    report = 'echo "$(pwd -P) $FIRST$SECOND"'
    again = ("run", "--detach", "--store", "../.callboard", "--key", "k", report)
    ids = [cli(*again, cwd=there, env={**os.environ, "SECOND": "own"}).stdout for _ in range(2)]
    assert ids == ["job-2\n"] * 2
    assert cli("logs", "-f", "job-2").stdout == f"{there.resolve()} own\n"


def test_following_a_log_survives_its_daemon(launch):
    cli("run", "--detach", f"echo one; {GATE}; echo two")
    follower = launch([CALLBOARD, "logs", "-f", "job-1"])
    assert follower.stdout.readline() == "one\n"
    kill_daemon()
    Path("go").touch()
    assert (follower.stdout.read(), follower.wait(PATIENCE_S)) == ("two\n", 0)


def test_a_piped_watch_misses_nothing_when_its_daemon_is_killed(launch):
    cli("run", "--detach", GATE)
    as_json = launch([CALLBOARD, "watch", "--json"], stderr=subprocess.DEVNULL)
    as_text = launch([CALLBOARD, "watch"], stderr=subprocess.DEVNULL)
    seq = json.loads(as_json.stdout.readline())["snapshot"]["seq"]
    assert "1 running" in as_text.stdout.readline()
    kill_daemon()
    body = r"await (await session.spawn(abs, 1, label='\x1b[2Jred')).wait()"
    assert run_script(body, store=".callboard").returncode == 0
    Path("go").touch()
    for line in as_json.stdout:
        event = json.loads(line)
        assert event["seq"] == (seq := seq + 1)
        if (event["id"], event["type"]) == ("job-1", "job.ended"):
            break
    assert r"\x1b[2Jred" in next(line for line in as_text.stdout if "job-2 job.queued" in line)
    cli("shutdown")
    assert (as_json.wait(PATIENCE_S), as_text.wait(PATIENCE_S)) == (0, 0)


def test_watching_a_session_leaves_the_others_out(launch):
    for name in ("a/b", "c"):
        cli("run", "--session", name, "true")
    watcher = launch([CALLBOARD, "watch", "--json", "--session", "a"])
    snapshot = json.loads(watcher.stdout.readline())["snapshot"]
    assert [job["session"] for job in snapshot["jobs"]] == ["a/b"]


def test_watch_draws_on_a_terminal_follows_its_size_and_gives_it_back(launch):
    cli("run", "--detach", f"{GATE} # \x1b]0;title\x07 [b]:smile:漢 {'x' * 45} far")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    drawn = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            drawn.extend(os.read(ours, 1 << 16))
        return text in drawn

    try:
        latin = {"TERM": "xterm", "PYTHONIOENCODING": "latin-1"}
        watcher = launch([CALLBOARD, "watch"], stdin=theirs, stdout=theirs, env=latin)
        eventually(lambda: shows(rb"\x1b]0;title"))
        Path("go").touch()
        eventually(lambda: shows(b"store: 1 succeeded"))
        assert not shows(b"far") and not shows(b"\x1b]0;")
        termios.tcsetwinsize(theirs, (24, 200))
        watcher.send_signal(signal.SIGWINCH)
        eventually(lambda: shows(b"far"))
        assert shows(rb"[b]:smile:\u6f22")
        watcher.terminate()
        eventually(lambda: shows(b"\x1b[?1049l"))
        assert watcher.wait(PATIENCE_S) == 130
    finally:
        os.close(ours)
        os.close(theirs)


def test_a_refused_id_is_called_an_id():
    cli("run", "true")
    assert cli("cancel", "job-1", "").stderr.startswith("callboard: ID: ")


def test_a_piped_table_is_whole_and_lines_up_under_wide_characters():
    label = f"true # [b]:smile: {'x' * 300}"
    for session in ("漢字漢字", "abcdefgh"):
        cli("run", "--session", session, label)
    _, wide, narrow = cli("ps", env={**os.environ, "COLUMNS": "40"}).stdout.splitlines()
    assert wide.endswith(f"  漢字漢字  {label}")
    assert narrow.endswith(f"  abcdefgh  {label}")
