"""Jobs on a queue against Temporal's SDK alone, on one development server."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.harness import ROOT, Row, contest, isolated, ratio_row

JOBS, BATCH, UNBATCHED = 2000, 250, 300
SLEEPERS, SLEEP_S = 16, 0.5
MANY, MANY_BATCH = 20_000, 25
WARNING_BYTES, MOST_POLLS = 512 * 1024, 1200
"""The server's defaults for limit.blobSize.warn and frontend.namespaceCount."""


@dataclass(frozen=True)
class Server:
    address: str
    metrics_port: int
    log: Path

    def metric(self, name: str) -> list[float]:
        """One value for each set of labels."""
        url = f"http://127.0.0.1:{self.metrics_port}/metrics"
        with build_opener(ProxyHandler({})).open(url) as page:
            text = page.read().decode()
        return [float(value) for value in re.findall(rf"^{name}{{.*}} (\S+)$", text, re.M)]


@contextmanager
def open_server() -> Iterator[Server]:
    program = shutil.which("temporal") or shutil.which(ROOT / ".temporal/bin/temporal")
    if program is None:
        sys.exit("The queues suite needs the `temporal` program, on PATH or in .temporal/bin.")
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        del os.environ[name]  # Contestants would inherit the settings of some other server.
    with tempfile.NamedTemporaryFile() as log:
        os.environ |= {"TEMPORAL_VERSION_CHECK_DISABLED": "1", "TEMPORAL_CONFIG_FILE": os.devnull}
        with socket.socket() as one, socket.socket() as other:
            for each in (one, other):
                each.bind(("127.0.0.1", 0))
            port, metrics_port = one.getsockname()[1], other.getsockname()[1]
        argv = [program, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}"]
        argv += [f"--metrics-port={metrics_port}", "--log-level=warn", "--log-format=json"]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=log) as process:
            try:
                if not process.stdout.readline():  # It prints its banner once it is serving.
                    sys.exit(f"Temporal did not start: {Path(log.name).read_text()}")
                yield Server(f"127.0.0.1:{port}", metrics_port, Path(log.name))
            finally:
                process.kill()


def measure() -> Iterator[Row]:
    with open_server() as server:
        yield from _fan_outs(server.address)
        yield _workers(server.address)
        yield _limits(server)


def _fan_outs(address: str) -> Iterator[Row]:
    def rates(jobs: int, batch: int, by_hand: str) -> list[float]:
        contestants = {
            "ours": partial(isolated, "queues:no_ops", address, jobs, batch),
            "by hand": partial(isolated, f"by_hand:{by_hand}", address, jobs),
        }
        return [jobs / each["seconds"] for each in contest(contestants, rounds=3).values()]

    ours, theirs = rates(JOBS, BATCH, "one_workflow")
    work = f"{JOBS:,} no-ops on a queue, `batch={BATCH}`"
    figures = f"{ours:,.0f} jobs/s; a workflow with an activity each, {theirs:,.0f}"
    yield ratio_row(work, figures, ours / theirs, 3, "the workflow")

    ours, theirs = rates(UNBATCHED, 1, "standalone")
    yield Row(
        f"{UNBATCHED} no-ops on a queue, unbatched",
        f"{ours:,.0f} jobs/s; standalone activities, {theirs:,.0f}",
        f"{ours / theirs:.0%} of their rate",
        "80%",
        ours / theirs >= 0.8,
    )


def _workers(address: str) -> Row:
    one, four = (
        isolated("queues:sleepers", address, workers, SLEEPERS, SLEEP_S)["seconds"]
        for workers in (1, 4)
    )
    work = f"{SLEEPERS} jobs that sleep {SLEEP_S:g} s, on four workers with `-j 1`"
    return ratio_row(work, f"{four:.2f} s; on one, {one:.2f} s", one / four, 3.5, "one worker")


def _limits(server: Server) -> Row:
    logged, polls = server.log.stat().st_size, 0.0
    refused = sum(server.metric("service_errors_resource_exhausted"))
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(isolated, "queues:payloads", server.address, MANY, MANY_BATCH)
        while wait([running], timeout=1).not_done:
            polls = max([polls, *server.metric("service_pending_requests")])
    found = running.result()
    refused = sum(server.metric("service_errors_resource_exhausted")) - refused
    complaints = server.log.read_bytes()[logged:].decode().splitlines()
    sys.stderr.writelines(f"{line}\n" for line in complaints)
    return Row(
        f"{MANY:,} jobs on a queue, `batch={MANY_BATCH}`",
        f"{MANY / found['seconds']:,.0f} jobs/s; largest payload {found['largest_bytes']:,} bytes; "
        f"at most {polls:,.0f} open polls",
        f"{refused:,.0f} requests refused, {len(complaints)} warnings or errors",
        f"none; {WARNING_BYTES // 1024} KiB, {MOST_POLLS:,} polls",
        not (refused or complaints)
        and found["largest_bytes"] < WARNING_BYTES
        and 0 < polls <= MOST_POLLS,
    )
