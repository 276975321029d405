"""Worker processes, each making one call at a time. One is reused until a call must be stopped."""

import os
import signal
import socket
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from typing import Any

import orjson
import trio

from callboard.jobs.events import Failure, Progress
from callboard.jobs.functions.attempt import RunningJob, current_job, ended
from callboard.jobs.functions.ops import AttemptEnd
from callboard.jobs.processes.errands import Address
from callboard.keeper.log import line


class Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that its whole tree can be ended, and only by us.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "callboard.jobs.processes.child", str(theirs.fileno())],
                stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], start_new_session=True,
            )  # fmt: skip
        self._stream = trio.SocketStream(trio.socket.from_stdlib_socket(ours))
        self._unread = bytearray()

    @property
    def is_alive(self) -> bool:
        """Without reaping it, so that its pid is still its own when we signal."""
        return not os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    async def make(self, errand: dict[str, Any], job: RunningJob) -> AttemptEnd | None:
        """None if the process died."""
        with suppress(trio.BrokenResourceError):
            await self._stream.send_all(line(errand))
            while data := await self._stream.receive_some(1 << 18):
                self._unread += data
                if b"\n" in data:
                    *whole, self._unread = self._unread.split(b"\n")
                    for news in map(orjson.loads, whole):
                        job.output_bytes = news["output_bytes"]
                        job._progress = news["progress"] and Progress(**news["progress"])
                        if "status" in news:
                            error = news["error"] and Failure(**news["error"])
                            return ended(job, news["status"], result=news["result"], error=error)
                    job._announce(job)
        return None

    def end(self) -> int:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._stream.socket.close()
        return self._process.wait()


class Processes:
    """The owner's slots bound how many there are."""

    def __init__(self, opener: object) -> None:
        self._idle: dict[str | None, list[Child]] = defaultdict(list)
        """By the module that each knows as `__main__`."""

    async def call(self, address: Address, cwd: str, arguments: str) -> AttemptEnd:
        job, idle = current_job(), self._idle[address.module if address.is_main else None]
        errand = {
            "module": address.module, "name": address.name, "is_main": address.is_main,
            "arguments": arguments, "cwd": cwd, "path": [os.path.abspath(each) for each in sys.path],
            "job": job.id, "attempt": job.attempt, "folder": job._folder,
            "max_output": job._call[0].max_output,
        }  # fmt: skip
        while idle and not idle[-1].is_alive:
            idle.pop().end()
        child, end = idle.pop() if idle else Child(), None
        try:
            end = await child.make(errand, job)
        finally:
            code = child.end() if end is None else 0
        if end is None:
            how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
            return ended(
                job, "failed", error=Failure("ProcessDied", f"its process ended with {how}")
            )
        idle.append(child)
        return end

    async def aclose(self) -> None:
        for child in (each for idle in self._idle.values() for each in idle):
            child.end()
        self._idle.clear()
