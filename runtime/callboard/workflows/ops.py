"""Starting workflows, writing to them, retrying them, and reading their steps."""

import os
from typing import Annotated, Unpack

from attrs import frozen
from pydantic import Field

from callboard.jobs.events import JobQueued, Terms
from callboard.jobs.ops import retry_jobs
from callboard.jobs.options import Start
from callboard.jobs.start import Started, Starter
from callboard.jobs.state import Job
from callboard.kernel import api_keys, values
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError, NotFoundError
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.slices import at_once
from callboard.kernel.text import some_of
from callboard.waits.plan import hash_of
from callboard.workflows.entries import entries_of
from callboard.workflows.events import StepRecorded, StepsForgotten, StepsWaived, WorkflowCreated
from callboard.workflows.info import StepInfo, describe_entry
from callboard.workflows.service import Workflows
from callboard.workflows.state import custody_of, log_of

MAX_MESSAGE_CHARS = 1 << 20
MAX_MESSAGES = 100_000

Stored = Annotated[str, Field(max_length=values.MAX_BYTES, repr=False)]
"""Refused, and not blanked, if it holds a provider's key: see `check_no_key`."""


def check_no_key(text: str, what: str) -> None:
    if any(key in text for key in api_keys.known()):
        raise InvalidInputError(
            f"There is a provider's key in {what}, which would be saved. Leave it out, and read it "
            "from an environment variable where it is needed."
        )


@operation("workflow.start")
def start_workflow(
    core: Core,
    *,
    name: Name,
    arguments: Stored = "[]",
    keywords: Stored = "{}",
    **start: Unpack[Start],
) -> Started:
    """Start a workflow by its name. It waits for a process that has registered that name.

    It belongs to no run, and its key lasts until it is pruned.

    Args:
        name: The name under which it is registered.
        arguments: A JSON array of its arguments, after `flow`.
        keywords: A JSON object of those that go by name.

    Raises:
        InvalidInputError: The arguments are not such JSON.
        KeyConflictError: `key` names other work, or this workflow with other arguments.
    """
    check_arguments(arguments, keywords)
    session, start["run"], start["lasting"] = start["session"], None, True
    digests = None
    if start["key"]:
        digests = [hash_of([name, values.canonical(arguments), values.canonical(keywords)])]
    core.service(Workflows)

    def draft(id: str, place: int, terms: Terms, key: str | None, digest: str | None) -> JobQueued:
        core.emit(WorkflowCreated(log_of(id), session, arguments, keywords, os.urandom(12).hex()))
        label = start["label"] or name
        return JobQueued(id, session, terms, None, label, key=key, digest=digest, workflow=name)

    starter = at_once(Starter(core, start, 1, digests).look_up())
    return at_once(starter.emit(draft, name))


_JSON_NAMES: dict[type, str] = {list: "array", dict: "object"}


def check_arguments(arguments: str, keywords: str) -> None:
    for text, kind, what in ((arguments, list, "arguments"), (keywords, dict, "keywords")):
        if values.outermost(text) != kind.__name__:
            raise InvalidInputError(f"`{what}` must be a JSON {_JSON_NAMES[kind]}.")
        check_no_key(text, "the workflow's arguments")


def get_workflow(core: Core, id: str) -> Job:
    job = core.entities.get(Job, id)
    if not job.spec.workflow:
        raise InvalidInputError(f"{id} is not a workflow, so it has no steps and takes no message.")
    return job


@operation("workflow.signal")
def signal_workflow(
    core: Core,
    *,
    job: Name,
    name: Name,
    payload: Annotated[str, Field(max_length=MAX_MESSAGE_CHARS)] = "null",
) -> None:
    """Send a message to a workflow. It is kept until a `receive` of that name takes it.

    Args:
        job: The workflow's id.
        name: What `receive` calls the message.
        payload: JSON text.

    Raises:
        InvalidInputError: The job is not a workflow, or the payload is not JSON.
        CallboardError: The workflow has settled.
    """
    values.check(payload, "The payload")
    if (found := get_workflow(core, job)).ending:
        raise CallboardError(f"{job} has ended as {found.status}, so it can receive nothing.")
    if custody_of(found).messages >= MAX_MESSAGES:
        raise InvalidInputError(
            f"{job} has been sent {MAX_MESSAGES:,} messages, which is all that a workflow takes. "
            "Have it start another one to carry on."
        )
    core.service(Workflows).send(found, name, payload)


@operation("workflow.retry")
async def retry_workflow(
    core: Core, *, job: Name, step: Name | int | None = None, go_on: bool = False
) -> None:
    """Give a settled workflow a new attempt, which goes on from the step that failed.

    Args:
        job: The workflow's id.
        step: Run this step again, and all that were recorded after it. It is a name, a key, or the
            `seq` from the list of steps.
        go_on: For one that stopped because its code did not fit its records: run the calls that
            have none.

    Raises:
        CallboardError: The workflow is live.
        NotFoundError: It has no such step.
        InvalidInputError: Several of its steps have that name.
    """
    await core.committed()

    def retry() -> None:
        get_workflow(core, job)
        since = None if step is None else _find_step(core, job, str(step))
        retry_jobs.function(core, ids=[job])
        if since is not None:
            core.emit(StepsForgotten(log_of(job), since))
        if go_on:
            core.emit(StepsWaived(log_of(job)))

    await core.decide(retry)


def _find_step(core: Core, job: str, named: str) -> int:
    steps = (
        (seq, event.step) for seq, event, _ in entries_of(core, job) if type(event) is StepRecorded
    )
    latest, found = dict[str, int](), dict[str, None]()
    for seq, step in steps:
        latest[step.call] = seq
        if named in (step.name, step.key, str(seq)):
            found[step.call] = None
    seqs = [latest[call] for call in found]
    if not seqs:
        raise NotFoundError(f"{job} has no step with the name, key or seq {named!r}.")
    if len(seqs) > 1:
        raise InvalidInputError(
            f"{job} has {len(seqs):,} steps named {named!r}. Give the seq of one: "
            f"{some_of(list(map(str, seqs)), 10)}."
        )
    return seqs[0]


@frozen
class StepPage:
    steps: list[StepInfo]
    """A call that began and then ended is there twice, under one `call`. The later one stands."""
    seq: int
    """Pass it as `after` to go on."""
    more: bool


@operation("workflow.steps", reads=True)
async def list_steps(
    core: Core, *, job: Name, after: Seq = 0, limit: Annotated[int, Field(ge=1, le=5000)] = 1000
) -> StepPage:
    """A page of a workflow's steps, with its messages, recoveries and retries, in their order.

    Args:
        job: The workflow's id.
        after: The `seq` of the last page.
        limit: How many, at most.

    Raises:
        InvalidInputError: The job is not a workflow.
    """
    get_workflow(core, job)
    await core.committed()
    steps: list[StepInfo] = []
    for seq, event, at in entries_of(core, job, after):
        if info := describe_entry(event, seq, at):
            if len(steps) == limit:
                return StepPage(steps, after, more=True)
            steps.append(info)
        after = seq
    return StepPage(steps, after, more=False)
