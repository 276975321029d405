"""Worker processes, each making one call at a time. One is reused until a call must be stopped.

After a change to the environment or `sys.path`, calls get new workers, because modules may have
read either as they were imported.
"""

import math
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self

import orjson
import trio
from attrs import frozen

from callboard.jobs.commands.environment import unattended
from callboard.jobs.events import Failure, Progress
from callboard.jobs.functions.attempt import RunningJob, current_job, ended
from callboard.jobs.functions.reports import AttemptEnd
from callboard.jobs.functions.service import MAX_PROCESSES
from callboard.jobs.processes.errands import Address
from callboard.jobs.processes.guard import end_family
from callboard.keeper.log import line
from callboard.keeper.processes import new_mark
from callboard.kernel import forks
from callboard.kernel.scopes import move_on_after_real, open_background

_START_S = 60
"""What a worker has for its imports, if the job's own time-out is shorter."""
_SHORT_CALL_S = 0.005
_PIPE_BYTES = 1 << 20


@frozen
class Setting:
    """What modules may read as they are imported. A worker serves only calls that share it."""

    main: str | None
    environment: dict[str, str]
    path: list[str]
    argv: list[str]

    @classmethod
    def now(cls, main: str | None) -> Self:
        return cls(main, dict(os.environ), [*map(os.path.abspath, sys.path)], sys.argv.copy())


class Child:
    def __init__(self, setting: Setting) -> None:
        self.setting, self._mark, self._unread = setting, new_mark(), bytearray()
        with ExitStack() as held:
            ours, theirs = socket.socketpair()
            held.enter_context(ours)
            with theirs:
                theirs.setblocking(True)  # The program may have called `setdefaulttimeout`.
                program = [sys.executable, "-P", "-m", "callboard.jobs.processes.child"]
                pairs = setting.environment.items()
                environment = unattended({os.fsencode(n): os.fsencode(v) for n, v in pairs})
                # In a session of its own, so that its whole tree can be ended, and only by us.
                self._process = process = held.enter_context(
                    subprocess.Popen(
                        [*program, str(theirs.fileno()), str(self._mark)],
                        env=environment,
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        stderr=subprocess.PIPE,
                        pass_fds=[theirs.fileno()],
                        start_new_session=True,
                    )
                )
            assert process.stdin and process.stdout and process.stderr
            held.enter_context(forks.private(process.stdin.fileno()))
            self._pipes = {process.stdout.fileno(): False, process.stderr.fileno(): True}
            for pipe in self._pipes:
                os.set_blocking(pipe, False)
            self._stream = trio.SocketStream(trio.socket.from_stdlib_socket(ours))
            self._channel, self._held = ours, held.pop_all()

    @property
    def is_alive(self) -> bool:
        """Without reaping it, so that its pid is still its own when we signal."""
        try:
            return bool(self._channel.recv(1, socket.MSG_PEEK))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    async def make(
        self, errand: dict[str, Any], job: RunningJob, timeout_s: float | None
    ) -> AttemptEnd | None:
        """None if the process died."""
        for pipe in self._pipes:
            _read(pipe)  # Printed between calls, so it is no job's.
        try:
            await self._stream.send_all(line(errand))
            if timeout_s is None:
                with trio.move_on_after(_SHORT_CALL_S):  # Its output can wait in the pipes.
                    return await self._until_ended(job)
            async with open_background() as nursery:
                for pipe in self._pipes:
                    nursery.start_soon(self._copy, pipe, job)
                return await self._in_time(job, timeout_s)
        except (trio.BrokenResourceError, EOFError):
            pass
        return None

    async def _in_time(self, job: RunningJob, timeout_s: float | None) -> AttemptEnd:
        if timeout_s is None:
            return await self._until_ended(job)
        begun = False
        # Else a short time-out would end each new worker before it could make a call.
        with move_on_after_real(max(timeout_s, _START_S)):
            end, begun = await self._hear(job), True
        if begun:
            with move_on_after_real(timeout_s):
                return end or await self._until_ended(job)
        return ended(job, "timed_out")

    async def _until_ended(self, job: RunningJob) -> AttemptEnd:
        while not (end := await self._hear(job)):
            pass
        return end

    async def _hear(self, job: RunningJob) -> AttemptEnd | None:
        """Each line has all that earlier ones said, so only the latest is read."""
        if not (data := await self._stream.receive_some(1 << 18)):
            raise EOFError
        self._unread += data
        if b"\n" not in data:
            return None
        *_, latest, self._unread = self._unread.rsplit(b"\n", 2)
        news = orjson.loads(latest)
        job._progress = news["progress"] and Progress(**news["progress"])
        if "status" not in news:
            job._announce(job)
            return None
        error = news["error"] and Failure(**news["error"])
        return ended(job, news["status"], result=news["result"], error=error)

    async def _copy(self, pipe: int, job: RunningJob) -> None:
        data = None
        while data != b"":
            await trio.lowlevel.wait_readable(pipe)
            if data := _read(pipe):
                job.write(data, stderr=self._pipes[pipe])

    def drain(self, job: RunningJob) -> None:
        for pipe, stderr in self._pipes.items():
            if data := _read(pipe):
                job.write(data, stderr=stderr)

    async def end(self, job: RunningJob | None = None) -> int:
        with trio.CancelScope(shield=True), self._held:
            # Not the shared limiter, which the caller's own threads may have used up.
            await trio.to_thread.run_sync(
                end_family, self._process.pid, self._mark, limiter=trio.CapacityLimiter(1)
            )
            if job:
                self.drain(job)
        return self._process.wait()


