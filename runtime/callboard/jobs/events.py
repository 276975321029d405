import shlex
from dataclasses import dataclass
from typing import Literal

from attrs import define, field, frozen

from callboard.jobs.statuses import Ending
from callboard.kernel.events import Event

DEFAULT_MAX_OUTPUT = 16 << 20
MOST_REMOTE_OUTPUT = 64 << 20
POSIX_SHELL = "/bin/sh"

Halt = Literal["now", "soon"]
OWN_PROCESS = "/(acp)"
"""Ends the lineage of a job that is a session's agent, and so none of that agent's work. It is
cancelled with the session, and left out wherever the session's jobs are listed."""


@frozen
class Command:
    argv: tuple[str, ...]
    cwd: str
    env: str
    """The name of its environment's file. The values never enter the journal."""
    shell: bool = False
    stdin: bool = False
    keep_children: bool = False
    umask: int = 0o022
    interpreter: str = POSIX_SHELL
    """Which shell, if it has one."""
    pipefail: bool = False

    @property
    def text(self) -> str:
        return self.argv[0] if self.shell else shlex.join(self.argv)


@frozen
class Remote:
    """Where a job is sent. Jobs for which this is equal can travel together."""

    queue: str
    settings: str
    """The name of the private file that says how to reach Temporal."""
    parcel: str
    """And of the one with a command's variables, or with a function's arguments."""
    batch: int = 1
    item: int = field(default=0, eq=False)
    """Its place among those arguments."""
    item_bytes: int = field(default=0, eq=False)


@frozen
class Terms:
    """When and how a job runs. These are not its arguments: a run that joins it may change them."""

    timeout_s: float | None = None
    retries: int = 0
    backoff_s: float = 1.0
    after: str | None = None
    """The wait that must succeed first."""
    pool: str | None = None
    group: str | None = None
    limit: int | None = None
    """How many of the jobs started in `group` may run at once."""
    detached: bool = False
    lasting: bool = False
    """Whether its key outlives a run that finishes."""
    max_output: int = DEFAULT_MAX_OUTPUT
    within: str | None = None
    """The effort of the function that started it."""
    basis: tuple[str, ...] = ()
    """For a script's keyed job: the names under which its run has noted what it rests on."""
    priority: int = 0
    trace: str | None = None
    """The W3C trace context of whoever started it, if that program has a tracer."""
    workflow: str | None = None
    """The job of the workflow that started it."""
    halt: Halt | None = None
    """Its failure cancels the queued jobs of `group`, and with `now` the running ones too."""


# These two also arrive in requests, and pydantic checks a dataclass but not an attrs class.
@dataclass(frozen=True, slots=True)
class Failure:
    type: str
    message: str
    traceback: str = ""

    @property
    def headline(self) -> str:
        first_line = self.message.partition("\n")[0][:500]
        return f"{self.type}: {first_line}".removesuffix(": ")


@dataclass(frozen=True, slots=True)
class Progress:
    done: float | None = None
    total: float | None = None
    message: str | None = None


@frozen
class Process:
    pid: int
    name: str


# The three events that every job has are not frozen, since a frozen class takes four times as long
# to build. No event is ever changed.
@define
class JobQueued(Event):
    tag = "job.queued"
    lineage: str
    terms: Terms
    run: str | None = None
    label: str | None = None
    command: Command | None = None
    function: str | None = None
    threaded: bool = False
    agent: str | None = None
    """The subagent whose answer is its result."""
    key: str | None = None
    digest: str | None = None
    """Of its arguments, if it has a key."""
    process: bool = False
    remote: Remote | None = None
    script: str | None = None
    """What `__main__` means in its digest, as a path from the store."""
    beside: tuple[str, ...] = ()
    """Earlier jobs of its key that others may still look for."""
    replaces: str | None = None
    """The outdated job of its key, which must end before this one starts."""
    continues: str | None = None
    """The effort of the function of its key that was cut off."""
    workflow: str | None = None
    """The name of the workflow that it is."""


@frozen
class JobJoined(Event):
    """A start found this job by its key. `others` are the other open runs attached to it."""

    tag = "job.joined"
    terms: Terms
    run: str | None = None
    others: tuple[str, ...] = ()


@frozen
class JobSent(Event):
    """It is queued until a worker has it. `order` is its id in Temporal."""

    tag = "job.sent"
    order: str
    place: int = 0


@define
class JobStarted(Event):
    tag = "job.started"
    attempt: int = 1
    keeper: str | None = None
    worker: str | None = None
    began_at: float | None = None
    """If that was before we heard of it."""


@frozen
class JobProgressed(Event):
    tag = "job.progressed"
    progress: Progress


@frozen
class JobCancelRequested(Event):
    tag = "job.cancel_requested"
    reason: str


@define
class JobEnded(Event):
    """An attempt is over, or a queued job will not start. With `retry_at`, it is queued again."""

    tag = "job.ended"
    status: Ending
    result: str | None = None
    reason: str | None = None
    error: Failure | None = None
    exit_code: int | None = None
    signal: int | None = None
    output_bytes: int = 0
    dropped_bytes: int = 0
    leftovers: tuple[Process, ...] = ()
    escaped: tuple[Process, ...] = ()
    exited_at: float | None = None
    cut_off: bool = False
    """Its run crashed under it, or under its dependency, so a resumed run starts it again."""
    retry_at: float | None = None
    with_its_run: bool = False
    """It is a function, and its run ended, in whatever way, before it had finished."""
    halted: bool = False
    """It is a workflow that was stopped for a person to look at, so `retries` do not apply."""


@frozen
class JobRetried(Event):
    tag = "job.retried"
    terms: Terms
    run: str | None = None
    command: Command | None = None
    remote: Remote | None = None
    """These two replace the job's own, if given: its private files are then other ones."""
