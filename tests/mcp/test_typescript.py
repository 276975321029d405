"""`callboard mcp` through real stdio, with the official TypeScript client."""

import json
import os
import shutil
import subprocess
import time
from itertools import count
from pathlib import Path

import psutil
import pytest

import callboard.sync
from tests.support import CALLBOARD, GATE, PATIENCE_S, eventually, is_alive, lines_of

DRIVER = Path(__file__).with_name("typescript_client.mjs")
SDK = Path(__file__).parents[2] / "node_modules/@modelcontextprotocol/client"
TIMEOUT_S, HOLD_S = 2.0, 0.25


class Remote:
    def __init__(self, process):
        self.process, self._ids, self._answers = process, count(), {}

    def order(self, verb, **fields):
        id = next(self._ids)
        print(json.dumps({"id": id, "verb": verb, **fields}), file=self.process.stdin, flush=True)
        return id

    def answer(self, id):
        while id not in self._answers:
            answer = json.loads(self.process.stdout.readline())
            self._answers[answer["id"]] = answer
        return self._answers[id]

    def begin(self, name, *, timeout_s=PATIENCE_S, token=False, **input):
        return self.order("call", name=name, input=input, timeout_s=timeout_s, token=token)

    def text(self, id):
        assert self.answer(id).get("failed") is False, self.answer(id)
        return self.answer(id)["text"]

    def call(self, name, **input):
        return self.text(self.begin(name, **input))


@pytest.fixture
def rt(store):
    with callboard.sync.open_runtime(store) as runtime:
        yield runtime


@pytest.fixture
def connect(rt, store, launch):
    node = shutil.which("node")
    if not (node and SDK.is_dir()):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The TypeScript client needs `node` on PATH, and `make node_modules/installed`.")

    def start(hold_s):
        server = [CALLBOARD, "mcp", "--store", store, "--session", "ts", "--hold", hold_s]
        return Remote(launch([node, DRIVER, *server], stdin=subprocess.PIPE))

    return start


def test_a_job_that_outlasts_the_time_out_is_driven_to_its_end_token_or_not(connect, rt):
    client, tokens, jobs = connect(HOLD_S), {"with": True, "without": False}, {}
    for name in tokens:
        client.call("job_start", commands=[f"{GATE}; echo {name} it; exit 3"], session=name)
        (jobs[name],) = (job.id for job in rt.session(f"ts/{name}").jobs())

    def ask():
        return {
            name: client.begin(
                "wait_create", ids=[jobs[name]], session=name, token=token, timeout_s=TIMEOUT_S
            )
            for name, token in tokens.items()
        }

    began, told_of_progress = time.monotonic(), set()
    while time.monotonic() < began + TIMEOUT_S:
        for name, call in ask().items():
            assert "is pending" in client.text(call)
            if client.answer(call)["progress"]:
                told_of_progress.add(name)
    assert told_of_progress == {"with"}
    assert [len(rt.session(f"ts/{name}").waits()) for name in tokens] == [1, 1]

    Path("go").touch()
    heard = dict.fromkeys(tokens, "")
    while not all("failed (exit code 3)" in text for text in heard.values()):
        assert time.monotonic() < began + PATIENCE_S, heard
        for name, call in ask().items():
            heard[name] += client.text(call)
    assert all(f"> {name} it" in text for name, text in heard.items()), heard


def test_a_client_that_gives_up_on_calls_and_hears_no_notification_loses_nothing(connect, rt):
    client, session = connect(10 * PATIENCE_S), rt.session("ts")

    # A start whose answer is never read, and two retries that race.
    start = {"commands": [f"echo ran >> ledger; {GATE}; exit 7"], "key": "once"}
    client.order("cancel", call=client.begin("job_start", **start))
    retries = [client.begin("job_start", **start) for _ in range(2)]
    assert all("job-1" in client.text(each) for each in retries)

    call = client.begin("wait_create", ids=["job-1"])
    eventually(session.waits)
    client.order("cancel", call=call)
    assert "cancelled by the test" in client.answer(call)["thrown"]
    assert "job-1 running" in eventually(lambda: lines_of("ledger") and client.call("job_list"))
    assert [wait.status for wait in session.waits()] == ["waiting"]

    # All of this happens between calls, and the client listens for no notification.
    client.call("job_start", commands=[f"{GATE}; exit 0", f"{GATE}; exit 5"])
    Path("go").touch()
    eventually(lambda: all(job.settled for job in session.jobs()))
    session.send("The first letter.")
    session.send("The second letter.", lane="steer")
    news = client.call("todo_list")
    for each in (
        "job-1 failed (exit code 7)",
        "job-2 succeeded",
        "job-3 failed (exit code 5)",
        "The first letter.",
        "The second letter.",
    ):
        assert news.count(each) == 1, news
    assert client.call("todo_list") == "no todos"
    assert lines_of("ledger") == ["ran"]

    Path("go").unlink()
    client.call("job_start", commands=[GATE])
    call = client.begin("wait_create", ids=["job-4"])
    eventually(lambda: len(session.waits()) == 2)
    (server,) = psutil.Process(client.process.pid).children()
    client.order("close")
    assert "closed" in client.answer(call)["thrown"]
    eventually(lambda: not is_alive(server.pid))
    assert [wait.status for wait in session.waits()].count("waiting") == 1
    Path("go").touch()
    eventually(lambda: all(wait.status != "waiting" for wait in session.waits()))
    assert {wait.id: wait.ok for wait in session.waits()} == {"wait-1": False, "wait-2": True}
