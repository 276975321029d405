import shutil
import sys
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.api.job import list_jobs
from callboard.jobs.info import JobInfo
from callboard.jobs.state import JobStatus
from callboard.kernel.errors import InvalidInputError
from callboard.surfaces.cli import options
from callboard.surfaces.cli.text import duration, plain, print_json, print_table
from callboard.surfaces.opening import look_at


def ps(
    *,
    status: Annotated[list[JobStatus] | None, Parameter(help="Only these; repeat it.")] = None,
    last: Annotated[int | None, Parameter(alias="-n", help="Only the newest N.")] = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    if last is not None and last < 0:
        raise InvalidInputError(f"--last takes a number of jobs, not {last}.")

    async def look() -> list[JobInfo]:
        async with look_at(store) as runtime:
            return await list_jobs(runtime._opener, session, status, last)

    jobs = trio.run(look)
    if json:
        print_json(jobs)
    elif jobs:
        width = max(30, shutil.get_terminal_size().columns - 55) if sys.stdout.isatty() else None
        header = ("ID", "STATUS", "EXIT", "TIME", "SESSION", "JOB")
        print_table([header, *(_row(job, width) for job in jobs)])
    else:
        print("No jobs.")


def _row(job: JobInfo, width: int | None) -> tuple[str, ...]:
    code = f"sig {job.signal}" if job.signal else "-" if job.exit_code is None else job.exit_code
    note = f"  ({plain(text, 100)})" if (text := note_on(job)) else ""
    label = plain(job.label, width and max(20, width - len(note)))
    return job.id, job.status, str(code), duration(job.elapsed_s), plain(job.session), label + note


def note_on(job: JobInfo) -> str | None:
    """What the columns leave unsaid: why it waits, how it is doing, or why it failed."""
    if job.waiting_for:
        place = f"number {job.queue_position} " if job.queue_position else ""
        return f"{place}waiting for {job.waiting_for}"
    if job.cancelling:
        return "cancelling"
    if job.status == "running" and (progress := job.progress):
        share = "/".join(f"{n:g}" for n in (progress.done, progress.total) if n is not None)
        return f"{share} {progress.message or ''}".strip()
    if job.silent_s and job.silent_s >= 60:
        return f"silent for {duration(job.silent_s)}"
    return None if job.status == "failed" and job.exit_code else job.reason
