"""Finds a store's owner, starting a daemon if need be. Blocking, and light enough for any command.

The token goes only to a listener that has just proved, on the same connection, that it has it.
"""

import fcntl
import hmac
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import h11
import orjson

from callboard import __version__
from callboard.client.feed.endpoint import HOST, PROTOCOL, Endpoint
from callboard.kernel import forks
from callboard.kernel.errors import CallboardError, StoreError, StoreTakenError
from callboard.kernel.schema import FORMAT
from callboard.kernel.store import explained, owner_of, prepare

PATIENCE_S = 60.0
_BRIEF_PATIENCE_S = 2.0
DAEMON_IDLE_S = 10
_MOST_STARTS = 5


class Reached(NamedTuple):
    socket: socket.socket
    endpoint: Endpoint
    version: str
    format: int
    """Of the store, as its owner writes it."""
    installed: bool
    """Whether the owner's installation of Callboard is still on the disk."""

    def check_current(self) -> None:
        """An owner that writes an older format would drop what it cannot store of a request."""
        if self.format < FORMAT:
            self.socket.close()
            raise StoreTakenError(
                f"The store's owner is an earlier Callboard, which writes store format "
                f"{self.format}; this one needs format {FORMAT}. Run `callboard shutdown` if it "
                "is a daemon, or else let that program end. Its commands will go on."
            )


def reach(store: Path, *, start: bool) -> Reached | None:
    """None if the store is free and `start` is false."""
    deadline, starts = time.monotonic() + PATIENCE_S, 0
    while True:
        with explained(store):
            owner, endpoint = owner_of(store), Endpoint.read(store)
        if owner is None and not start:
            return None
        if owner is None:
            if (starts := starts + 1) > _MOST_STARTS:
                from callboard.kernel.disk import is_full
                from callboard.kernel.oserrors import NO_ROOM

                if is_full(store):  # Then it could not write its log either.
                    raise StoreError(f"The daemon for {store} could not start. {NO_ROOM}")
                raise StoreError(
                    f"The daemon for {store} was started {_MOST_STARTS} times, and ended each time "
                    "without a word. Run `callboard serve` on that store to see why."
                )
            start_daemon(store)
            continue
        if not owner.serves:
            raise StoreTakenError(
                f"The store {store} is in use by {owner}, which opened it with serve=False. "
                "Wait for it to end, or choose another store."
            )
        if endpoint and endpoint.tenure == owner.tenure:
            with suppress(ConnectionError):
                return knock(endpoint, max(1.0, deadline - time.monotonic()))
        if time.monotonic() > deadline:
            raise StoreTakenError(
                f"The store {store} is held by {owner}, which has not answered for "
                f"{PATIENCE_S:.0f} s. If it is stopped or stuck, resume it or end it."
            )
        time.sleep(0.01)  # An owner is arriving or leaving, and there is nobody yet to tell us.


def knock_at(store: Path) -> Reached:
    """For callers that can do without an owner. Raises ConnectionError unless one answers soon."""
    owner, endpoint = owner_of(store), Endpoint.read(store)
    if not (owner and endpoint and endpoint.tenure == owner.tenure):
        raise ConnectionRefusedError
    return knock(endpoint, _BRIEF_PATIENCE_S)


def knock(endpoint: Endpoint, patience_s: float) -> Reached:
    """Raises ConnectionError unless whoever listens there has the token."""
    nonce, parser, body = os.urandom(16).hex(), h11.Connection(h11.CLIENT), b""
    headers = [("Host", f"{HOST}:{endpoint.port}")]
    question = h11.Request(method="GET", target=f"/proof?nonce={nonce}", headers=headers)
    try:
        with socket.create_connection((HOST, endpoint.port), patience_s) as connection:
            connection.sendall(parser.send(question) or b"")
            while (
                not isinstance(event := parser.next_event(), h11.EndOfMessage) and len(body) < 4096
            ):
                if event is h11.NEED_DATA:
                    parser.receive_data(connection.recv(4096))
                elif isinstance(event, h11.Data):
                    body += event.data
            answer = orjson.loads(body)
            if not hmac.compare_digest(answer["proof"], endpoint.proof(nonce)):
                raise ValueError("it does not have this token")
            if answer["protocol"] != PROTOCOL:
                raise CallboardError(
                    f"The store's owner is Callboard {answer['version']}, with protocol "
                    f"{answer['protocol']}; this is {__version__}, with protocol {PROTOCOL}. Use "
                    "the same version, or end that process first: its commands will go on."
                )
            said = answer["version"], answer.get("format", 1), answer.get("installed", True)
            return Reached(connection.dup(), endpoint, *said)
    except (OSError, ValueError, KeyError, TypeError, h11.ProtocolError) as error:
        raise ConnectionError(f"No such runtime is on port {endpoint.port}: {error}") from error


def start_daemon(store: Path) -> None:
    """Returns once the store has an owner. Starters take turns, so only one starts a daemon."""
    import subprocess

    with explained(store):
        prepare(store)
        log = open(os.open(store / "daemon.log", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "rb")  # noqa: SIM115
    with log, forks.private(log.fileno()), open(store / "daemon.log", "ab") as stderr:
        fcntl.flock(log, fcntl.LOCK_EX)
        if owner_of(store):
            return
        stderr.truncate(0)
        serve = ["-P", "-m", "callboard", "serve", f"--store={store}", f"--idle={DAEMON_IDLE_S}"]
        serve.append("--on-demand")
        # The shell exits at once, so the daemon is not our child, and never our zombie.
        with subprocess.Popen(
            ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, *serve],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=store.parent,
            start_new_session=True,
        ) as shell:
            assert shell.stdout
            if shell.stdout.readline():
                return
        said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if said and "is in use by" not in said:  # Silent, it was killed; or another owner won.
            raise StoreError(f"The daemon could not start. {said.removeprefix('callboard: ')}")
