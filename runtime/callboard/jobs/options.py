"""The options of a job, each with its type, limits, default and meaning.

The handles' methods and the operations both take these as `**options`. What only a command has is
in `commands/options.py`.
"""

from collections.abc import Iterable
from typing import Annotated, Required

from pydantic import Field
from typing_extensions import TypedDict

from callboard.jobs.events import DEFAULT_MAX_OUTPUT, Halt
from callboard.jobs.resuming.basis import Basis
from callboard.jobs.state import MAX_PER_CALL
from callboard.kernel import tracing
from callboard.kernel.operations import Default, Name, Seconds, Wire, sent_as
from callboard.sessions.ops import SessionName
from callboard.waits.conditions import Target, condition
from callboard.waits.plan import Condition

Timeout = Annotated[Seconds, Field(gt=0)]
TimeoutOrZero = Seconds
"""For a schedule and for a model's tool, where 0 is another way to say that there is none."""
Limit = Annotated[int, Field(ge=1, le=1_000_000)]
Priority = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]
Dependencies = Target | Iterable[Target] | None


def _as_condition(after: Dependencies) -> Condition | None:
    if after is None:
        return None
    needed = condition([after], "all", fail_fast=True)
    return needed if needed.targets else None


class TimeLimit(TypedDict, total=False):
    """How long a job may run.

    Args:
        timeout: Seconds for each attempt, not counting time in the queue.
    """

    timeout: Annotated[Timeout | None, Wire("timeout_s"), Default(None)]


class TimeLimitOrZero(TypedDict, total=False):
    """How long a schedule's job may run.

    Args:
        timeout: Seconds for each run, not counting time in the queue. With 0 there is no limit.
    """

    timeout: Annotated[TimeoutOrZero | None, Wire("timeout_s"), Default(None)]


class JobOptions(TimeLimit, total=False):
    """The options of every job.

    Args:
        key: Makes the start idempotent in this session, so that a broken-off run can be resumed.
        label: The job's name in listings, or for several jobs, their group's.
        retries: Further attempts for a job that fails.
        backoff: Seconds before the first retry. It doubles with each.
        after: What must succeed first. If one of them does not, this job is cancelled.
        pool: Also take a slot in this pool.
        priority: Among queued jobs, a higher one starts first. Equal ones keep their order.
        max_output: Bytes of output to keep: half from the start, and half from the end.
    """

    key: Annotated[Name | None, Default(None)]
    label: Annotated[Name | None, Default(None)]
    retries: Annotated[int, Field(ge=0, le=1000), Default(0)]
    backoff: Annotated[Seconds, Wire("backoff_s"), Default(1.0)]
    after: Annotated[Dependencies, sent_as(Condition | None, _as_condition), Default(None)]
    pool: Annotated[Name | None, Default(None)]
    priority: Annotated[Priority, Default(0)]
    max_output: Annotated[int, Field(ge=1024, le=1 << 40), Default(DEFAULT_MAX_OUTPUT)]


class QueueOptions(JobOptions, total=False):
    """The options of a job that may run on another machine.

    Args:
        queue: Run it on a worker of this Temporal task queue.
    """

    queue: str | None


class FunctionOptions(QueueOptions, total=False):
    """The options of `spawn` and `map`.

    Args:
        process: Run it in a worker process, which can use another core and can really be cancelled.
        batch: With `queue`: how many calls of a `map` travel together.
    """

    process: bool
    batch: int | None


class Placement(TypedDict, total=False):
    """Whose the jobs are, and how their key is used. Callboard's own code sets these.

    Args:
        run: The run that starts them. Commands that have none are detached.
        caller: The function job of `run` that makes this start.
        workflow: The workflow that makes it, whose children the jobs are.
        grouped: The jobs get a new group, and `key` names that. Several jobs need it, unless
            they have a `group` and no key.
        group: An existing group to which they are added.
        limit: How many of the group's jobs may run at once.
        halt: A failure cancels the group's queued jobs, and with `now` its running ones too.
        lasting: The key outlives a run that finishes.
        derived_key: Nobody chose the key, so it joins no job that another open run has, and no
            detached one.
        basis: With this, a broken-off run's jobs are reused only once the caller has checked them.
        script: The path of `__main__`, if the function or its arguments come from there.
        former_digests: The digests that format 1 stored for the same calls, if they differ.
        trace: The caller's W3C `traceparent`, and after a space its `tracestate`, if it has one.
    """

    session: Required[SessionName]
    run: Annotated[Name | None, Default(None)]
    caller: Annotated[Name | None, Default(None)]
    workflow: Annotated[Name | None, Default(None)]
    grouped: Annotated[bool, Wire("batch"), Default(False)]
    group: Annotated[Name | None, Default(None)]
    limit: Annotated[Limit | None, Default(None)]
    halt: Annotated[Halt | None, Default(None)]
    lasting: Annotated[bool, Default(False)]
    derived_key: Annotated[bool, Default(False)]
    basis: Annotated[Basis | None, Default(None)]
    script: Annotated[Annotated[str, Field(max_length=4096)] | None, Default(None)]
    former_digests: Annotated[
        Annotated[list[Name], Field(max_length=MAX_PER_CALL)] | None, Default(None)
    ]
    trace: Annotated[Annotated[str, Field(pattern=tracing.CONTEXT)] | None, Default(None)]


class Start(JobOptions, Placement):
    """The arguments that every operation which starts jobs has."""
