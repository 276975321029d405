"""The owner's side of workflows: gives each to one process at a time.

               .--------------- woken <-- parked <--.
               v                                    |
    queued --> in line for a process --> held ------+--> settled
               ^                                    |
               '---- paused, cut off or crashed <---'

1. A hold is saved before its run hears of it, and only that hold can add to the log. So a process
   that was given up for dead records nothing, and one that outlives the owner keeps what it has.
2. A workflow has its slots only while it is held or in line.
3. A run that ends gives up all that it holds, in the step that ends it.
"""

from collections.abc import Callable
from functools import partial

from callboard.jobs.custody import (
    Awaited,
    JobCleared,
    JobHeld,
    JobReleased,
    JobSignalled,
    Release,
)
from callboard.jobs.events import JobEnded, JobStarted
from callboard.jobs.service import Jobs
from callboard.jobs.slots import Gate
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.slices import Sliced
from callboard.sessions.events import RunEnded
from callboard.sessions.service import Sessions
from callboard.workflows import children
from callboard.workflows.events import MessageSent, WorkflowRecovered
from callboard.workflows.hosts import Host, Hosts, Order, wanted_by
from callboard.workflows.parking import Parking, in_words
from callboard.workflows.state import custody_of, log_of
from callboard.workflows.suspects import Suspects, is_suspect


