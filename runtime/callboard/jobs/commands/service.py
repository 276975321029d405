"""What is said to the keeper and heard from it, so that each command runs once and ends truly.

1. A start is committed, with the keeper's instance id, before `run` is sent.
2. The keeper ignores a repeat, so after a reconnection we resend all that has not ended.
3. An end is committed before `forget` is sent.
4. A start made under another instance is settled from that keeper's log. With no end there it is
   `lost`, unless the log proves that it never ran.
5. A command's processes are ended before it is `lost`, so that no retry runs beside them.
"""

import itertools
import math
from base64 import b64encode
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio

from callboard.jobs.actor import follow
from callboard.jobs.commands import remains, shells
from callboard.jobs.commands.dial import program
from callboard.jobs.commands.endings import ending_of
from callboard.jobs.commands.link import KeeperLink, Message
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.events import JobEnded, JobStarted
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.slots import Gate
from callboard.jobs.state import Job
from callboard.keeper import descriptors
from callboard.kernel import tracing
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.feature import Service
from callboard.kernel.scopes import move_on_after_real

_KEEPER_DIED = "its keeper died, or the machine stopped, before its end was recorded"


class Commands(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.pids: dict[str, int] = {}
        self._jobs, self._outputs = core.service(Jobs), core.service(Outputs)
        self._jobs.commands, self._outputs.watch_command = self, self._watch
        # Shut while there is no keeper to name in a start.
        self._gate = Gate("a command slot" if core.store.tenure else "a runtime to open", 0)
        self._files = core.service(PrivateFiles)
        self._instance: str | None = None
        self._connected: trio.Event | None = None  # None while the link is not running.
        self._trouble: CallboardError | None = None
        self._link = KeeperLink(self)
        self._feeds: dict[int, trio.MemorySendChannel[bool]] = {}
        self._tickets = itertools.count()

    @property
    def folder(self) -> Path:
        return self.core.store.folder("keeper")

    def recover(self) -> None:
        """Adopt the ends that were logged while we were away, in the order they happened."""
        running = self._running()
        logs = self._logs(running)
        news = [(job, logs.last_word(job)) for job in running]
        for job, message in sorted(news, key=lambda each: each[1].get("at", math.inf)):
            if message.get("op") == "ended":
                self._end(job, message)
            elif message and self.core.store.read_only and not logs.keeper_lives(job):
                self._lose(job, _KEEPER_DIED)
            elif "pid" in message:
                self.pids[job.attempt_name] = message["pid"]
        for job in self._running():
            follow(self.core, job)

    # As an executor

    def capacity(self, job: Job) -> Gate:
        self._want_keeper()
        return self._gate

    def start(self, job: Job) -> None:
        self._launch(job, job.attempt + 1)
        follow(self.core, job)

    def _launch(self, job: Job, attempt: int) -> None:
        self.core.emit(JobStarted(job.id, attempt, self._instance))
        self._send_after_commit(self._order(job))

    def stop(self, job: Job) -> None:
        if job.keeper == self._instance:
            self._send_after_commit({"op": "cancel", "name": job.attempt_name})

    def settled(self, job: Job) -> None:
        self._files.release(job)

    def _order(self, job: Job) -> Message:
        command = job.spec.command
        assert command
        argv, env_file = shells.argv_to_run(command), str(self._files.path(command.env))
        if self._link.protocol == 1:  # It holds the lock for as long as it has commands.
            argv = (*program("launch"), env_file, *argv)
        return {
            "op": "run",
            "name": job.attempt_name,
            "argv": argv,
            "cwd": command.cwd,
            "env_file": env_file,
            "variables": tracing.variables(job.terms.trace) if job.terms.trace else {},
            "umask": command.umask,
            "stdin": command.stdin,
            "keep_children": command.keep_children,
            "timeout_s": job.terms.timeout_s,
            "output": self._outputs.base(job.attempt_name),
            "max_output": job.terms.max_output,
        }

    # For operations

    async def ready(self) -> None:
        """Return with a keeper connected, so that a start can be committed as running."""
        while self._instance is None:
            await self._want_keeper().wait()
            if self._trouble:
                raise self._trouble

    async def flushed(self) -> None:
        """Return once the keeper's socket has all that is sent so far, so that a crash keeps it."""
        with move_on_after_real(5):
            await self._link.mailbox.drained()

    async def feed(self, job: Job, data: bytes | None, key: str | None = None) -> bool:
        ticket, text = next(self._tickets), None if data is None else b64encode(data).decode()
        self._link.mailbox.send(
            {"op": "feed", "name": job.attempt_name, "ticket": ticket, "data": text, "key": key}
        )
        self._feeds[ticket], answer = trio.open_memory_channel[bool](1)
        try:
            return await answer.receive()
        finally:
            del self._feeds[ticket]

    @property
    def heeds_keys(self) -> bool:
        """Whether the keeper writes each key only once. One from an earlier release does not."""
        return self._link.protocol > 1

    async def write(self, id: str, data: bytes, key: str | None) -> None:
        """To a command's stdin, once it runs, unless it has ended. A `key` is written only once."""
        while id in self._jobs.live and self._jobs.live[id].status == "queued":
            await self.core.changed(id)
        while job := self._jobs.live.get(id):
            await self.ready()
            await self.core.committed()  # Its start has then been sent.
            if await self.feed(job, data, key) or self._instance or not key:
                return

    def _watch(self, name: str, seen_bytes: int) -> None:
        if self._instance:
            self._link.mailbox.send({"op": "watch", "name": name, "seen_bytes": seen_bytes})

    def _send_after_commit(self, message: Message) -> None:
        # The mailbox is this connection's: what is for a keeper that has died goes nowhere.
        if self._instance:
            self.core.after_commit(partial(self._link.mailbox.send, message))

    def _want_keeper(self) -> trio.Event:
        if self._connected is None:
            self._connected, self._trouble = trio.Event(), None
            if not self.core.store.read_only:
                self._link.wake()
        return self._connected

    # For the link

    def disconnected(self) -> None:
        self._instance, self._gate.limit = None, 0
        if self._connected is not None and self._connected.is_set():
            self._connected = trio.Event()
        for answer in self._feeds.values():
            with suppress(trio.WouldBlock):
                answer.send_nowait(False)

    def hear(self, news: list[Message]) -> None:
        with self.core.step():
            if ended := [name for each in news if (name := self._hear(each))]:
                self._send_after_commit({"op": "forget", "names": ended})

    def _hear(self, news: Message) -> str | None:
        """Returns the name of an attempt that the keeper may forget."""
        if news["op"] == "fed":
            if answer := self._feeds.get(news["ticket"]):
                answer.send_nowait(news["ok"])
            return None
        name: str = news["name"]
        job = self._jobs.live.get(name.partition(".")[0])
        if job and (job.status != "running" or job.attempt_name != name):
            job = None
        match news["op"]:
            case "grew":
                self._outputs.grew(name)
            case "spawned" if job:
                self.pids[name] = news["pid"]
            case "spawned":  # We have given it up for lost, or have its end from the log.
                self._send_after_commit({"op": "cancel", "name": name})
            case "ended":
                if job:
                    self._end(job, news)
                return name
        return None

    async def take_over(self, instance: str) -> None:
        logs = self._logs([job for job in self._running() if job.keeper != instance])
        spent = remains.spent_logs(self.folder, but=instance)
        await logs.end_processes()
        with self.core.step():
            self._instance = instance
            for job in self._running():
                if job.keeper == instance and job.cancelling:
                    self.stop(job)
                elif job.keeper == instance:
                    self._send_after_commit(self._order(job))
                elif not logs.never_ran(job):
                    self._settle_from(logs, job, _KEEPER_DIED)
                elif job.cancelling:
                    self._end(job, {"stopped_by": "cancelled"})
                else:
                    self._launch(job, job.attempt)
            self._jobs.slots.resize(self._gate, descriptors.capacity())
            self.core.after_commit(partial(remains.delete, spent))
        self._outputs.recheck()
        assert self._connected is not None
        self._connected.set()

    async def quit(self, error: Exception) -> None:
        """Out of restarts: fail what depends on the keeper. The next command tries afresh."""
        assert self._connected is not None
        logs = self._logs([])
        with suppress(CallboardError, OSError):  # Without the logs, nothing is proven.
            logs = self._logs(self._running())
            await logs.end_processes()
        self._trouble = CallboardError(f"Commands cannot be run. {error}")
        with suppress(CallboardError), self.core.step():
            for job in self._running():
                if not logs.never_ran(job):
                    self._settle_from(logs, job, f"its keeper is out of reach: {error}")
            for job in [job for job in self._jobs.live.values() if job.is_kept]:
                self._jobs.end(job, JobEnded(job.id, "failed", reason=str(self._trouble)))
        self._connected.set()
        self._connected = None

    def _running(self) -> list[Job]:
        return [j for j in self._jobs.live.values() if j.is_kept and j.status == "running"]

    def _logs(self, jobs: list[Job]) -> remains.Logs:
        # With no job, nothing is read, so the keeper's folder need not be made.
        return remains.Logs(self.folder if jobs else Path(), jobs)

    def _settle_from(self, logs: remains.Logs, job: Job, why_lost: str) -> None:
        if (last := logs.last_word(job)).get("op") == "ended":
            self._end(job, last)
        else:
            self._lose(job, why_lost)

    def _end(self, job: Job, news: Message) -> None:
        self.pids.pop(job.attempt_name, None)
        kept = news.get("output_bytes", 0)
        if kept and not news.get("whole"):
            kept = self._outputs.measure(job.attempt_name).kept
        if not self.core.store.path:
            news = {**news, "at": None}  # In memory our clock may be virtual, unlike the keeper's.
        self._jobs.end(job, ending_of(job, news, kept))

    def _lose(self, job: Job, reason: str) -> None:
        self.pids.pop(job.attempt_name, None)
        self._jobs.end(job, self._outputs.measured(job, JobEnded(job.id, "lost", reason=reason)))
