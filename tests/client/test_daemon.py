"""Starting, finding and stopping a daemon."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import trio

import callboard
from tests.support import (
    CALLBOARD,
    GATE,
    PATIENCE_S,
    cli,
    cli_json,
    daemon_of,
    eventually,
    kill_daemon,
    lines_of,
    run_script,
)


def serve(launch, *options):
    daemon = launch([CALLBOARD, "serve", "--json", *options])
    return daemon, json.loads(daemon.stdout.readline())


def test_twenty_commands_at_once_start_one_daemon(launch, tmp_path):
    Path("sitecustomize.py").write_text(
        "import sys\nif 'serve' in sys.orig_argv:\n    print(1, file=open('daemons', 'a'))\n"
    )
    Path("command.py").write_text(  # Set from within, the path reaches only the daemons.
        f"import os, runpy\nos.environ['PYTHONPATH'] = {str(tmp_path)!r}\n"
        "runpy.run_module('callboard')\n"
    )
    detach = [sys.executable, "command.py", "run", "--detach"]
    starts = [
        launch([*detach, f"echo {n} >> ran; {GATE}"], stderr=subprocess.DEVNULL) for n in range(20)
    ]
    ids = {each.communicate(timeout=100)[0].strip() for each in starts}
    assert ids == {f"job-{n}" for n in range(1, 21)}
    eventually(lambda: sorted(map(int, lines_of("ran"))) == list(range(20)))
    assert lines_of("daemons") == ["1"]


def test_a_daemon_stays_while_there_is_work_and_then_exits(launch):
    run_script(f"await session.run({GATE!r}, detach=True)", store=".callboard")
    daemon, _ = serve(launch, "--idle", 0.05)
    with pytest.raises(subprocess.TimeoutExpired):
        daemon.wait(0.5)
    Path("go").touch()
    assert daemon.wait(PATIENCE_S) == 0
    assert not Path(".callboard/endpoint.json").exists()
    assert cli_json("ps")[0]["status"] == "succeeded"


def test_an_owner_that_leaves_queued_work_hands_it_to_a_daemon(launch):
    run_script("await (await session.run('true')).wait()")
    assert not daemon_of("store")
    run_script(f"await session.run_all([{GATE!r}, 'touch done'], limit=1, detach=True)")
    Path("go").touch()
    eventually(Path("done").exists)


def test_a_daemon_that_cannot_start_says_why(store):
    store.mkdir()
    (store / "journal.db").write_text("This is not a database. " * 100)
    done = cli("run", "--detach", "--store", store, "true")
    assert done.returncode == 2
    assert "could not start" in done.stderr and "damaged" in done.stderr


def test_a_daemon_that_dies_without_a_word_is_not_started_for_ever(tmp_path):
    Path("sitecustomize.py").write_text(
        "import os, sys\nif 'serve' in sys.orig_argv:\n    os._exit(1)\n"
    )
    done = cli("run", "--detach", "true", env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert (done.returncode, "callboard serve" in done.stderr) == (2, True)


def test_serve_refuses_a_taken_port_or_store(launch):
    _, first = serve(launch)
    port = cli("serve", "--store", "other", "--port", first["port"])
    assert (port.returncode, f"port {first['port']}: another program" in port.stderr) == (2, True)
    taken = cli("serve")
    assert (taken.returncode, f"pid {first['pid']}" in taken.stderr) == (2, True)


@pytest.mark.parametrize("how", ["shutdown", "SIGTERM"])
def test_stopping_a_daemon_cancels_no_command(launch, how):
    daemon, said = serve(launch)
    cli("run", "--detach", "-j", 1, f"{GATE}; exit 7", "true")
    if how == "shutdown":
        assert cli_json("shutdown") == {"stopped": daemon.pid}
        assert cli_json("shutdown") == {"stopped": None}
    else:
        daemon.send_signal(signal.SIGTERM)
    assert daemon.wait(PATIENCE_S) == 0
    Path("go").touch()
    assert [job["exit_code"] for job in cli_json("wait", "group-1")["jobs"]] == [7, 0]
    endpoint = json.loads(Path(".callboard/endpoint.json").read_text())
    assert said["url"] == "http://127.0.0.1:{port}/#token={token}".format(**endpoint)


async def test_shutdown_does_not_stop_a_program(owner, store):
    done = await trio.to_thread.run_sync(cli, "shutdown", "--store", store)
    assert (done.returncode, "inside a program" in done.stderr) == (2, True)


def test_detached_jobs_outlive_their_terminal_and_their_daemon(launch):
    line = f"{CALLBOARD} run --detach '{GATE}; echo fine' '{GATE}; exit 3'; echo; sleep 600"
    terminal = launch(["sh", "-c", line], start_new_session=True)
    assert [terminal.stdout.readline() for _ in range(3)] == ["job-1\n", "job-2\n", "\n"]
    os.killpg(terminal.pid, signal.SIGHUP)
    terminal.wait(PATIENCE_S)
    kill_daemon()
    Path("go").touch()
    done = cli("wait", "job-1", "job-2", "--json")
    assert [job["exit_code"] for job in json.loads(done.stdout)["jobs"]] == [0, 3]
    assert (done.returncode, cli("logs", "job-1").stdout) == (1, "fine\n")


def test_ps_from_a_daemon_is_light_and_equals_ps_from_the_disk():
    cli("run", "--session", "a/b", "echo é", "exit 3", "kill $$")
    questions = [["--json"], [], ["--session", "a", "--status", "failed", "-n", 1]]
    from_disk = [cli("ps", *each).stdout for each in questions]
    cli("wait", "job-1")
    assert [cli("ps", *each).stdout for each in questions] == from_disk
    assert is_light("ps")


def test_logs_todos_and_tasks_from_a_daemon_are_light_and_equal_those_from_the_disk():
    cli("run", "-q", r"printf 'a\né\n\377'; echo b >&2")
    cli("call", "todo_create", '{"todos": [{"title": "Read"}]}')
    cli("task", "create", "paper", "Write the paper.")
    commands = [["logs", "job-1"], ["todos"], ["task", "list"]]
    questions = [*commands, *([*each, "--json"] for each in commands)]
    questions += [
        ["logs", "job-1", "--raw", "--json"],
        ["logs", "job-1", "-n", 1],
        ["logs", "job-9"],
    ]

    def answers():
        return [(done.stdout, done.stderr) for done in (cli(*each) for each in questions)]

    assert all(is_light(*each) for each in commands)
    from_daemon = answers()
    cli("shutdown")
    assert answers() == from_daemon


def is_light(*arguments):
    traced = [sys.executable, "-X", "importtime", "-m", "callboard", *arguments]
    done = subprocess.run(traced, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    return "wsproto" in imported and not imported & {"trio", "pydantic"}


async def test_an_owner_whose_folder_was_replaced_leaves_the_new_owners_endpoint(store):
    async with callboard.open_runtime(store):
        store.rename(store.with_name("moved"))
        await trio.to_thread.run_sync(lambda: cli("run", "--store", store, "--detach", "true"))
        published = (store / "endpoint.json").read_text()
    assert (store / "endpoint.json").read_text() == published
