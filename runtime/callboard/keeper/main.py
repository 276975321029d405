"""The keeper's loop: one thread, asleep until a pipe, a child or the runtime has news.

Invariants:

- An attempt's intent is in the log before it is spawned, and a known name is never spawned again.
- An end is forgotten only on the runtime's word. We stay for as long as the log lacks one.
- The socket is bound only under the lock, which is held for life.
"""

from __future__ import annotations

import fcntl
import json
import os
import signal
import socket
import sys
import time
from binascii import a2b_base64
from contextlib import suppress
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector

from callboard.keeper import PROTOCOL, SOCKET, descriptors, processes
from callboard.keeper.command import RunningCommand
from callboard.keeper.launch import LaunchError, stop_ignoring_signals
from callboard.keeper.log import Log, line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callboard.keeper.log import Message

_FIRST_CONTACT_S = 30.0
_TRY_AGAIN_S = 0.25
_LONGEST_SLEEP_S = 20 * 86400.0  # epoll takes its time-out as 32-bit milliseconds.


class Keeper:
    def __init__(self, folder: str, listener: socket.socket, *, ephemeral: bool) -> None:
        self._instance = os.urandom(8).hex()
        self._log = Log(f"{folder}/{self._instance}.log")
        self._listener = listener
        self._ephemeral = ephemeral
        self._news: dict[str, bytes] = {}  # The last word on every attempt not yet forgotten.
        self._unlogged: set[str] = set()  # Those whose last word the disk refused.
        self._commands: dict[str, RunningCommand] = {}
        self._leaders: dict[int, RunningCommand] = {}
        self._kept: list[RunningCommand] = []
        self._stalled: set[RunningCommand] = set()  # Those with output that the disk refused.
        self._try_disk_at = 0.0
        self._runtime: socket.socket | None = None
        self._inbox, self._outbox = bytearray(), bytearray()
        self._first_contact_by: float | None = time.monotonic() + _FIRST_CONTACT_S
        self._selector = DefaultSelector()
        self._selector.register(listener, EVENT_READ, self._accept)
        self._hear_children()

    def serve(self) -> None:
        while self._needed():
            for key, _ in self._selector.select(self._sleep_s()):
                if self._selector.get_map().get(key.fd) is key:  # Not closed by an earlier one.
                    key.data(key.fd)
            self._advance()
            if self._stalled:
                self._try_the_disk()
            self._flush()
            if self._owes_the_log():
                self._catch_up()
        self._listener.close()
        self._log.close()

    def _needed(self) -> bool:
        self._kept = [command for command in self._kept if command.pipes]
        if self._first_contact_by:
            return time.monotonic() < self._first_contact_by
        return bool(self._runtime or self._commands or self._kept or self._owes_the_log())

    def _owes_the_log(self) -> bool:
        """Whether we alone know something that a later runtime will need."""
        return bool(self._unlogged) and not (self._runtime or self._ephemeral)

    def _sleep_s(self) -> float | None:
        dues = [command.due for command in self._commands.values() if command.due]
        if self._stalled or self._owes_the_log():
            dues.append(time.monotonic() + _TRY_AGAIN_S)
        due = self._first_contact_by or min(dues, default=None)
        return due and min(max(0.0, due - time.monotonic()), _LONGEST_SLEEP_S)

    # Commands

    def _run(self, order: Message) -> None:
        name = order["name"]
        if name in self._news:
            return
        mark = processes.new_mark()
        try:
            self._log.append(line({"op": "intended", "name": name, "mark": mark}))
            descriptors.reserve(len(self._commands) + len(self._kept))
            command = RunningCommand(order, mark, self._selector, self._tell, self._stalled)
        except (LaunchError, OSError, ValueError) as error:
            kind = type(error.__cause__ or error).__name__
            self._record({"op": "ended", "name": name, "error": [kind, str(error)]})
            return
        self._commands[name] = self._leaders[command.pid] = command
        born = None
        with suppress(OSError):  # Its mark still finds it.
            born = processes.birth(command.pid)
        self._record(
            {"op": "spawned", "name": name, "pid": command.pid, "birth": born, "mark": mark}
        )

    def _cancel(self, name: str) -> None:
        if name in self._commands:
            self._reap()  # A command that has already exited keeps its own ending.
        if command := self._commands.get(name):
            command.cancel()
        elif name not in self._news:
            self._record({"op": "ended", "name": name, "stopped_by": "cancelled"})

    def _hear_children(self) -> None:
        wakeups, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self._selector.register(wakeups, EVENT_READ, self._on_signal)

    def _on_signal(self, wakeups: int) -> None:
        os.read(wakeups, 4096)
        self._reap()

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if (command := self._leaders.pop(child[0], None)) and not command.over:
                    left = processes.may_have_left_some(command.pid, command.mark, self._leaders)
                    command.exited(child[1], left_some=left)
                    self._close_if_over(command)

    def _advance(self) -> None:
        now = time.monotonic()
        if due := [c for c in self._commands.values() if c.due and c.due <= now]:
            self._reap()
            try:
                census = processes.Census()
            except OSError:  # No descriptor is free. Were we to die of it, every job would be lost.
                for command in due:
                    command.due = now + _TRY_AGAIN_S
                return
            for command in due:
                if not command.over and command.due <= now:
                    command.advance(now, census)
                    self._close_if_over(command)

    def _try_the_disk(self) -> None:
        if (now := time.monotonic()) < self._try_disk_at:
            return
        self._try_disk_at = now + _TRY_AGAIN_S
        for command in list(self._stalled):
            self._stalled.remove(command)
            if command.name in self._commands or command.pipes:
                command.try_the_disk()
            if command.name in self._commands:
                self._close_if_over(command)

    def _close_if_over(self, command: RunningCommand) -> None:
        if command.over and (end := command.close()):
            del self._commands[command.name]
            self._record(end)
            if command.pipes:
                self._kept.append(command)

    def _record(self, message: Message) -> None:
        name = message["name"]
        self._news[name] = record = line(message)
        self._unlogged.add(name)
        with suppress(OSError):  # On a full disk a connected runtime can still be told.
            self._write_down(name)
        if self._runtime:
            self._outbox += record

    def _catch_up(self) -> None:
        with suppress(OSError):
            for name in list(self._unlogged):
                self._write_down(name)

    def _write_down(self, name: str) -> None:
        self._log.append(self._news[name])
        self._unlogged.remove(name)

    def _forget(self, names: list[str]) -> None:
        for name in names:
            self._news.pop(name, None)
            self._unlogged.discard(name)
        if self._log.overgrown:
            self._log.compact(self._news.values())

    # The runtime

    def _accept(self, _: int) -> None:
        """Only a store's owner connects, so a new connection means that the last one is dead."""
        if self._runtime:
            self._disconnect()
        self._runtime, self._first_contact_by = self._listener.accept()[0], None
        self._runtime.setblocking(False)
        self._selector.register(self._runtime, EVENT_READ, self._receive)
        self._tell({"op": "hello", "protocol": PROTOCOL, "instance": self._instance})
        self._outbox += b"".join(self._news.values())

    def _receive(self, _: int) -> None:
        assert self._runtime
        try:
            data = self._runtime.recv(1 << 18)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            self._disconnect()
            for command in self._commands.values() if self._ephemeral else ():
                command.cancel()  # No later runtime could adopt it.
            return
        self._inbox += data
        *lines, self._inbox = self._inbox.split(b"\n")
        for text in lines:
            self._obey(json.loads(text.decode()))

    def _obey(self, message: Message) -> None:
        command = self._commands.get(message.get("name", ""))
        match message["op"]:
            case "run":
                self._run(message)
            case "cancel":
                self._cancel(message["name"])
            case "forget":
                self._forget(message["names"])
            case "watch" if command:
                command.watch(message["seen_bytes"])
            case "feed" if command:
                data = message["data"] if command.is_new(message.get("key")) else ""
                command.feed(message["ticket"], None if data is None else a2b_base64(data))
            case "feed":
                self._tell({"op": "fed", "ticket": message["ticket"], "ok": not message["data"]})

    def _tell(self, message: Message) -> None:
        if self._runtime:
            self._outbox += line(message)

    def _flush(self) -> None:
        if not (self._runtime and self._outbox):
            return
        try:
            del self._outbox[: self._runtime.send(self._outbox)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._outbox.clear()  # Its last orders may still be unread, so `_receive` hangs up.
        events = EVENT_READ | (EVENT_WRITE if self._outbox else 0)
        self._selector.modify(self._runtime, events, self._receive)

    def _disconnect(self) -> None:
        assert self._runtime
        self._selector.unregister(self._runtime)
        self._runtime.close()
        self._runtime, self._inbox, self._outbox = None, bytearray(), bytearray()


def main(folder: str, scratch: str | None = None) -> None:
    """Returns once a keeper listens in `folder`, or another holds its lock.

    `scratch` is the temporary folder of an in-memory store, which goes when the keeper does.
    """
    lock = os.open(f"{folder}/lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return
    os.chdir(folder)  # A socket's path stops at 108 bytes, so we bind a relative one.
    with suppress(FileNotFoundError):
        os.unlink(SOCKET)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(SOCKET)
    listener.listen()
    os.chdir("/")
    ready, became_ready = os.pipe()
    if os.fork():
        os.close(became_ready)
        sys.exit(0 if os.read(ready, 1) else 1)
    processes.adopt_orphans()
    stop_ignoring_signals()
    keeper = Keeper(folder, listener, ephemeral=scratch is not None)
    os.dup2(os.open(f"{folder}/stderr", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)
    os.write(became_ready, b"!")
    keeper.serve()
    if scratch:
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)
