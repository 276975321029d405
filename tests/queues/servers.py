"""Temporal's own dev server on a loopback port, and workers that poll it."""

import os
import shutil
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import CALLBOARD, eventually

ROOT = Path(__file__).parents[2]


class DevServer:
    """With a `database`, it can be killed and started again, and forgets nothing."""

    def __init__(self, database=None, settings=()):
        search = os.pathsep.join([os.environ["PATH"], str(ROOT / ".temporal" / "bin")])
        if not (program := shutil.which("temporal", path=search)):
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop("The tests of queues need the `temporal` program, on PATH or in .temporal/bin.")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address, self._program, self._process = f"127.0.0.1:{port}", program, None
        self._flags = ["--headless", "--ip", "127.0.0.1", "--port", str(port)]
        self._flags += ["--db-filename", str(database)] if database else []
        self._flags += [flag for each in settings for flag in ("--dynamic-config-value", each)]

    def start(self):
        """It picks its other ports before it binds them, and may exit if one is taken meanwhile."""
        for _ in range(3):
            if self._starts():
                return
            self.close()
        raise AssertionError("the server did not start")

    def _starts(self):
        self._process = subprocess.Popen(
            [self._program, "server", "start-dev", "--log-level", "never", *self._flags],
            env={**os.environ, "TEMPORAL_VERSION_CHECK_DISABLED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        # Its port opens early. It prints its address once the namespace is ready too.
        return any(b"Server:" in line for line in self._process.stdout)

    def close(self):
        """As `kill -9`."""
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def announce(self, monkeypatch):
        """Make it the only server that this test, and what it starts, can find."""
        for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("TEMPORAL_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("TEMPORAL_ADDRESS", self.address)


_shared = pytest.StashKey[DevServer]()


@pytest.fixture
def temporal(request, monkeypatch):
    """One server for each pytest process, however many modules import this fixture.

    Tests share it, so each needs queue names of its own: take `queue`.
    """
    config = request.config
    if _shared not in config.stash:
        server = DevServer()
        config.add_cleanup(server.close)
        server.start()
        config.stash[_shared] = server
    config.stash[_shared].announce(monkeypatch)
    return config.stash[_shared]


@pytest.fixture
def own_temporal(tmp_path, monkeypatch):
    """A server that the test may kill and start again."""
    with closing(DevServer(tmp_path / "temporal.db")) as server:
        server.start()
        server.announce(monkeypatch)
        yield server


@pytest.fixture
def queue():
    return f"queue-{os.urandom(4).hex()}"


@pytest.fixture
def start_worker(launch, tmp_path):
    """Starts a worker in the test's folder, and returns its process once it is serving.

    The test must also take `temporal` or `own_temporal`. Each worker has a new store, unless
    `store` names one. The process has `name`, `store`, and `log`, the file of all that it prints.
    """
    started = []

    def start(queue, *flags, store=None, **options):
        assert os.environ["TEMPORAL_ADDRESS"].startswith("127.0.0.1:")
        store = tmp_path / (store or f"worker-{len(started)}")
        log = tmp_path / f"worker-{len(started)}.log"
        with log.open("w") as file:
            argv = [CALLBOARD, "worker", "--queue", queue, "--store", store, *flags]
            worker = launch(argv, stdout=file.fileno(), stderr=file.fileno(), **options)
        started.append(worker)
        eventually(lambda: " is serving " in log.read_text() or worker.poll() is not None)
        assert worker.poll() is None, log.read_text()
        worker.store, worker.log = store, log
        worker.name = log.read_text().partition(" is serving ")[0].split()[-1]
        return worker

    return start
