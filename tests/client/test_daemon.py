"""Starting, finding and stopping a daemon."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
import trio
import trio_websocket

import callboard
from callboard.client.feed.endpoint import PROTOCOL, Endpoint
from callboard.kernel.store import Store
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
    assert Endpoint.read(Path(".callboard")).url == said["url"]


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
    traced = [sys.executable, "-X", "importtime", "-m", "callboard", "ps"]
    done = subprocess.run(traced, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "wsproto" in imported and not imported & {"trio", "pydantic"}


@asynccontextmanager
async def listening(handle):
    async def quietly(stream):
        with suppress(trio.BrokenResourceError, trio_websocket.ConnectionClosed):
            await handle(stream)

    with socket.create_server(("127.0.0.1", 0)) as bound:
        listener = trio.SocketListener(trio.socket.from_stdlib_socket(bound))
        async with trio.open_nursery() as nursery:
            await nursery.start(trio.serve_listeners, quietly, [listener])
            yield bound.getsockname()[1]
            nursery.cancel_scope.cancel()


async def send_json(stream, **fields):
    body = json.dumps(fields).encode()
    await stream.send_all(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


async def test_whoever_now_has_a_stale_port_never_gets_the_token(store):
    heard, token = [], "5e" * 24

    async def stranger(stream):
        async for data in stream:
            heard.append(data)
            await send_json(stream, proof="0" * 64, protocol=PROTOCOL, version="1")

    async with listening(stranger) as port:
        with Store.own(store, serves=True) as held:
            (stale := Endpoint(port, token, os.getpid(), held.tenure)).publish(store)
            assert await trio.to_thread.run_sync(cli_json, "ps", "--store", store) == []
        with pytest.raises(callboard.CallboardError, match="token"):
            async with callboard.connect(stale.url):
                pass
        async with callboard.connect(store) as runtime:
            assert token not in runtime.url
    assert len(heard) == 2 and token.encode() not in b"".join(heard)


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        (PROTOCOL + 1, {}),
        (PROTOCOL, {"error": {"code": "invalid_input", "message": "No such op.", "new": 1}}),
        (PROTOCOL, {"result": [{"renamed": 1}]}),
    ],
)
async def test_an_owner_of_another_version_is_named_when_it_matters(store, protocol, reply):
    async def other_version(stream):
        nonce = (await stream.receive_some()).split()[1].partition(b"=")[2].decode()
        proof = endpoint.proof(nonce)
        await send_json(stream, proof=proof, protocol=protocol, version="99.0", format=99)
        async with trio.open_nursery() as nursery:
            websocket = await (await trio_websocket.wrap_server_stream(nursery, stream)).accept()
            with suppress(trio_websocket.ConnectionClosed):
                while asked := json.loads(await websocket.get_message()):
                    await websocket.send_message(json.dumps({"id": asked["id"], **reply}))

    async with listening(other_version) as port:
        with Store.own(store, serves=True) as held:
            (endpoint := Endpoint(port, "5e" * 24, os.getpid(), held.tenure)).publish(store)
            with pytest.raises(callboard.CallboardError, match=r"Callboard 99\.0"):
                async with callboard.open_runtime(store) as runtime:
                    await runtime.sessions()
            listed = await trio.to_thread.run_sync(cli, "ps", "--store", store)
            assert listed.stdout == "No jobs.\n"


async def test_an_owner_whose_folder_was_replaced_leaves_the_new_owners_endpoint(store):
    async with callboard.open_runtime(store):
        store.rename(store.with_name("moved"))
        await trio.to_thread.run_sync(lambda: cli("run", "--store", store, "--detach", "true"))
        published = (store / "endpoint.json").read_text()
    assert (store / "endpoint.json").read_text() == published
