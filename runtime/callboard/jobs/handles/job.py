from __future__ import annotations

import re
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from callboard.client.client import Client
from callboard.client.pages import Pages
from callboard.jobs.commands.ops import MAX_WRITE_BYTES, write_stdin
from callboard.jobs.events import DEFAULT_MAX_OUTPUT
from callboard.jobs.functions.calls import Call
from callboard.jobs.handles import hosting
from callboard.jobs.info import JobInfo
from callboard.jobs.ops import cancel_jobs, get_jobs, get_results
from callboard.jobs.output.files import Stream
from callboard.jobs.output.ops import read_output
from callboard.jobs.output.values import MAX_PAGE_BYTES, PAGE_BYTES, OutputPage
from callboard.kernel import values
from callboard.kernel.errors import CallboardError
from callboard.kernel.operations import Request
from callboard.kernel.text import shorten

if TYPE_CHECKING:
    from callboard.workflows.info import StepInfo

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
    """A command, a function or a workflow. Cancelling a call here never cancels the job.

    Only `cancel`, `retry` and `signal` save anything. Each call raises NotFoundError once the job
    is pruned.
    """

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
        """The job as it stands. It saves nothing, so cancelling it leaves nothing."""
        return (await self._client.call(get_jobs(jobs=[self.id])))[0]

    async def wait(self) -> JobInfo:
        """The job once it has settled, however it did. If this is cancelled, the job goes on."""
        return (await self._client.call(get_jobs(jobs=[self.id], settled=True)))[0]

    async def result(self) -> T_co:
        """Wait, and return a fresh copy of the stored result: None for a command.

        If this is cancelled, the job goes on.

        Raises:
            JobError: The job did not succeed.
        """
        results = await self._client.call(get_results(jobs=[self.id]))
        if results.failures:
            raise JobError(results.failures[0])
        return cast(T_co, load_result(results.values[0]))

    async def cancel(self) -> None:
        """End the job, with its whole process tree, and wait for that. Safe to call twice.

        The cancel is saved when this returns, and is sent even if the caller is being cancelled.
        For a function or a subagent's tool that will not stop, the wait ends after 15 s.
        """
        await self._client.call(cancel_jobs(ids=[self.id]))

    async def retry(self, *, step: str | int | None = None, go_on: bool = False) -> None:
        """Give a settled job a new attempt. A workflow goes on from the step that failed.

        The attempt is saved when this returns. A cancelled call may still have queued it.

        Args:
            step: For a workflow: run this step again, and all that were recorded after it. It is a
                name, a key, or a `seq` from `steps()`.
            go_on: For a workflow that stopped because its code did not fit its records: run the
                calls that have none.

        Raises:
            CallboardError: The job is live, is a subagent, or is another process's function.
        """
        if step is None and not go_on:
            await self._client.on_trio(hosting.retry, self.id, self._call)
            return
        from callboard.workflows.ops import retry_workflow

        await self._client.call(retry_workflow(job=self.id, step=step, go_on=go_on))

    # Workflows

    async def signal(self, name: str, payload: object = None) -> None:
        """Send a workflow a message, which is kept until its `flow.receive(name)` takes it.

        The message is saved when this returns. A cancelled call may still have sent it.

        Args:
            name: The message's name.
            payload: What `receive` returns.

        Raises:
            InvalidInputError: The job is not a workflow, or the payload cannot be stored.
            CallboardError: The workflow has settled.
        """
        from callboard.workflows.ops import signal_workflow

        stored = values.dump(payload)
        await self._client.call(signal_workflow(job=self.id, name=name, payload=stored))

    async def steps(self) -> list[StepInfo]:
        """A workflow's steps so far, with its messages, recoveries and retries. It saves nothing.

        Raises:
            InvalidInputError: The job is not a workflow.
        """
        from callboard.workflows.info import merged
        from callboard.workflows.ops import list_steps

        pages = [await self._client.call(list_steps(job=self.id))]
        while pages[-1].more:
            pages.append(await self._client.call(list_steps(job=self.id, after=pages[-1].seq)))
        return merged(step for page in pages for step in page.steps)

    # Output

    async def output(
        self,
        *,
        stream: Stream | None = None,
        tail: int | None = None,
        grep: str | None = None,
        attempt: int | None = None,
    ) -> str:
        """The cleaned output so far. It saves nothing, so cancelling it leaves nothing.

        Args:
            stream: Only `stdout` or `stderr`. By default both, in order.
            tail: Only the last so many lines.
            grep: Only the lines that match this regular expression.
            attempt: Which attempt's, from 1. By default the last.

        Raises:
            InvalidInputError: An argument is not valid.
            NotFoundError: The job has had no such attempt.
        """
        pages = await self._read_all(stream=stream, tail=tail, grep=grep, attempt=attempt)
        return "".join(page.text for page in pages)

    async def raw_output(
        self, *, stream: Stream | None = None, attempt: int | None = None
    ) -> bytes:
        """The bytes as they were written, less what a `max_output` that you chose has dropped.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            stream: Only `stdout` or `stderr`. By default both, in order.
            attempt: Which attempt's, from 1. By default the last.

        Raises:
            CallboardError: The output has some other gap, which bytes cannot mark.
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
        limit: int = PAGE_BYTES,
        stream: Stream | None = None,
        raw: bool = False,
        grep: str | None = None,
        attempt: int | None = None,
        wait: bool = False,
    ) -> OutputPage:
        """One page of output. The page has the next cursor, and the job keeps none.

        It saves nothing, so cancelling it leaves nothing.

        Args:
            cursor: Where to begin: 0, or an earlier page's `cursor`.
            limit: How many bytes to read, at most.
            stream: Only `stdout` or `stderr`. By default both, in order.
            raw: Give the bytes as they were written, in `chunks`.
            grep: Only the lines that match this regular expression.
            attempt: Which attempt's, from 1. By default the last.
            wait: Wait until there is something new, or the attempt has ended.

        Raises:
            InvalidInputError: An argument is not valid.
            NotFoundError: The job has had no such attempt.
        """
        request = read_output(
            job=self.id,
            cursor=cursor,
            limit=limit,
            stream=stream,
            raw=raw,
            grep=grep,
            attempt=attempt,
            wait=wait,
        )
        return await self._client.call(request)

    def follow(
        self, *, stream: Stream | None = None, tail: int | None = None, grep: str | None = None
    ) -> AsyncIterator[str]:
        """Each cleaned line, with its newline, as it comes, through retries, to the end.

        Leaving the loop early leaves nothing to close, and the job goes on.

        Args:
            stream: Only `stdout` or `stderr`. By default both, in order.
            tail: Begin with the last so many lines, and not at the start.
            grep: Only the lines that match this regular expression.
        """
        pages = follow_pages(self._client, self.id, stream=stream, tail=tail, grep=grep)

        async def fetch() -> list[str] | None:
            page = await anext(pages, None)
            return None if page is None else _LINE.findall(page.text)

        return Pages(self._client, fetch)

    def printed(self, pattern: str) -> str:
        """A leaf that settles when a cleaned line matches `pattern`, a regular expression."""
        return f"output:{self.id}:{pattern}"

    async def _read_all(self, **view: Any) -> list[OutputPage]:
        pages = follow_pages(self._client, self.id, wait=False, limit=MAX_PAGE_BYTES, **view)
        return [page async for page in pages]

    # Input

    async def write(self, data: str | bytes) -> None:
        """Write to a command started with `stdin=True`. Returns once its pipe has taken it all.

        Input is not saved. A cancelled call may have written some of it.

        Args:
            data: Bytes, or text to send as UTF-8.

        Raises:
            CallboardError: The command has no open input.
        """
        data = data.encode() if isinstance(data, str) else data
        await self._client.checkpoint()  # There may be nothing to write.
        for start in range(0, len(data), MAX_WRITE_BYTES):
            part = data[start : start + MAX_WRITE_BYTES]
            await self._client.call(write_stdin(job=self.id, data=part))

    async def close_stdin(self) -> None:
        """Give the command its end of file. Safe to call twice.

        Nothing is saved. A cancelled call may still have closed the input.

        Raises:
            CallboardError: The command was not started with `stdin=True`.
        """
        await self._client.call(write_stdin(job=self.id))


_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def load_result(stored: str | None) -> Any:
    return None if stored is None else values.load(stored)


def follow_pages(client: Client, job: str, *, wait: bool = True, **view: Any) -> Pages[OutputPage]:
    """Pages of output until the job settles, or without `wait`, until there is no more for now."""
    request: Request[OutputPage] | None = read_output(job=job, wait=wait, **view)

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
