"""Tells a resuming script about a broken-off run, or ends that run for good."""

import math
from collections import Counter
from contextlib import suppress
from typing import Annotated, cast

import trio
from attrs import frozen
from pydantic import Field

from callboard.jobs.groups.state import Group
from callboard.jobs.resuming import witness
from callboard.jobs.resuming.basis import is_left_over
from callboard.jobs.reuse import is_unfinished
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.operations import Name, operation
from callboard.sessions.events import RunEnded, RunEnding
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import Run

TICK_S = 0.01
"""How far the clock that stamps files may lag behind ours."""
_PAGE = 1000


@frozen
class BrokenOff:
    """A broken-off run, with those that have continued it. Times are Unix seconds."""

    runs: list[str]
    stopped_at: float
    at_work: list[tuple[float, float | None]]
    """When these runs or their jobs may have been writing files. None is until now."""
    reusable: dict[str, int]
    """How many keyed jobs have each status."""
    outputs: list[str]
    store: str
    finished: bool = False
    """The run itself finished, and only its cut-off functions have left anything."""


@operation("run.describe")
async def describe_broken_off(
    core: Core, *, run: Name, since: float, asker: Name | None = None
) -> BrokenOff:
    """When a broken-off run was at work, and what it has left to reuse.

    Args:
        since: When the oldest job that it is known to have taken over was queued.
    """
    await core.committed()
    sessions, first = core.service(Sessions), core.entities.get(Run, run)
    runs = {each.id: each for each in sessions.chain(first.id) if each and each.id != asker}
    crashed = sessions.fate(first.id) == "crashed"
    last_heard = {id: each.opened_at for id, each in runs.items()}
    periods, reusable = list[tuple[float, float]](), Counter[str]()
    finished = first.status == "finished"
    for job in await _jobs_since(core, min(since, first.opened_at)):
        if job.run not in runs:
            continue
        # Nobody saw when a lost job ended.
        ended_at = job.started_at if job.status == "lost" else job.ended_at
        # What came before this run took a job over was checked, or kept, at that time.
        if job.started_at is not None and (until := ended_at or math.inf) > first.opened_at:
            periods.append((max(job.started_at, first.opened_at), until))
        heard = (job.started_at, job.progressed_at, ended_at) if job.is_hosted else ()
        last_heard[job.run] = max(last_heard[job.run], job.queued_at, *filter(None, heard))
        stands = job.ending is None or job.status == "succeeded" or crashed
        if job.key and stands and not (job.ending and job.ending.cut_off):
            reusable[job.status] += 1
    if finished:
        reusable = await _kept_by_cut_off(core, first)
    stops = [_stopped_at(core, each) or last_heard[id] for id, each in runs.items()]
    periods += zip((each.opened_at - TICK_S for each in runs.values()), stops, strict=True)
    outputs = [path for each in runs.values() for path in each.outputs]
    stopped_at = min(max(stops, default=0), core.clock())
    store = str(core.store.path)
    at_work = _merged(periods)
    return BrokenOff(list(runs), stopped_at, at_work, dict(reusable), outputs, store, finished)


async def _kept_by_cut_off(core: Core, run: Run) -> Counter[str]:
    """The functions may have finished these in earlier runs, and through other functions."""
    recent = await _jobs_since(core, run.opened_at)
    efforts = {job.effort for job in recent if job.run == run.id and is_unfinished(core, job)}
    origins = (core.entities.find(Job, effort) for effort in efforts if effort)
    since = min((job.queued_at if job else 0 for job in origins), default=run.opened_at)
    kept = Counter[str]()
    for job in sorted(await _jobs_since(core, since), key=lambda job: job.queued_seq):
        if job.key and job.terms.within and job.terms.within in efforts:
            if job.status == "succeeded":
                kept[job.status] += 1
            elif is_unfinished(core, job):
                efforts.add(job.effort)
    return kept


def _stopped_at(core: Core, run: Run) -> float | None:
    """A crash is entered in the journal when it is noticed, which may be days later."""
    if run.status == "crashed":
        return witness.died_at(core.store.path, run.id)
    return run.ended_at or math.inf


async def _jobs_since(core: Core, since: float) -> list[Job]:
    """With every live one, however old."""
    found = dict(core.service(Jobs).live)
    for ids in core.journal.pages(Job.kind, _PAGE):
        page = list(core.entities.scan(Job, ids))
        found.update((job.id, job) for job in page)
        if any(job.queued_at < since for job in page):
            break
        await trio.lowlevel.checkpoint()
    return list(found.values())


def _merged(periods: list[tuple[float, float]]) -> list[tuple[float, float | None]]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(periods):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return [(start, None if end == math.inf else end) for start, end in merged]


@operation("run.discard")
async def discard_runs(
    core: Core,
    *,
    session: SessionName,
    key: Name,
    runs: Annotated[list[Name], Field(max_length=100_000)] = [],
) -> None:
    """End the broken-off runs that have used a key, and any given, so that all is done again."""
    sessions, jobs = core.service(Sessions), core.service(Jobs)
    with core.step():
        sessions.notice_crashes()
    await core.decide(lambda: _end_runs(core, {*runs, *_runs_of_key(core, session, key)}))
    leaving = [id for id in jobs.cancelling if not sessions.is_open(jobs.live[id].run)]
    await jobs.until_cancelled(leaving)


def _runs_of_key(core: Core, session: str, key: str) -> set[str | None]:
    jobs = list(core.entities.keyed(Job, session, [key]).values())
    for group in core.entities.keyed(Group, session, [key]).values():
        jobs += core.entities.scan(Job, list(group.members))
    return {job.run for job in jobs if is_left_over(core, job)}


def _end_runs(core: Core, runs: set[str | None]) -> None:
    sessions, jobs = core.service(Sessions), core.service(Jobs)
    chains = (run for id in runs for run in sessions.chain(id))
    ending = {run.id: run.status for run in chains if run and run.is_broken_off}
    if not ending:
        return
    left = [job for job in jobs.live.values() if is_left_over(core, job)]
    for id, how in sorted(ending.items()):
        core.emit(RunEnded(id, cast(RunEnding, how), keys_as="finished"))
    for job in left:  # Also those of the runs that these had continued.
        if sessions.fate(job.run) == "finished" and (job.key or not job.terms.detached):
            jobs.cancel(job, "its broken-off run is being done again")


class Witnesses(Service):
    async def discard(self) -> None:
        if store := self.core.store.path:
            for mark in store.glob(f"run-*{witness.SUFFIX}"):
                if self.core.entities.find(Run, mark.stem) is None:
                    with suppress(OSError):
                        mark.unlink()
