"""Our MCP server and a bare one. The client is plain pipes, so that its cost hides nothing."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks.contestants import ROUND_TRIPS, timed

OURS = [sys.executable, "-m", "callboard"]
BARE = [sys.executable, "-m", "benchmarks.contestants.bare_mcp"]
ROWS = 10


class Client:
    def __init__(self, server: subprocess.Popen) -> None:
        self._server, self._id = server, 0

    def _send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._server.stdin, flush=True)

    def ask(self, method: str, **params: object) -> dict:
        self._id += 1
        self._send(id=self._id, method=method, params=params)
        return json.loads(self._server.stdout.readline())["result"]

    def shake_hands(self) -> None:
        """Up to the list of tools, without which a model can do nothing."""
        me = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=me)
        self._send(method="notifications/initialized")
        assert self.ask("tools/list")["tools"]

    def call(self, tool: str, **arguments: object) -> str:
        result = self.ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result["content"][0]["text"]


@contextmanager
def connected(argv: list[str]) -> Iterator[Client]:
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        (client := Client(server)).shake_hands()
        yield client


@contextmanager
def daemon_stopped_afterwards() -> Iterator[None]:
    try:
        yield
    finally:
        subprocess.run([*OURS, "shutdown"], stdout=subprocess.DEVNULL, check=True)


def start(ours: bool) -> dict[str, float]:
    """In an empty folder, so our first call needs a new store and a daemon."""
    with ExitStack() as stack:
        if ours:
            stack.enter_context(daemon_stopped_afterwards())
        figures: dict[str, float] = {}
        with timed(figures, "first_call_s"):
            with timed(figures, "handshake_s"):
                client = stack.enter_context(connected([*OURS, "mcp"] if ours else BARE))
            said = client.call("todo_list") if ours else client.call("echo", text="no todos")
        assert said == "no todos"
        return figures


def calls() -> dict[str, float]:
    """The lists have ten rows each. The calls take turns, so that noise falls on all."""
    with daemon_stopped_afterwards(), connected([*OURS, "mcp"]) as ours, connected(BARE) as bare:
        ours.call("todo_create", todos=[{"title": f"Step {n}"} for n in range(ROWS)])
        ours.call("job_start", commands=["true"] * ROWS)
        assert f"{ROWS} succeeded" in ours.call("wait_create", ids=["group-1"])

        def medians(**turns):
            taken = {name: [] for name in turns}
            for _ in range(ROUND_TRIPS):
                for name, turn in turns.items():
                    started = time.perf_counter()
                    turn()
                    taken[name].append(time.perf_counter() - started)
            return {name: statistics.median(each) for name, each in taken.items()}

        reads = medians(
            echo=lambda: bare.call("echo", text="hello"),
            todo_list=lambda: ours.call("todo_list"),
            job_list=lambda: ours.call("job_list"),
        )
        return reads | medians(job_start=lambda: ours.call("job_start", commands=["true"]))


def idle(clients: int, seconds: float) -> dict[str, float]:
    with daemon_stopped_afterwards(), ExitStack() as stack:
        for _ in range(clients):
            stack.enter_context(connected([*OURS, "mcp"])).call("todo_list")
        daemon = psutil.Process(json.loads(Path(".callboard/endpoint.json").read_text())["pid"])
        time.sleep(2)  # For whatever the last arrival set off.
        before = sum(daemon.cpu_times()[:2])
        time.sleep(seconds)
        return {"cpu_share": (sum(daemon.cpu_times()[:2]) - before) / seconds}
