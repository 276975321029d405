"""Workflows as people look at them: a list of them, and any window on one's steps."""

from collections import OrderedDict
from typing import Annotated, Literal

import trio
from attrs import Factory, define, frozen
from pydantic import Field

from callboard.jobs.info import JobInfo, describe_job
from callboard.jobs.ops import PAGE, lineages_within
from callboard.jobs.state import Job
from callboard.jobs.statuses import JobStatus
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.ids import number_of
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.previews import preview
from callboard.kernel.text import count, shorten
from callboard.sessions.ops import SessionName
from callboard.workflows import events as e
from callboard.workflows.info import StepInfo, arguments_in_words, describe_entry
from callboard.workflows.ops import get_workflow
from callboard.workflows.state import Log, decode, job_of, log_of

MOST_ROWS = 200
_REMEMBERED = 16
_READ_BYTES = 128 << 10
_SCANNED = 200
_RESULT_CHARS = 20_000

State = Literal["running", "waiting", "unfinished", "succeeded", "failed", "abandoned", "event"]


@define
class _Index:
    """Where each row of a timeline is in the log. The rows themselves stay on disk."""

    upto: int = 0
    arguments: str = ""
    seqs: list[int] = Factory(list)
    """Of each row's latest entry."""
    notable: set[int] = Factory(set)
    """Places in `seqs`."""
    begun: dict[str, tuple[int, e.Step]] = Factory(dict)
    """The calls that have yet to end, each with its place."""
    forgotten: list[range] = Factory(list)
    recoveries: int = 0

    def add(self, event: e.WorkflowCreated | e.Entry, seq: int) -> None:
        self.upto = seq
        match event:
            case e.WorkflowCreated():
                self.arguments = arguments_in_words(event.arguments, event.keywords)
            case e.StepRecorded():
                self._add_step(event.step, seq)
            case e.MessageSent():
                self.seqs.append(seq)
            case e.WorkflowRecovered() | e.StepsWaived() | e.StepsForgotten():
                self.recoveries += isinstance(event, e.WorkflowRecovered)
                self.notable.add(len(self.seqs))
                self.seqs.append(seq)
        if isinstance(event, e.StepsForgotten):
            self.forgotten.append(range(event.since, seq))
            begun = self.begun.items()
            self.begun = {call: it for call, it in begun if self.seqs[it[0]] < event.since}

    def _add_step(self, step: e.Step, seq: int) -> None:
        place, _ = self.begun.pop(step.call, (len(self.seqs), None))
        self.seqs[place : place + 1] = [seq]
        if step.status == "begun":
            self.begun[step.call] = (place, step)
        if step.error or step.may_have_run or step.attempts > 1:
            self.notable.add(place)


class Timelines(Service):
    """The page asks again at each commit, so only what has been added to a log is read."""

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._indexes = OrderedDict[str, _Index]()

    async def index(self, job: str) -> _Index:
        index = self._indexes.setdefault(job, _Index())
        self._indexes.move_to_end(job)
        if len(self._indexes) > _REMEMBERED:
            self._indexes.popitem(last=False)
        while True:
            rows, cut_at = self.core.journal.read_page([log_of(job)], index.upto, _READ_BYTES)
            for seq, _, body in rows:
                index.add(decode(body)[0], seq)  # type: ignore[arg-type]
            if cut_at is None:
                return index
            await trio.lowlevel.checkpoint()


@frozen
class StepRow:
    number: int
    """Its place in the timeline, from 1."""
    title: str
    step: StepInfo
    state: State
    """`event` is for what is no call. A call is `unfinished` if the workflow ended before it."""
    forgotten: bool
    """A retry from it, or from an earlier step, has made it void."""
    notes: list[str]


@frozen
class Timeline:
    info: JobInfo
    arguments: str
    result: str | None
    receiving: list[str]
    """The names of the messages that it is waiting for."""
    recoveries: int
    total: int
    """How many rows there are to page through."""
    offset: int
    rows: list[StepRow]


