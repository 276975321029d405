"""The owner's limit on open files drops below what it has open, and is then put back."""

import json
import os
import resource
import socket
import sys
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest

import callboard
from tests.support import CALLBOARD, GATE, PATIENCE_S, is_alive, run_script, soon

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")


@contextmanager
def starved(pid, limit=3):
    before = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, before)


def test_opening_says_what_to_do_and_works_once_there_are_some():
    done = run_script(
        """
        before = resource.getrlimit(resource.RLIMIT_NOFILE)
        for limit in (3, before[0]):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, before[1]))
            try:
                async with callboard.open_runtime("other"):
                    print("opened")
            except callboard.StoreError as error:
                print(error)
        """,
        prelude="import resource",
    )
    refused, opened = done.stdout.splitlines()
    assert ("ulimit -n" in refused, opened) == (True, "opened")


def test_a_command_refused_for_want_of_one_is_no_crash_and_runs_later():
    done = run_script(
        """
        before = resource.getrlimit(resource.RLIMIT_NOFILE)
        os.close(lowest := os.open(".", os.O_RDONLY))
        for limit in (lowest + 2, before[0]):  # Enough to store an environment, but no keeper.
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, before[1]))
            try:
                print((await (await session.run("true")).wait()).status)
            except callboard.StoreError as error:
                print(error)
        print((await rt.prune(everything=True)).removed.get("crash"))
        """,
        prelude="import resource",
    )
    refused, *rest = done.stdout.splitlines()
    assert ("ulimit -n" in refused, rest) == (True, ["succeeded", "None"]), done.stderr


async def test_a_daemon_with_none_gives_up_no_job_and_no_client(store, launch):
    daemon = launch([CALLBOARD, "serve", f"--store={store}"])
    daemon.stdout.readline()
    async with callboard.connect(store) as runtime:
        session = await runtime.session()
        job = await session.run(f"{GATE}; echo over; exit 7")
        after = await session.run(f"until [ -e later ] || [ ! -e {store} ]; do sleep 0.05; done")

        async def pid():
            return (await job.info()).pid

        running = await soon(pid)
        with starved(daemon.pid):
            with pytest.raises(callboard.StoreError, match="ulimit -n"):
                await job.output()
            Path("go").touch()
            await soon(lambda: not is_alive(running))
            with suppress(callboard.StoreError):
                assert (await job.wait()).exit_code == 7
        Path("later").touch()
        assert ((await job.wait()).exit_code, await job.output()) == (7, "over\n")
        assert (await after.wait()).status == "succeeded"
        assert await (await session.spawn(abs, -1)).result() == 1


async def test_a_daemon_that_cannot_import_refuses_that_client_and_serves_it_later(store, launch):
    daemon = launch([CALLBOARD, "serve", "--json", "--store", store])
    port = json.loads(daemon.stdout.readline())["port"]
    taken = os.listdir(f"/proc/{daemon.pid}/fd")
    last = next(number for number in count() if str(number) not in taken)
    with (
        starved(daemon.pid, last + 1),
        socket.create_connection(("127.0.0.1", port), PATIENCE_S) as first_visitor,
    ):
        first_visitor.sendall(b"GET /proof HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert first_visitor.recv(12) == b"HTTP/1.1 200"
    async with callboard.connect(store) as runtime:
        assert await runtime.jobs() == []
        assert json.loads((store / "endpoint.json").read_text())["pid"] == daemon.pid
        with starved(daemon.pid), pytest.raises(callboard.StoreError, match="ulimit -n"):
            await runtime.teams()
        assert await runtime.teams() == []
