import re
from collections.abc import AsyncIterator
from typing import Any, Generic, TypeVar, cast

from callboard.client.client import Client
from callboard.client.pages import Pages
from callboard.jobs.commands.ops import MAX_WRITE_BYTES, write_stdin
from callboard.jobs.events import DEFAULT_MAX_OUTPUT
from callboard.jobs.functions.calls import Call
from callboard.jobs.handles import hosting
from callboard.jobs.info import JobInfo
from callboard.jobs.ops import PAGE, CancelJobs, get_jobs, get_results
from callboard.jobs.ops import list_jobs as list_jobs_op
from callboard.jobs.output.files import Stream
from callboard.jobs.output.ops import MAX_PAGE_BYTES, OutputPage, ReadOutput
from callboard.jobs.statuses import JobStatus
from callboard.kernel import values
from callboard.kernel.errors import CallboardError
from callboard.kernel.text import shorten

T_co = TypeVar("T_co", covariant=True)


class JobError(CallboardError):
    """A job whose result was asked for did not succeed. `info` has the facts."""

    def __init__(self, info: JobInfo) -> None:
        label = shorten(info.label, 80, "...")
        super().__init__(f"{info.id} ({label!r}) ended as {info.status}: {info.reason}")
        self.info = info
        if info.error and info.error.traceback:
            self.add_note(f"\nIn {info.id}:\n{info.error.traceback.rstrip()}")


class Job(Generic[T_co]):
    """A command or a function in the background. Cancelling a call here never cancels the job."""

    __slots__ = ("_call", "_client", "id")

    def __init__(self, client: Client, id: str, call: Call | None = None) -> None:
        self.id = id
        self._client, self._call = client, call

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    async def info(self) -> JobInfo:
        """The job as it stands."""
        return (await self._client.call(get_jobs(jobs=[self.id])))[0]

    async def wait(self) -> JobInfo:
        """The job once it has settled, however it did."""
        return (await self._client.call(get_jobs(jobs=[self.id], settled=True)))[0]

    async def result(self) -> T_co:
        """Wait, and return a fresh copy of the stored result: None for a command.

        Raises JobError unless the job succeeded.
        """
        results = await self._client.call(get_results(jobs=[self.id]))
        if results.failures:
            raise JobError(results.failures[0])
        return cast(T_co, load_result(results.values[0]))

    async def cancel(self) -> None:
        """End the job, with its whole process tree, and wait for that. Safe to call twice."""
        await self._client.call(CancelJobs(ids=[self.id]))

    async def retry(self) -> None:
        """Give a settled job a new attempt. Only the process that has a function can retry it."""
        await self._client.on_trio(hosting.retry, self.id, self._call)

    # Output

    async def output(
        self,
        *,
        stream: Stream | None = None,
        tail: int | None = None,
        grep: str | None = None,
        attempt: int | None = None,
    ) -> str:
        """The cleaned output so far: both streams in order, or one; all lines, or some."""
        pages = await self._read_all(stream=stream, tail=tail, grep=grep, attempt=attempt)
        return "".join(page.text for page in pages)

    async def raw_output(
        self, *, stream: Stream | None = None, attempt: int | None = None
    ) -> bytes:
        """The bytes as they were written, less what a `max_output` that you chose has dropped.

        Bytes cannot mark a gap, so any other gap raises CallboardError.
        """
        pages = await self._read_all(stream=stream, raw=True, attempt=attempt)
        size, cap = pages[-1].cursor, pages[-1].max_output
        dropped = sum(page.dropped_bytes for page in pages)
        if dropped and (size <= cap or cap == DEFAULT_MAX_OUTPUT):
            cause = "the store's disk lost" if size <= cap else "the default max_output dropped"
            raise CallboardError(
                f"{self.id} wrote {size:,} bytes, of which {cause} {dropped:,}. Use read(raw=True) "
                "for what is left, with its gaps marked."
            )
        return b"".join(page.data for page in pages)

    async def read(
        self,
        cursor: int = 0,
        *,
        limit: int = 1 << 20,
        stream: Stream | None = None,
        raw: bool = False,
        grep: str | None = None,
        attempt: int | None = None,
        wait: bool = False,
    ) -> OutputPage:
        """One page from `cursor` on. The page has the next cursor; the job keeps none."""
        return await self._client.call(
            ReadOutput(
                job=self.id, cursor=cursor, limit=limit, stream=stream, raw=raw, grep=grep,
                attempt=attempt, wait=wait,
            )
        )  # fmt: skip

    def follow(
        self, *, stream: Stream | None = None, tail: int | None = None, grep: str | None = None
    ) -> AsyncIterator[str]:
        """Each cleaned line, with its newline, as it comes, through retries, to the end."""
        pages = follow_pages(self._client, self.id, stream=stream, tail=tail, grep=grep)

        async def fetch() -> list[str] | None:
            page = await anext(pages, None)
            return None if page is None else _LINE.findall(page.text)

        return Pages(self._client, fetch)

    def printed(self, pattern: str) -> str:
        """A leaf that settles when a line of the cleaned output matches a regular expression."""
        return f"output:{self.id}:{pattern}"

    async def _read_all(self, **view: Any) -> list[OutputPage]:
        pages = follow_pages(self._client, self.id, wait=False, limit=MAX_PAGE_BYTES, **view)
        return [page async for page in pages]

    # Input

    async def write(self, data: str | bytes) -> None:
        """Write to a command started with `stdin=True`. Returns once its pipe has taken it all."""
        data = data.encode() if isinstance(data, str) else data
        await self._client.checkpoint()  # There may be nothing to write.
        for start in range(0, len(data), MAX_WRITE_BYTES):
            part = data[start : start + MAX_WRITE_BYTES]
            await self._client.call(write_stdin(job=self.id, data=part))

    async def close_stdin(self) -> None:
        """Give the command its end of file. Safe to call twice."""
        await self._client.call(write_stdin(job=self.id))


_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def load_result(stored: str | None) -> Any:
    return None if stored is None else values.load(stored)


def follow_pages(client: Client, job: str, *, wait: bool = True, **view: Any) -> Pages[OutputPage]:
    """Pages of output until the job settles, or without `wait`, until there is no more for now."""
    request: ReadOutput | None = ReadOutput(job=job, wait=wait, **view)

    async def fetch() -> list[OutputPage] | None:
        nonlocal request
        if request is None:
            return None
        page = await client.call(request)
        onward = {"attempt": page.attempt, "cursor": page.cursor, "tail": None}
        if page.done:
            onward.update(attempt=page.attempt + 1, cursor=0)
        over = page.done and (page.last or view.get("attempt")) if wait else not page.more
        request = None if over else request.model_copy(update=onward)
        return [page]

    return Pages(client, fetch)


async def list_jobs(
    client: Client,
    session: str | None,
    status: JobStatus | list[JobStatus] | None,
    last: int | None,
) -> list[JobInfo]:
    """Oldest first."""
    found: list[JobInfo] = []
    statuses = [status] if isinstance(status, str) else status
    while last is None or len(found) < last:
        limit = PAGE if last is None else min(PAGE, last - len(found))
        before = found[-1].id if found else None
        page = await client.call(
            list_jobs_op(session=session, status=statuses, before=before, limit=limit)
        )
        found += page
        if len(page) < limit:
            break
    return found[::-1]