class Workflows(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._jobs = core.service(Jobs)
        self._jobs.workflows = self
        self.hosts = Hosts(self._jobs.slots)
        self._suspects = Suspects(core, self.hosts)
        self._parking = Parking(core, partial(self._release, why="woken"))
        self._mailed: dict[str, int] = {}
        """For a held workflow, a seq that none of its messages is past."""
        self._time_limits: dict[str, Callable[[], None]] = {}
        core.subscribe(RunEnded, lambda event: self._dismiss(event.id, event.how))

    def recover(self) -> None:
        begun = [job for job in self._jobs.live.values() if job.custody and job.is_under_way]
        for job in sorted(begun, key=lambda job: custody_of(job).hold):
            self._limit_time(job)
            if run := (custody := custody_of(job)).run:
                self._hand_to(self.hosts.of(run), job)
                if is_suspect(job):
                    self._suspects.resume(job)
            elif custody.awaited:
                self._parking.add(job, custody.awaited)
            else:
                self._line_up(job)
        for run, host in self.hosts.by_run.items():
            for id in host.held:  # It may have missed a message or a cancel.
                self._mailed[id] = self.core.seq
                host.order(Order(self.core.seq, id, "look"))
            if not self.core.service(Sessions).is_open(run):
                self.core.soon(partial(self._dismiss, how="crashed"), run)

    # As an executor

    def capacity(self, job: Job) -> Gate:
        return self._suspects.gate if is_suspect(job) else self.hosts.gate(job.spec.workflow or "")

    def start(self, job: Job) -> None:
        core, released = self.core, custody_of(job).released
        if (host := self.hosts.idlest(job.spec.workflow or "")) is None:
            self._let_go(job)  # A suspect, whose process left while it waited for its pool.
            self._line_up(job)
            return
        if job.status == "queued":
            core.emit(JobStarted(job.id, job.attempt + 1))
            self._limit_time(job)
            if custody_of(job).children:
                core.soon(partial(children.reopen_waits, core), job)
        if released and released.again:
            core.soon(partial(children.retry, core, job), released.again)
        if released and released.why in ("paused", "cut_off", "crashed"):
            core.emit(WorkflowRecovered(log_of(job.id), host.run, released.why))
        core.emit(JobHeld(job.id, host.run))
        self._hand_to(host, job)
        if is_suspect(job):
            self._suspects.begin_trial(job, host)

    def stop(self, job: Job) -> None:
        if run := custody_of(job).run:
            self.hosts.of(run).order(Order(self.core.seq, job.id, "look"))
        else:
            self._end_cancelled(job)

    def settled(self, job: Job) -> None:
        self._forget(job)
        if custody_of(job).children:
            children.leave(self.core, job)

    def held_up_by(self, job: Job) -> str | None:
        """Why a workflow that has begun is not running now."""
        if awaited := custody_of(job).awaited:
            now = self.core.clock()
            is_due = awaited.until is not None and awaited.until <= now  # No owner has woken it.
            return wanted_by(job.spec.workflow or "") if is_due else in_words(awaited, now)
        if self._suspects.is_waiting(job):
            return self._suspects.gate.name
        return self._jobs.waiting_for(job)[0]

    # For callers

    def send(self, job: Job, name: str, payload: str) -> None:
        core, custody = self.core, custody_of(job)
        core.emit(JobSignalled(job.id))
        core.emit(MessageSent(log_of(job.id), name, payload))
        if custody.run:
            self._mailed[job.id] = core.seq
            self.hosts.of(custody.run).order(Order(core.seq, job.id, "look"))
        elif custody.awaited and name in custody.awaited.messages:
            self._parking.wake(job)

    # For the runs that hold them

    def enrol(self, run: str, room: dict[str, int]) -> Host:
        if (host := self.hosts.of(run)).room != room:
            host.room = room
            self._suspects.try_next()
            self.hosts.refit()
        return host

    def held(self, id: str, hold: int) -> Job | None:
        """The workflow, if this hold is still the one that counts."""
        job = self._jobs.live.get(id)
        custody = job.custody if job else None
        return job if custody and custody.run and custody.hold == hold else None

    def note_progress(self, job: Job) -> None:
        if custody_of(job).deaths:
            was_suspect = is_suspect(job)
            self.core.emit(JobCleared(job.id))
            if was_suspect:
                self._suspects.dismiss(job)
                self._jobs.admit([job])  # With an ordinary slot, in place of the suspects'.

    def park(self, job: Job, awaited: Awaited, heard: int) -> None:
        """`heard` is the seq up to which its holder had read its messages."""
        is_news = awaited.messages and self._mailed.get(job.id, 0) > heard
        self._release(job, "woken" if is_news else "parked", None if is_news else awaited)

    def pause(self, job: Job, *, cut_off: bool) -> None:
        self._release(job, "cut_off" if cut_off else "paused")

    def end(self, job: Job, ending: JobEnded, again: tuple[str, ...] = ()) -> None:
        """`again` are the jobs that it failed on."""
        if job.cancelling and ending.status != "succeeded":
            self._end_cancelled(job)
        else:
            self._end(job, ending, again)

    # Holds

    def _hand_to(self, host: Host, job: Job) -> None:
        host.take(job)
        host.order(Order(custody_of(job).hold, job.id, "take"))

    def _line_up(self, job: Job) -> None:
        if is_suspect(job):
            self._suspects.add(job)
        else:
            self._jobs.line_up(job)

    def _let_go(self, job: Job) -> None:
        for host in self.hosts.by_run.values():
            host.drop(job)
        self._mailed.pop(job.id, None)
        self._suspects.dismiss(job)
        self._jobs.withdraw(job)

    def _release(self, job: Job, why: Release, awaited: Awaited | None = None) -> None:
        if job.cancelling:
            self._end_cancelled(job)
            return
        self._let_go(job)
        self.core.emit(JobReleased(job.id, why, awaited))
        if awaited:
            self._parking.add(job, awaited)
        else:
            self._line_up(job)

    def _dismiss(self, run: str, how: str) -> Sliced[None]:
        if (host := self.hosts.by_run.pop(run, None)) is None:
            return
        self.hosts.refit()
        for job in host.held.values():
            if job.id in self._jobs.live:
                self._release(job, "crashed" if how == "crashed" else "cut_off")
            if how == "crashed" and self._suspects.is_guilty(job, alone=len(host.held) == 1):
                reason = (
                    f"stopped, since {custody_of(job).deaths} processes in a row died while they "
                    "ran it, and it finished no step. Find what kills them, then retry it"
                )
                self._end(job, JobEnded(job.id, "failed", reason=reason, halted=True))
            yield

    # Ending

    def _limit_time(self, job: Job) -> None:
        if job.terms.timeout_s is not None and job.started_at is not None:
            left_s = max(0.0, job.started_at + job.terms.timeout_s - self.core.now)
            run_out = partial(self._jobs.cancel, job, job.timeout_reason)
            self._time_limits[job.id] = self.core.alarms.set(left_s, run_out, awaited_by=job.id)

    def _end_cancelled(self, job: Job) -> None:
        ending = JobEnded(job.id, "cancelled", reason=job.cancelling)
        if job.cancelling == job.timeout_reason:
            ending.status = "timed_out"
        failed_on = released.again if (released := custody_of(job).released) else ()
        self._end(job, ending, failed_on + children.cancel_all(self.core, job))

    def _end(self, job: Job, ending: JobEnded, again: tuple[str, ...] = ()) -> None:
        self._forget(job)
        if again:
            self.core.emit(JobReleased(job.id, "ended", again=again))
        self._jobs.end(job, ending)

    def _forget(self, job: Job) -> None:
        self._let_go(job)
        self._parking.remove(job)
        if call_off := self._time_limits.pop(job.id, None):
            call_off()