def _read(pipe: int) -> bytes | None:
    with suppress(BlockingIOError):
        return os.read(pipe, _PIPE_BYTES)
    return None


class Processes:
    """The owner's slots bound how many there are, or `at_once` does where those are more."""

    def __init__(self, client: object) -> None:
        self._idle: list[Child] = []
        self._busy: set[Child] = set()
        self._rested = trio.lowlevel.ParkingLot()
        self._turns = trio.CapacityLimiter(math.inf)

    def caller(
        self, address: Address, main: str | None, at_once: int | None = None
    ) -> Callable[[float | None, str], Awaitable[AttemptEnd]]:
        """Makes calls, each given its time-out and arguments, in the present folder and `Setting`.

        `at_once` holds from now on, for the calls of every caller.
        """
        if at_once is not None:
            self._turns.total_tokens = at_once
        return partial(self._call, address, Setting.now(main), os.getcwd())

    async def _call(
        self, address: Address, setting: Setting, cwd: str, timeout_s: float | None, arguments: str
    ) -> AttemptEnd:
        job = current_job()
        errand = {
            "module": address.module,
            "name": address.name,
            "is_main": address.is_main,
            "on_asyncio": address.on_asyncio,
            "arguments": arguments,
            "cwd": cwd,
            "main": setting.main,
            "path": setting.path,
            "argv": setting.argv,
            "job": job.id,
            "attempt": job.attempt,
            "timed": timeout_s is not None,
        }
        async with self._turns:
            return await self._make(errand, job, setting, timeout_s)

    async def _make(
        self, errand: dict[str, Any], job: RunningJob, setting: Setting, timeout_s: float | None
    ) -> AttemptEnd:
        child, end = await self._take(setting), None
        self._busy.add(child)
        try:
            end = await child.make(errand, job, timeout_s)
        finally:
            if end and end.status != "timed_out":
                self._idle.append(child)
                child.drain(job)
            else:
                code = await child.end(job)
            self._busy.remove(child)
            self._rested.unpark_all()
        if end is None:
            how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
            failure = Failure("ProcessDied", f"its process ended with {how}")
            return ended(job, "failed", error=failure)
        job._flush()
        end.output_bytes = job.output_bytes  # With what was still in the pipes.
        return end

    async def _take(self, setting: Setting) -> Child:
        while child := next((c for c in reversed(self._idle) if c.setting == setting), None):
            self._idle.remove(child)
            if child.is_alive:
                return child
            await child.end()
        if self._idle and len(self._idle) + len(self._busy) >= MAX_PROCESSES:
            await self._idle.pop(0).end()
        return Child(setting)

    async def aclose(self) -> None:
        """The calls that are still being made have been cancelled."""
        with trio.CancelScope(shield=True):
            while self._busy:
                await self._rested.park()
            while self._idle:
                await self._idle.pop().end()
