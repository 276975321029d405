"""A job's life, and what a key is worth.

queued --> running --> succeeded | failed | timed_out | cancelled | lost
  ^ `--------|--------------------------------------------^            |
  |----------' (retries)                                               |
  `--------------------------------------------------------------------' (retry, resume)
"""

from collections.abc import Callable, Iterable
from typing import Literal, Self

from attrs import define, evolve, frozen

from callboard.jobs.custody import Custody, CustodyEvent
from callboard.jobs.events import (
    OWN_PROCESS,
    JobCancelRequested,
    JobEnded,
    JobJoined,
    JobProgressed,
    JobQueued,
    JobRetried,
    JobSent,
    JobStarted,
    Progress,
    Terms,
)
from callboard.jobs.statuses import JobStatus
from callboard.kernel.events import Entity, Listing
from callboard.kernel.text import figure
from callboard.sessions.events import RunEnding

MAX_PER_CALL = 250_000
MAX_LIVE = 1_000_000
MAX_BACKOFF_S = 300.0

JobEvent = (
    JobStarted | JobEnded | JobJoined | JobProgressed | JobCancelRequested | JobRetried | JobSent
)


@frozen
class Attempt:
    number: int
    started_at: float
    ended_at: float
    ending: JobEnded


@define
class Job(Entity):
    kind = "job"
    events = (JobQueued, *JobEvent.__args__, *CustodyEvent.__args__)

    spec: JobQueued
    terms: Terms
    run: str | None
    """The run that last started or joined it. A live function runs there."""
    turn: int
    """Its place in every queue: the seq at which it was last queued."""
    queued_at: float
    queued_seq: int
    """When it was made, or last queued again after settling."""
    runs: tuple[str | None, ...]
    """Those that have started or joined it since then. Of a lasting key's, only the open ones."""
    decided_seq: int | None = None
    """When it first left the queue since then."""
    ended_seq: int = 0
    status: JobStatus = "queued"
    others: tuple[str, ...] = ()
    attempt: int = 0
    retries_used: int = 0
    revision: int = 0
    """How often it has been queued again after settling."""
    reused: bool = False
    keeper: str | None = None
    worker: str | None = None
    sent: JobSent | None = None
    sent_at: float = 0
    started_at: float | None = None
    ended_at: float | None = None
    retry_at: float | None = None
    cancelling: str | None = None
    progress: Progress | None = None
    progressed_at: float | None = None
    ending: JobEnded | None = None
    """None for as long as the job is live."""
    earlier: tuple[Attempt, ...] = ()
    custody: Custody | None = None
    """Only a workflow has one."""

    @classmethod
    def create(cls, event: JobQueued, seq: int, at: float) -> Self:
        job = cls(event.id, event, event.terms, event.run, seq, at, seq, (event.run,))
        if event.workflow:
            job.custody = Custody()
        return job

    @property
    def outlives_its_run(self) -> bool:
        """Whether it is a command or remote work, which the store can start with no program."""
        return bool(self.spec.command or self.spec.remote)

    def apply(self, event: JobEvent | CustodyEvent, seq: int, at: float) -> None:
        match event:
            case JobStarted():
                self.decided_seq = self.decided_seq or seq
                self.status, self.started_at, self.retry_at = "running", event.began_at or at, None
                self.attempt, self.keeper, self.worker = event.attempt, event.keeper, event.worker
            case JobEnded():
                self.decided_seq, self.ended_seq = self.decided_seq or seq, seq
                self.status, self.ending = event.status, event
                self.ended_at, self.cancelling, self.sent = event.exited_at or at, None, None
                if self.custody:
                    self.custody.end()
                if event.retry_at is not None:
                    self._queue_again(seq)
                    self.retries_used += not event.cut_off
                    self.retry_at = event.retry_at
            case JobSent():
                self.decided_seq = self.decided_seq or seq
                self.sent, self.sent_at = event, at
                if self.status == "running":  # Its worker handed it back unstarted.
                    self.status, self.attempt = "queued", self.attempt - 1
                    self.worker = self.started_at = None
            case JobJoined():
                self.terms, self.run, self.others = event.terms, event.run, event.others
                before = () if event.terms.lasting else self.runs
                self.runs = tuple(dict.fromkeys((*before, event.run, *event.others)))
                self.reused = True
            case JobProgressed():
                self.progress, self.progressed_at = event.progress, at
            case JobCancelRequested():
                self.cancelling = event.reason
            case JobRetried():
                self._queue_again(seq)
                self.terms, self.run, self.others = event.terms, event.run, ()
                self.retries_used, self.retry_at, self.reused = 0, None, False
                self.revision, self.queued_at = self.revision + 1, at
                self.queued_seq, self.decided_seq, self.runs = seq, None, (event.run,)
                if event.command or event.remote:
                    self.spec = evolve(self.spec, command=event.command, remote=event.remote)
            case _:
                assert self.custody
                self.custody.apply(event, seq)

    def _queue_again(self, seq: int) -> None:
        if self.ending and self.started_at is not None and self.ended_at is not None:
            self.earlier += (Attempt(self.attempt, self.started_at, self.ended_at, self.ending),)
        self.status, self.turn, self.worker = "queued", seq, None
        self.ending = self.started_at = self.ended_at = self.progress = self.progressed_at = None

    @property
    def key(self) -> str | None:
        return self.spec.key

    @property
    def effort(self) -> str | None:
        """Names a keyed function together with those that take it up after it is cut off.

        A function without a key is a part of the effort that started it.
        """
        return (self.spec.continues or self.id) if self.spec.key else self.terms.within

    @property
    def label(self) -> str:
        spec = self.spec
        return spec.label or (spec.command.text if spec.command else spec.function or "")

    @property
    def is_hosted(self) -> bool:
        """A function that its run has, and that ends with that run's process."""
        return self.spec.function is not None and self.spec.remote is None

    @property
    def is_kept(self) -> bool:
        """A command of this store's keeper."""
        return self.spec.command is not None and self.spec.remote is None

    @property
    def is_under_way(self) -> bool:
        return self.status == "running" or self.sent is not None

    @property
    def files(self) -> tuple[str, ...]:
        """The private files that it needs, to be started again."""
        command, remote = self.spec.command, self.spec.remote
        return (remote.settings, remote.parcel) if remote else (command.env,) if command else ()

    @property
    def session(self) -> str:
        """The one to show it under."""
        return self.spec.lineage.removesuffix(OWN_PROCESS)

    @property
    def attempt_name(self) -> str:
        return f"{self.id}.{self.attempt}"

    @property
    def present_attempt(self) -> int:
        """The one that it is queued for, or else its last."""
        return self.attempt + (self.status == "queued")

    @property
    def attached(self) -> tuple[str | None, ...]:
        """Its run, and the others that were open when it was last joined."""
        return self.run, *self.others

    def is_held(self, is_open: Callable[[str | None], bool]) -> bool:
        """Whether a run that it is attached to is still open."""
        return any(map(is_open, self.attached))

    def elapsed_s(self, now: float) -> float | None:
        """Of its attempt. None unless that has started."""
        if self.started_at is None:
            return None
        return max(0.0, (self.ended_at or now) - self.started_at)

    @property
    def timeout_reason(self) -> str:
        return f"timed out after {figure(self.terms.timeout_s or 0)} s"

    def listing(self) -> Listing:
        return Listing(self.ending is None, self.status, self.spec.lineage, self.spec.key)

    def names(self) -> Iterable[str]:
        children = self.custody.children if self.custody else ()
        return filter(None, (self.terms.after, self.terms.group, self.run, *children))

    def awaits(self) -> Iterable[str]:
        return [self.terms.after] if self.terms.after and self.status == "queued" else []

    def backoff_s(self, ending: JobEnded) -> float | None:
        """How long until the next attempt, or None if `ending` is final."""
        if self.retries_used >= self.terms.retries or self.status != "running":
            return None
        if ending.status in ("succeeded", "cancelled") or ending.cut_off or self.cancelling:
            return None
        if ending.halted:
            return None
        return backoff_after(self.retries_used, self.terms.backoff_s)


def backoff_after(retries: int, first_s: float) -> float:
    """The delay doubles with each retry, up to a limit that only a longer first one passes."""
    return min(first_s * 2.0 ** min(retries, 64), max(first_s, MAX_BACKOFF_S))


def resumption(job: Job, fate: Literal["open"] | RunEnding) -> Literal["join", "again", "afresh"]:
    """What a start does with the job that has its key and arguments, given how its run ended.

    `again` joins it and gives it a new attempt; `afresh` leaves it, and makes a new job.
    """
    if job.ending is None:
        return "join"
    if fate == "finished" and not job.terms.lasting:
        return "afresh"
    if job.ending.cut_off:
        return "again"
    return "afresh" if fate == "interrupted" and job.status != "succeeded" else "join"
