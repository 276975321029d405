"""`ps` is run often, so it works on JSON values and imports no runtime when an owner can answer."""

import shutil
import sys
from typing import Annotated, Any

from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.asking import ask_owner
from callboard.cli.text import plain, print_json, print_table
from callboard.jobs.statuses import JobStatus
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import duration, figure

Job = dict[str, Any]
_PAGE = 5000


def ps(
    *,
    status: Annotated[list[JobStatus] | None, Parameter(help="Only these; repeat it.")] = None,
    last: Annotated[
        int | None, options.AMOUNT, Parameter(alias="-n", help="Only the newest N.")
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    if last is not None and last < 0:
        raise InvalidInputError(f"--last takes a number of jobs, not {last}.")
    jobs = _from_owner(store, session, status, last)
    if jobs is None:
        jobs = _from_disk(store, session, status, last)
    if json:
        print_json(jobs)
    elif jobs:
        width = max(30, shutil.get_terminal_size().columns - 55) if sys.stdout.isatty() else None
        print_table(rows(jobs, width))
    else:
        print("No jobs.")


def _from_owner(
    store: str, session: str | None, status: list[JobStatus] | None, last: int | None
) -> list[Job] | None:
    jobs = list[Job]()
    while True:
        limit = min(_PAGE, last - len(jobs)) if last else _PAGE
        before = jobs[-1]["id"] if jobs else None
        page = ask_owner(
            store, "job.list", session=session, status=status, before=before, limit=limit
        )
        if page is None:
            return None
        jobs += page
        if len(page) < limit or (last is not None and len(jobs) >= last):
            return list(reversed(jobs[:last]))


def _from_disk(
    store: str, session: str | None, status: list[JobStatus] | None, last: int | None
) -> list[Job]:
    import orjson
    import trio

    from callboard.client.opening import look_at
    from callboard.jobs.handles.finding import find_jobs
    from callboard.kernel.codec import to_wire

    async def look() -> object:
        async with look_at(store) as runtime:
            return await find_jobs(runtime._client, session, status, last)

    return list(orjson.loads(to_wire(trio.run(look))))


def rows(jobs: list[Job], width: int | None) -> list[tuple[str, ...]]:
    """With a header. `width` is the room for a label, before any queue and worker take theirs."""
    extra = ("queue", "worker") if any(job["queue"] for job in jobs) else ()
    places = [[plain(job[name] or "-", 60) for name in extra] for job in jobs]
    taken = sum(2 + max(map(len, column)) for column in zip(extra, *places, strict=True))
    width = width and max(30, width - taken)
    header = ("ID", "STATUS", "EXIT", "TIME", "SESSION", *map(str.upper, extra), "JOB")
    return [header, *(_row(job, place, width) for job, place in zip(jobs, places, strict=True))]


def _row(job: Job, place: list[str], width: int | None) -> tuple[str, ...]:
    code = "-" if job["exit_code"] is None else str(job["exit_code"])
    code = f"sig {job['signal']}" if job["signal"] else code
    note = f"  ({plain(text, 200)})" if (text := _note_on(job)) else ""
    label = plain(job["label"], width and max(20, width - len(note))) + note
    took = duration(job["elapsed_s"])
    return job["id"], job["status"], code, took, plain(job["session"]), *place, label


def _note_on(job: Job) -> str | None:
    """What the columns leave unsaid: why it waits, how it is doing, or why it failed."""
    if job["waiting_for"]:
        place = f"number {job['queue_position']} " if job["queue_position"] else ""
        return f"{place}waiting for {job['waiting_for']}"
    if job["cancelling"]:
        return "cancelling"
    if job["status"] == "running" and (progress := job["progress"]):
        share = "/".join(figure(progress[n]) for n in ("done", "total") if progress[n] is not None)
        return f"{share} {progress['message'] or ''}".strip()
    if (job["silent_s"] or 0) >= 60:
        return f"silent for {duration(job['silent_s'])}"
    return None if job["status"] == "failed" and job["exit_code"] else job["reason"]
