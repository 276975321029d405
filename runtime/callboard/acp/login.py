"""Asks an agent which login it would use. The agent answers: we read none of its secrets."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import orjson

from callboard.acp.wire import PROTOCOL, Json, encode, take
from callboard.kernel.errors import CallboardError
from callboard.kernel.text import one_line

_PATIENCE_S = 60
_LONGEST_LINE = 1 << 20


def login_by_protocol(argv: Sequence[str]) -> str | None:
    """In the agent's words, or None if it needs a login and has none."""
    with _started(argv) as process:
        _ask(process, "initialize", {"protocolVersion": PROTOCOL, "clientCapabilities": {}})
        return login_in(_ask(process, "auth/status", {}))


def login_in(status: Json) -> str | None:
    """What a reply to `auth/status` says."""
    if status.get("state") == "not_required":
        return "none, as its provider needs none"
    for account in take(status, "accounts", list):
        if take(account, "active", bool):
            words = (take(account, name, str) for name in ("label", "description"))
            return one_line(", ".join(filter(None, words)), 200)
    return "one that it does not name" if status.get("state") == "authenticated" else None


def output_of(argv: Sequence[str]) -> str:
    with _started(argv) as process:
        assert process.stdout
        return process.stdout.read(_LONGEST_LINE).decode(errors="replace")


@contextmanager
def _started(argv: Sequence[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """In an empty folder, so that it runs nothing that a repository's settings name."""

    def end() -> None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    pipes: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(argv, cwd=folder, start_new_session=True, **pipes) as process,
    ):
        deadline = threading.Timer(_PATIENCE_S, end)
        deadline.start()
        try:
            yield process
        finally:
            deadline.cancel()
            end()


def _ask(process: "subprocess.Popen[bytes]", method: str, params: Any) -> dict[str, Any]:
    assert process.stdin and process.stdout
    request = {"id": method, "method": method, "params": params}
    with suppress(BrokenPipeError):  # It has ended, and what it printed says why.
        os.write(process.stdin.fileno(), encode(request))
    last_words = "nothing"
    while line := process.stdout.readline(_LONGEST_LINE):
        try:
            message = orjson.loads(line)
        except orjson.JSONDecodeError:
            last_words = line.decode(errors="replace").strip()[:300] or last_words
            continue
        match message:
            case {"id": id, "result": dict(result)} if id == method:
                return result
            case {"id": id, "error": {"message": reason}} if id == method:
                raise CallboardError(f"It refused {method}: {reason}")
    raise CallboardError(f"It did not answer {method}. It said: {last_words}")
