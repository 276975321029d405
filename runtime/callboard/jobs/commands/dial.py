"""Reaches a store's keeper, starting one if there is none."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from callboard import keeper
from callboard.kernel.errors import CallboardError

_PATIENCE_S = 20.0
_LONGEST_SOCKET_PATH = 100
_BOOT = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from callboard.keeper.{} import main; main(*sys.argv[2:])"
)


def program(module: str) -> tuple[str, ...]:
    """The argv that runs `main` in one of the keeper's modules."""
    root = str(Path(keeper.__file__).parents[2])
    return (sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOT.format(module), root)


def dial(folder: Path, scratch: Path | None) -> tuple[socket.socket, str, int]:
    """Blocks until a keeper has said hello. Returns the connection, its instance and protocol."""
    deadline, pause_s = time.monotonic() + _PATIENCE_S, 0.0
    while time.monotonic() < deadline:
        # A keeper that is leaving refuses, or accepts and hangs up, and still holds its lock.
        with suppress(FileNotFoundError, ConnectionError):
            return _greet(folder)
        time.sleep(pause_s)
        _start(folder, scratch)
        pause_s = 0.02
    raise CallboardError(f"The keeper in {folder} did not answer within {_PATIENCE_S:.0f} s.")


def _greet(folder: Path) -> tuple[socket.socket, str, int]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE_S)
        with _short_path(folder) as path:
            connection.connect(f"{path}/{keeper.SOCKET}")
        with connection.makefile("rb", buffering=0) as lines:  # Unbuffered: news follows the hello.
            line = lines.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError
        hello = json.loads(line)
        if hello["protocol"] not in (1, keeper.PROTOCOL):
            raise CallboardError(
                "This store's keeper is from another version of Callboard. It leaves when its "
                "commands have ended; until then, use that version."
            )
        return connection.dup(), hello["instance"], hello["protocol"]


@contextmanager
def _short_path(folder: Path) -> Iterator[Path]:
    if len(bytes(folder / keeper.SOCKET)) <= _LONGEST_SOCKET_PATH:
        yield folder
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        (link := Path(short, "keeper")).symlink_to(folder)
        yield link


def _start(folder: Path, scratch: Path | None) -> None:
    started = subprocess.run(
        [*program("main"), folder, *filter(None, [scratch])],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env={},
        start_new_session=True,
        timeout=_PATIENCE_S,
    )
    if started.returncode:
        cause = started.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CallboardError(f"The keeper, which runs commands, could not start: {cause}")
