"""Claude Code, Codex and opencode themselves, with mock models. `make test-agents` runs these.

By default the agents call their vendors, so no test starts outside a network namespace that has
only loopback. Each has an empty home, and none of the variables of whoever runs it.
"""

import fcntl
import os
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.real_agents.models import Models, point_agents_at
from tests.real_agents.repository import git, processes_in

_INSTALLED = Path(os.environ.get("REAL_AGENTS") or Path(__file__).parents[2] / ".agents")
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("These tests could reach the network. Run them with `make test-agents`.", 1)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, _own_folder):
    """Also makes the working directory a new repository, beside it."""
    programs = [_INSTALLED / "node/bin", _INSTALLED / "node_modules/.bin"]
    path = os.pathsep.join(map(str, [*programs, Path(sys.executable).parent, os.defpath]))
    for name in [name for name in os.environ if not name.startswith(("PYTEST", "PYTHON", "L"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", path)
    for name in ("HOME", "TMPDIR"):
        (tmp_path / name.lower()).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    git("config", "--global", "user.name", "test")
    git("config", "--global", "user.email", "test@example.invalid")
    git("init", "--initial-branch=main", "project")
    monkeypatch.chdir(tmp_path / "project")
    git("commit", "--allow-empty", "--message=Begin")
    yield tmp_path / "home"
    for process in processes_in(tmp_path):
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def models(home, monkeypatch):
    """Give it lines with `play`, or set `plays` to a function of each request."""
    with Models() as provider:
        point_agents_at(provider, home, monkeypatch)
        yield provider
    assert not provider.refused, provider.refused[0]
