from functools import partial
from typing import Annotated, ClassVar

from attrs import frozen
from pydantic import Field

from callboard.jobs.events import DEFAULT_MAX_OUTPUT, MOST_REMOTE_OUTPUT
from callboard.jobs.output import files, pages
from callboard.jobs.output.files import Chunk, Stream
from callboard.jobs.output.patterns import Pattern
from callboard.jobs.output.service import Outputs, final_size
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.kernel.operations import Name, Operation, Request, operation
from callboard.kernel.scopes import off_loop

MAX_PAGE_BYTES = DEFAULT_MAX_OUTPUT + (1 << 20)
MAX_HEADS = 64
HEAD_BYTES = 1 << 13
_QUICK_BYTES = 1 << 15


@frozen
class OutputPage:
    text: str
    """The cleaned view. Empty if `raw` was asked for."""
    chunks: list[Chunk]
    """The raw bytes, if asked for, and in any case the gaps."""
    attempt: int
    cursor: int
    """Where the next read of this attempt goes on. It is yours: reading moves nobody else's."""
    more: bool
    """The page was full."""
    done: bool
    """This attempt has ended, and nothing of it is left to read."""
    last: bool
    """The job has settled, and this is its last attempt."""
    max_output: int
    """The job's cap. A gap in an output that is no longer than this is the disk's doing."""

    @property
    def data(self) -> bytes:
        return b"".join(chunk.data for chunk in self.chunks)

    @property
    def dropped_bytes(self) -> int:
        return sum(chunk.dropped for chunk in self.chunks)


class ReadOutput(Request[OutputPage]):
    """Read a page of a job's output. With `wait`, hold the reply until there is something new."""

    op: ClassVar[str] = "job.output"
    job: Name
    attempt: Annotated[int, Field(ge=1, le=1 << 30)] | None = None
    cursor: Annotated[int, Field(ge=0, lt=1 << 62)] = 0
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE_BYTES)] = 1 << 20
    stream: Stream | None = None
    raw: bool = False
    grep: Name | None = None
    tail: Annotated[int, Field(ge=0, le=1 << 30)] | None = None
    wait: bool = False


async def read_output(core: Core, request: ReadOutput) -> OutputPage:
    if request.raw and (request.grep or request.tail is not None):
        raise InvalidInputError("`grep` and `tail` work on the cleaned view, not on raw bytes.")
    outputs, job = core.service(Outputs), core.entities.get(Job, request.job)
    attempt = request.attempt or job.attempt + (job.status == "queued") or 1
    # A follower may ask for the attempt that a job was queued for when it was cancelled.
    if attempt > job.attempt + (job.started_at is None):
        raise NotFoundError(f"{job.id} has had {job.attempt} attempts, not {attempt}.")
    view = pages.View(request.stream, request.raw, Pattern(request.grep) if request.grep else None)
    if request.tail is None:
        cut = partial(pages.read, view, request.cursor, request.limit, lines=request.wait)
    else:
        cut = partial(pages.tail, view, request.tail, request.limit, lines=request.wait)
    cap = min(job.terms.max_output, MOST_REMOTE_OUTPUT) if job.spec.remote else job.terms.max_output
    while True:
        job = core.entities.get(Job, request.job)
        final, last = final_size(job, attempt), bool(job.ending) and attempt >= job.attempt
        name = f"{job.id}.{attempt}"
        unread = (final or outputs.measure(name).size) - request.cursor
        read = partial(cut, base=outputs.base(name), final=final)
        quick = unread <= _QUICK_BYTES and not request.grep
        page = read() if quick else await off_loop(read)
        done = final is not None and not page.more
        if done or page.cursor > request.cursor or not request.wait or request.tail is not None:
            return OutputPage(
                page.text, page.chunks, attempt, page.cursor, page.more, done, last, cap
            )
        core.service(Jobs).dormant.wake([request.job])
        await outputs.more(request.job, attempt, page.seen)


@operation("job.heads")
async def read_heads(
    core: Core, *, jobs: Annotated[list[Name], Field(max_length=MAX_HEADS)]
) -> list[list[Chunk]]:
    """The first 8 KiB of raw output of each job's last attempt, which is often all of it."""
    outputs, found = core.service(Outputs), core.entities.all(Job, jobs)
    return [files.read_head(outputs.base(job.attempt_name), HEAD_BYTES) for job in found]


OPERATIONS = (Operation(ReadOutput, read_output),)
