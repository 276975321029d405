"""One attempt of a command, from its spawn until none of its processes is left.

    running --exit--------------> lingering --> terminating --> killing --> over
        `--cancel or time-out---------------------^

Every stage is skipped as soon as the leader has exited and its family is empty.

While the disk refuses its output we stop reading, so that the command waits and nothing is lost,
and we hold back its end. A disk that stays full must not hang it, so our patience has a limit.
"""

from __future__ import annotations

import os
import signal
import time
from collections import deque
from contextlib import suppress
from selectors import EVENT_READ, EVENT_WRITE, BaseSelector

from callboard.keeper.launch import launch
from callboard.keeper.processes import GRACE_S, Census, Process, send
from callboard.keeper.spool import Spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from callboard.keeper.log import Message

_LINGER_S = 0.1  # Lets the likes of `tee >(gzip)` finish before they count as left behind.
_CHECK_EVERY_S = 0.02
_READ_BYTES = 1 << 16
_DRAIN_READS = 17  # Linux lets a pipe grow to 1 MiB.
_LISTED = 100
_MOST_KEYS = 4096
DISK_PATIENCE_S = 30.0


class RunningCommand:
    def __init__(
        self,
        order: Message,
        mark: int,
        selector: BaseSelector,
        tell: Callable[[Message], None],
        stalled: set[RunningCommand],
    ) -> None:
        self.name: str = order["name"]
        self.mark = mark
        self.pid, stdout, stderr, self._stdin = launch(order, mark)
        self.pipes = {stdout: False, stderr: True}
        self.due = order["timeout_s"] and time.monotonic() + order["timeout_s"]
        self.over = False
        self._selector, self._tell, self._stalled = selector, tell, stalled
        self._keep_children: bool = order["keep_children"]
        self._spool = Spool(order["output"], order["max_output"])
        self._watched = False
        self._refused_at: float | None = None
        self._paused = False
        self._patient = True
        self._feeds: deque[tuple[int, bytes | None]] = deque()
        self._keys: deque[str] = deque(maxlen=_MOST_KEYS)
        self._exit: Message = {}
        self._stopped_by: str | None = None
        self._kill_at: float | None = None
        self._asked: set[int] = set()
        self._leftovers: dict[int, str] = {}
        self._escaped: list[Process] = []
        for pipe in self.pipes:
            selector.register(pipe, EVENT_READ, self._on_readable)

    # The process tree

    def exited(self, wait_status: int, *, left_some: bool) -> None:
        code = os.waitstatus_to_exitcode(wait_status)
        self._exit = {
            "at": time.time(),
            **({"exit_code": code} if code >= 0 else {"signal": -code}),
        }
        self.over = not left_some
        self.due = time.monotonic() + (0 if self._stopped_by else _LINGER_S)

    def cancel(self) -> None:
        if not self._exit and not self._stopped_by:
            self._stopped_by, self.due = "cancelled", time.monotonic()
        self._patient = False

    def advance(self, now: float, census: Census) -> None:
        """Take the next step towards an empty family. Called when `due` has passed."""
        if not self._exit and not self._stopped_by:
            self._stopped_by = "timed_out"
        family = census.family(self.pid, self.mark)
        if not self._stopped_by:
            self._leftovers.update((process.pid, process.name) for process in family)
        if self._exit and (not family or (self._keep_children and not self._stopped_by)):
            self.over = True
            return
        # While the leader lives, what it starts after our first signal is its clean-up.
        if self._kill_at is None or self._exit:
            send((p for p in family if p.pid not in self._asked), signal.SIGTERM, signal.SIGCONT)
            self._asked.update(process.pid for process in family)
        self._kill_at = self._kill_at or now + GRACE_S
        if now >= self._kill_at:
            send(family, signal.SIGKILL)
        if now >= self._kill_at + GRACE_S:
            self._escaped, self.over = family, True
        self.due = now + _CHECK_EVERY_S

    def close(self) -> Message | None:
        """Drain the pipes and say how it ended, or None while its output waits for the disk.

        Kept children keep their pipes, and are copied.
        """
        self.due = None
        for pipe in list(self.pipes):
            for _ in range(_DRAIN_READS):
                if not self._copy(pipe):
                    break
            if pipe in self.pipes and not (self._keep_children and self._leftovers):
                self._close_pipe(pipe)
        self._close_stdin()
        if self._waits_for_disk():
            return None
        return {
            "op": "ended",
            "name": self.name,
            "at": time.time(),
            **self._exit,
            "stopped_by": self._stopped_by,
            "output_bytes": self._spool.size,
            "whole": self._spool.whole,
            "leftovers": list(self._leftovers.items())[:_LISTED],
            "escaped": [(process.pid, process.name) for process in self._escaped[:_LISTED]],
        }

    # Output

    def watch(self, seen_bytes: int) -> None:
        self._watched = True
        if self._spool.stored > seen_bytes:
            self._announce()

    def try_the_disk(self) -> None:
        """Called every so often while this command is among the stalled."""
        if self._spool.flush():
            self._announce()
        self._pace()

    def _waits_for_disk(self) -> bool:
        if not self._spool.awaits_room:
            self._refused_at = None
            return False
        self._refused_at = self._refused_at or time.monotonic()
        self._stalled.add(self)
        return self._patient and time.monotonic() - self._refused_at < DISK_PATIENCE_S

    def _pace(self) -> None:
        if self._paused != self._waits_for_disk():
            self._paused = not self._paused
            for pipe in self.pipes:
                if self._paused:
                    self._selector.unregister(pipe)
                else:
                    self._selector.register(pipe, EVENT_READ, self._on_readable)

    def _on_readable(self, pipe: int) -> None:
        self._copy(pipe)
        self._pace()

    def _announce(self) -> None:
        if self._watched:
            self._watched = False
            self._tell({"op": "grew", "name": self.name})

    def _copy(self, pipe: int) -> bool:
        try:
            data = os.read(pipe, _READ_BYTES)
        except BlockingIOError:
            return False
        if not data:
            self._close_pipe(pipe)
            return False
        stored = self._spool.stored
        self._spool.write(data, stderr=self.pipes[pipe])
        if self._spool.stored > stored:
            self._announce()
        return True

    def _close_pipe(self, pipe: int) -> None:
        if not self._paused:
            self._selector.unregister(pipe)
        del self.pipes[pipe]
        os.close(pipe)

    # Input

    def is_new(self, key: str | None) -> bool:
        """False for a write's key that has come before, from a runtime that may since have died."""
        if key in self._keys:
            return False
        if key:
            self._keys.append(key)
        return True

    def feed(self, ticket: int, data: bytes | None) -> None:
        """Queue a write to stdin, or with None its close. `fed` answers when that is over."""
        if self._stdin is None:
            self._tell({"op": "fed", "ticket": ticket, "ok": data is None})
            return
        if not self._feeds:
            self._selector.register(self._stdin, EVENT_WRITE, self._write)
        self._feeds.append((ticket, data))

    def _write(self, stdin: int) -> None:
        ticket, data = self._feeds[0]
        if data is None:
            self._close_stdin()
            return
        try:
            with suppress(BlockingIOError):
                data = data[os.write(stdin, data) :]
        except BrokenPipeError:
            self._close_stdin()
            return
        self._feeds[0] = (ticket, data)
        if not data:
            self._feeds.popleft()
            self._tell({"op": "fed", "ticket": ticket, "ok": True})
            if not self._feeds:
                self._selector.unregister(stdin)

    def _close_stdin(self) -> None:
        if self._stdin is None:
            return
        if self._feeds:
            self._selector.unregister(self._stdin)
        os.close(self._stdin)
        self._stdin = None
        while self._feeds:
            self.feed(*self._feeds.popleft())
