from collections.abc import Callable
from functools import partial
from typing import Annotated, Unpack

from pydantic import Field
from typing_extensions import TypedDict

from callboard.jobs.events import MOST_REMOTE_OUTPUT
from callboard.jobs.output import files, pages
from callboard.jobs.output.files import Chunk, Stream
from callboard.jobs.output.patterns import Pattern
from callboard.jobs.output.service import Outputs, final_size
from callboard.jobs.output.values import MAX_PAGE_BYTES, PAGE_BYTES, OutputPage
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.kernel.operations import Default, Name, Seq, operation
from callboard.kernel.scopes import off_loop

MAX_HEADS = 64
HEAD_BYTES = 1 << 13
_QUICK_BYTES = 1 << 15

Attempt = Annotated[int, Field(ge=1, le=1 << 30)]


class Reading(TypedDict, total=False):
    """Which part of a job's output to read, and in which form.

    Args:
        attempt: Which attempt's, from 1. By default the last.
        cursor: Where to begin: 0, or an earlier page's `cursor`.
        limit: How many bytes to read, at most.
        stream: Only this one. By default both, in order.
        raw: Give the bytes as they were written, in `chunks`.
        grep: Only the lines that match this regular expression.
        tail: Only the last so many lines.
        wait: Hold the reply until there is something new, or the attempt has ended.
    """

    attempt: Annotated[Attempt | None, Default(None)]
    cursor: Annotated[Seq, Default(0)]
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE_BYTES), Default(PAGE_BYTES)]
    stream: Annotated[Stream | None, Default(None)]
    raw: Annotated[bool, Default(False)]
    grep: Annotated[Name | None, Default(None)]
    tail: Annotated[Annotated[int, Field(ge=0, le=1 << 30)] | None, Default(None)]
    wait: Annotated[bool, Default(False)]


@operation("job.output", reads=True)
async def read_output(core: Core, *, job: Name, **reading: Unpack[Reading]) -> OutputPage:
    """Read a page of a job's output.

    Raises:
        NotFoundError: There is no such job, or it has had no such attempt.
    """
    return await read_page(core, job, reading)


async def read_page(
    core: Core, job: str, reading: Reading, blank: Callable[[str], str] | None = None
) -> OutputPage:
    """`blank` is applied to the text before `grep` sees it."""
    cursor, grep, tail, wait = reading["cursor"], reading["grep"], reading["tail"], reading["wait"]
    if reading["raw"] and (grep or tail is not None):
        raise InvalidInputError("`grep` and `tail` work on the cleaned view, not on raw bytes.")
    outputs, record = core.service(Outputs), core.entities.get(Job, job)
    attempt = reading["attempt"] or record.present_attempt or 1
    # A follower may ask for the attempt that a job was queued for when it was cancelled.
    if attempt > record.attempt + (record.started_at is None):
        raise NotFoundError(f"{job} has had {record.attempt} attempts, not {attempt}.")
    view = pages.View(reading["stream"], reading["raw"], Pattern(grep) if grep else None, blank)
    if tail is None:
        cut = partial(pages.read, view, cursor, reading["limit"], lines=wait)
    else:
        cut = partial(pages.tail, view, tail, reading["limit"], lines=wait)
    cap = (
        min(record.terms.max_output, MOST_REMOTE_OUTPUT)
        if record.spec.remote
        else record.terms.max_output
    )
    while True:
        record = core.entities.get(Job, job)
        final, last = final_size(record, attempt), bool(record.ending) and attempt >= record.attempt
        name = f"{job}.{attempt}"
        unread = (final or outputs.measure(name).size) - cursor
        read = partial(cut, base=outputs.base(name), final=final)
        quick = unread <= _QUICK_BYTES and not grep
        page = read() if quick else await off_loop(read)
        done = final is not None and not page.more
        if done or page.cursor > cursor or not wait or tail is not None:
            return OutputPage(
                page.text, page.chunks, attempt, page.cursor, page.more, done, last, cap
            )
        core.service(Jobs).dormant.wake([job])
        await outputs.more(job, attempt, page.seen)


@operation("job.heads")
async def read_heads(
    core: Core, *, jobs: Annotated[list[Name], Field(max_length=MAX_HEADS)]
) -> list[list[Chunk]]:
    """The first 8 KiB of raw output of each job's last attempt, which is often all of it."""
    outputs, found = core.service(Outputs), core.entities.all(Job, jobs)
    return [files.read_head(outputs.base(job.attempt_name), HEAD_BYTES) for job in found]
