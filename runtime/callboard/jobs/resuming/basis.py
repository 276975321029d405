"""The owner's side of a script's keyed start: records what it rests on, and holds back a reuse.

The owner cannot see a caller's code, environment or files. So a start that would reuse a
broken-off run's job does nothing, and replies with what those jobs rested on. The caller compares,
and sends the start again with that run as `checked`.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.commands.withholding import variables_in
from callboard.jobs.resuming import facts
from callboard.jobs.resuming.facts import Facts
from callboard.jobs.resuming.outputs import MOST_OUTPUTS
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.operations import Model, Name
from callboard.sessions.events import RunNoted
from callboard.sessions.service import Sessions
from callboard.sessions.state import Run


class Basis(Model):
    """What a script's keyed start rests on."""

    facts: Annotated[
        list[Annotated[dict[Name, Name], Field(max_length=100_000)]], Field(max_length=8)
    ]
    """Digests by label. Each set is saved once for a run, however many starts share it."""
    outputs: list[str] = Field(default=[], max_length=MOST_OUTPUTS)
    """The files that the run's stdout and stderr go to."""
    checked: list[Name] = Field(default=[], max_length=100_000)
    """The broken-off runs whose jobs this start may reuse."""
    redo: bool = False
    """A function that was cut off is to keep nothing of what it had finished."""


@frozen
class Leftovers:
    """Jobs of one broken-off run that a start would reuse, and that rest on the same facts."""

    run: str
    places: list[int]
    """In the request, of those that have begun."""
    began_at: float | None
    """When the first of those did, or if later, when a run last took it over."""
    queued_at: float
    facts: Facts | None
    """None if nothing was recorded."""
    whole: bool
    """False if they are only a command's environment."""


def note(core: Core, run: str, basis: Basis) -> tuple[str, ...]:
    """Returns the names under which the run holds these facts."""
    noted = core.entities.get(Run, run).facts
    names = tuple(facts.digest(repr(each)) for each in basis.facts)
    for name, each in zip(names, basis.facts, strict=True):
        if name not in noted:
            core.emit(RunNoted(run, name, each, () if noted else tuple(basis.outputs)))
    return names


def is_left_over(core: Core, job: Job) -> bool:
    """Whether it is a broken-off run's, and its key is good only for resuming that."""
    sessions = core.service(Sessions)
    if job.terms.lasting or job.is_held(sessions.is_open):
        return False
    return sessions.fate(job.run) in ("crashed", "interrupted")


def unchecked(
    core: Core, basis: Basis, joined: Mapping[int, Job], cut_off: Mapping[int, Job]
) -> list[Leftovers]:
    """`cut_off` are functions that would go on from what they had finished."""
    alike = defaultdict[object, dict[int, Job]](dict)
    left = {place: job for place, job in joined.items() if is_left_over(core, job)}
    # Those of a broken-off run are checked later, as the function asks for each of its jobs.
    left |= {place: job for place, job in cut_off.items() if _has_finished(core, job.run)}
    for place, job in left.items():
        if job.run not in basis.checked:
            alike[job.run, job.terms.basis or job.files][place] = job
    return [_describe(core, jobs) for jobs in alike.values()]


def _has_finished(core: Core, id: str | None) -> bool:
    run = core.entities.find(Run, id or "")
    return run is not None and run.status == "finished"


def _describe(core: Core, jobs: dict[int, Job]) -> Leftovers:
    first = next(iter(jobs.values()))
    run = core.entities.get(Run, first.run or "")
    began = {place: job.started_at for place, job in jobs.items() if job.started_at is not None}
    began_at = max(min(began.values()), run.opened_at) if began else None
    queued_at = min(job.queued_at for job in jobs.values())
    recorded = _recorded(core, first)
    known = _environment_of(core, first) if recorded is None else recorded
    return Leftovers(run.id, list(began), began_at, queued_at, known, whole=recorded is not None)


def _recorded(core: Core, job: Job) -> Facts | None:
    """A retry moves a job to another run, and leaves its facts with the one that started it."""
    for run in core.entities.scan(Run, [each for each in (job.run, job.spec.run) if each]):
        if job.terms.basis and all(name in run.facts for name in job.terms.basis):
            return {k: v for name in job.terms.basis for k, v in run.facts[name].items()}
    return None


def _environment_of(core: Core, job: Job) -> Facts | None:
    """Format 1 has no facts, but a command's environment is all that it rests on besides files."""
    if not (job.is_kept and job.spec.command):
        return None
    try:
        variables = variables_in(core.service(PrivateFiles).read(job.spec.command.env))
    except CallboardError:
        return None
    return facts.of_environment({k: v for k, v in variables.items() if k and isinstance(v, str)})