@operation("workflow.timeline", reads=True)
async def get_timeline(
    core: Core,
    *,
    job: Name,
    offset: Seq | None = None,
    limit: Annotated[int, Field(ge=1, le=MOST_ROWS)] = 50,
    notable: bool = False,
) -> Timeline:
    """A workflow, and a window on its steps, messages, recoveries and retries, for people to read.

    Each call is one row, in the order in which the calls were first recorded.

    Args:
        job: The workflow's id.
        offset: How many rows to skip. By default, the window is on the last ones.
        limit: How many, at most.
        notable: Only errors, recoveries, retries, and steps that may have run more than once.

    Raises:
        InvalidInputError: The job is not a workflow.
    """
    get_workflow(core, job)
    await core.committed()
    index = await core.service(Timelines).index(job)
    found = get_workflow(core, job)
    places = sorted(index.notable) if notable else range(len(index.seqs))
    start = max(0, len(places) - limit) if offset is None else offset
    stored = found.ending.result if found.ending else None
    receives = (step.name for _, step in index.begun.values() if step.kind == "receive")
    return Timeline(
        describe_job(core, found),
        index.arguments,
        stored and shorten(preview(stored), _RESULT_CHARS),
        [] if found.ending else list(dict.fromkeys(receives))[:MOST_ROWS],
        index.recoveries,
        len(places),
        start,
        [_row(core, found, index, place) for place in places[start : start + limit]],
    )


def _row(core: Core, job: Job, index: _Index, place: int) -> StepRow:
    seq = index.seqs[place]
    ((_, _, body),), _ = core.journal.read_page([log_of(job.id)], seq - 1, 1)
    event, at = decode(body)
    step = describe_entry(event, seq, at)  # type: ignore[arg-type]
    assert step
    forgotten = step.call is not None and any(seq in each for each in index.forgotten)
    state = _state_of(step, is_live=not (job.ending or forgotten))
    notes = notes_on(step) + ["forgotten by a retry"] * forgotten
    return StepRow(place + 1, title_of(step), step, state, forgotten, notes)


def _state_of(step: StepInfo, *, is_live: bool) -> State:
    if step.call is None:
        return "event"
    if step.status != "begun":
        return step.status
    if not is_live:
        return "unfinished"
    return "running" if step.kind == "step" else "waiting"


def title_of(step: StepInfo) -> str:
    return f"receive {step.name}" if step.kind == "receive" else step.name


def notes_on(step: StepInfo) -> list[str]:
    notes = [
        step.error and step.error.headline,
        step.may_have_run and "may have run before, too",
        step.attempts > 1 and count(step.attempts, "attempt"),
    ]
    return [note for note in notes if isinstance(note, str)]


@operation("workflow.list", reads=True)
async def list_workflows(
    core: Core,
    *,
    session: SessionName | None = None,
    name: Name | None = None,
    key: Name | None = None,
    status: list[JobStatus] | None = None,
    before: Annotated[str, Field(pattern=r"^job-[0-9]{1,18}$")] | None = None,
    limit: Annotated[int, Field(ge=1, le=PAGE)] = 100,
) -> list[JobInfo]:
    """A page of workflows, newest first. For the next, pass the last one's id as `before`.

    Args:
        session: This lineage and its descendants.
        name: Only those that were started under this name.
        key: Only those with this key.
        status: Only those with one of these.
        before: A job's id.
        limit: How many, at most.
    """
    await core.committed()
    owners, found = lineages_within(core, session), list[JobInfo]()
    below = number_of(before) if before else None
    for logs in core.journal.pages(Log.kind, _SCANNED, owners=owners, before=below):
        ids = core.journal.select(Job.kind, among=list(map(job_of, logs)), statuses=status)
        for job in core.entities.scan(Job, ids):
            is_named = name in (None, job.spec.workflow) and key in (None, job.key)
            if is_named and (status is None or job.status in status):
                found.append(describe_job(core, job))
                if len(found) == limit:
                    return found
        await trio.lowlevel.checkpoint()
    return found
