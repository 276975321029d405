"""`callboard task`. Most commands run in this process, to start sooner."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import callboard.sync
from tests.support import CALLBOARD, cli_here, daemon_of

ESCAPE = "\x1b]0;title\x07"


@pytest.fixture
def run(capfd):
    """Returns what a command line printed: as a value with --json, and its error if refused."""

    def run(line, code=0):
        ended = cli_here(*shlex.split(line), "--store", ".callboard")
        out, err = capfd.readouterr()
        assert ended == code, out + err
        assert "\x1b" not in out + err
        return err if code == 2 else json.loads(out) if "--json" in line else out

    return run


@pytest.fixture
def work():
    """A workspace, beside a store that has an owner, so that no daemon need start."""
    Path("work").mkdir()
    with callboard.sync.open_runtime(".callboard"):
        yield Path("work")


def test_a_task_goes_from_creation_to_completion(run, work):
    Path("spec.md").write_text("# Spec\n")
    run("task create 'Port 解析器' 'Port it.' --workspace work --item lexer --ref spec.md")
    assert "#1" in run("task advance port --session ann")
    assert "'ann'" in run("task save port Mine --session bob", 2)
    assert "Froze" in run("task freeze port 'The limit is 30' 'The port is 80'")
    assert "because" in run("task freeze port 'It is 3 because of that'", 2)
    assert "80" in run("task unfreeze port 'port is'")
    run(
        "task save port Lexed --session ann --item '[x] #1' --item parser --item docs --next Parse "
        "--decision LL1 --error Oops --review Fine --freeze 'The depth is 9' --status review"
    )
    assert run("task").splitlines()[1].split()[1:] == ["解析器", "review", "2", "1/3", "-", "Parse"]
    shown = run("task show port --json")
    assert [re.search(r"The (\w+)", f["text"])[1] for f in shown["facts"]] == ["limit", "depth"]
    assert shown["errors"][0].endswith("Oops")
    assert shown["reviews"][0].endswith("Fine")

    assert "refs/" in run("task get port")
    assert re.fullmatch(r"\d+: .*LL1\n", run("task get port log --grep LL1"))
    assert run("task get port goal --lines 1") == "1: # Goal\n"
    Path("spec.md").write_text("# Newer\n")
    [reference] = run("task refs port --refresh --json")
    assert run(f"task get port {reference['path']}") == "# Newer\n"

    assert "[paused" in run("task pause port")
    assert "[active" in run("task resume port")
    assert "[blocked" in run("task save port Stuck --blocker 'No key' --drop 3")
    run("task advance port --session ann")
    assert run("task unlock port --json")["hold"] is None
    assert "Still going" in run("wait task:port-解析器 --timeout 0.01", 1)
    assert "lessons.md" in run("task complete port")
    assert "completed; version 4; 1/2" in run("task status port")
    assert "completed" in run("wait 'task:Port 解析器'")


def test_a_version_comes_back_and_names_and_patches_stay_text(run, work):
    run(f"task create port 'Goal {ESCAPE}' --workspace work")
    odd, outside = work / f"a{ESCAPE}\nforged", Path("outside")
    odd.write_text(f"one {ESCAPE}\n")
    outside.write_text("one")
    run(f"task save port 'First {ESCAPE}' --file outside --next '{ESCAPE}'")
    patch = run("task diff port 1 2")
    assert "+one \\x1b]0" in patch
    assert "\nforged" not in patch
    assert ESCAPE in run("task diff port 1 2 --json")["patch"]
    for line in ("task", "task show port", "task get port goal log", "task versions port -n 1"):
        assert "\\x1b]0" in run(line)

    odd.unlink()
    outside.write_text("two")
    assert "\nforged" not in run("task restore port 2")
    assert (odd.read_text(), outside.read_text()) == (f"one {ESCAPE}\n", "two")
    run("task restore port 2 --outside")
    assert outside.read_text() == "one"


def test_with_no_session_each_terminal_is_a_holder_of_its_own(run, work, launch):
    run("task create port Goal --workspace work")
    holder = run("task advance port --json")["task"]["hold"]["session"]
    rounds = '"$0" task advance port 2>&1; echo "exit $?"; read _; '
    rounds += '"$0" task advance port && "$0" task save port Theirs'
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    other = launch(["sh", "-c", rounds, CALLBOARD], start_new_session=True, **pipes)
    assert other.stdout.readline().endswith(f"add --session {holder}\n")
    assert other.stdout.readline() == "exit 2\n"
    run("task save port Mine --next 'Their turn'")
    out, err = other.communicate("\n", timeout=60)
    assert other.returncode == 0, err
    assert "Their turn" in out
    theirs, mine, _ = run("task versions port --json")
    assert mine["by"] == holder != theirs["by"]
    assert err.endswith(f"--session {theirs['by']}\n")


def test_deleting_lists_what_will_go_and_asks_first(run, work, launch):
    made = run("task create made Goal --json")
    run("task create given Goal --workspace work")
    refusal = run("task delete made", 2)
    assert f"Will remove {made['workspace']}\n" in refusal
    assert "--yes" in refusal
    for answer, code in ((b"\n", 1), (b"y\n", 0)):
        assert Path(made["workspace"]).exists()
        ours, theirs = os.openpty()
        with open(ours, "wb", 0) as keyboard, open(theirs, "rb", 0):
            asking = launch([CALLBOARD, "task", "delete", "made"], stdin=theirs, stderr=theirs)
            keyboard.write(answer)
            assert asking.wait(60) == code
    assert not Path(made["workspace"]).exists()
    assert f"Kept {work.resolve()}\n" in run("task delete given --yes")
    assert work.exists()
    assert run("task") == "No tasks.\n"


def test_what_is_for_a_person_is_refused_inside_a_job(run, work, monkeypatch):
    assert run("task config --lock-for 2h --json")["lock_s"] == 7200
    run("task create port Goal --workspace work")
    run("task advance port --session ann")
    monkeypatch.setenv("CALLBOARD_JOB", "job-1")
    for line in (
        "unlock port", "unfreeze port x", "delete port --yes", "config --lock-for 1",
        "restore port 1 --outside",
    ):  # fmt: skip
        assert "inside a job" in run(f"task {line} --session ann", 2)
    assert "held by" in run("task freeze port 'The port is 80'", 2)
    run("task restore port 1 --session ann")


def test_bad_input_is_refused_in_the_words_that_were_typed(run, work):
    run("task create port Goal --workspace work")
    for line, words in {
        "create ' ' Goal": "callboard: NAME: ",
        "create other Goal --workspace ''": "cannot be empty",
        "refs port ''": "cannot be empty",
        "save port ' '": "callboard: SUMMARY: ",
        "save port Done --item ''": "callboard: --item: ",
        "restore port 0": "callboard: VERSION: ",
        "versions port -n 0": "callboard: --last: ",
        "create other Goal --item ''": "callboard: --item: ",
        "freeze port": "Give the facts",
        "diff port 7": "no snapshot of version 7",
        "get port --grep x": "name a document",
        "config --lock-for 0": "callboard: --lock-for: ",
        "advance nothing": "There is no task",
    }.items():
        assert words in run(f"task {line}", 2)


def test_looking_makes_no_store_and_starts_no_daemon(run):
    looks = ["", "config", "diff port 1"]
    looks += [f"{each} port" for each in ("show", "get", "status", "refs", "versions")]
    for line in looks:
        run(f"task {line}", 2)
    assert not Path(".callboard").exists()
    with callboard.sync.open_runtime(".callboard") as runtime:
        runtime.create_task("port", "Goal")
    for line in looks:
        run(f"task {line}")
    assert daemon_of() is None
