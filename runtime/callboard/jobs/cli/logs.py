import sys
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import print_json
from callboard.client.opening import connect, look_at
from callboard.jobs.cli.delivery import explain_gaps, write_all
from callboard.jobs.handles.job import Job, follow_pages
from callboard.jobs.output.files import Stream
from callboard.jobs.output.ops import MAX_PAGE_BYTES, OutputPage
from callboard.kernel.errors import CallboardError, InvalidInputError


def logs(
    job: Annotated[str, Parameter(help="A job's id, such as job-12.")],
    /,
    *,
    follow: Annotated[bool, Parameter(alias="-f", help="Go on until the job settles.")] = False,
    tail: Annotated[
        int | None, options.AMOUNT, Parameter(alias="-n", help="Only the last N lines.")
    ] = None,
    grep: Annotated[str | None, Parameter(help="Only lines that match this expression.")] = None,
    stream: Annotated[Stream | None, Parameter(help="Only this stream.")] = None,
    attempt: Annotated[int | None, Parameter(help="An earlier attempt, from 1.")] = None,
    raw: Annotated[bool, Parameter(help="The bytes as written, escapes and all.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    if raw and (grep is not None or tail is not None):
        raise InvalidInputError("--grep and --tail work on the cleaned view. Leave out --raw.")
    view = {"tail": tail, "grep": grep, "stream": stream, "attempt": attempt, "raw": raw}

    async def show() -> None:
        async with look_at(store) as runtime:
            info = await Job(runtime._client, job).info()
        if info.workflow and (raw or stream or attempt is not None):
            raise InvalidInputError(
                f"{job} is a workflow, which has steps and no output. Leave out --raw, --stream "
                "and --attempt."
            )
        live = follow and not info.settled
        # Only following a live job needs an owner, to hear of its output and its end.
        async with connect(store) if live else look_at(store) as runtime:
            client, dropped = runtime._client, 0
            if info.workflow:
                from callboard.workflows.cli.logs import print_log

                await print_log(client, job, follow=live, tail=tail, grep=grep, json=json)
                return
            async for page in follow_pages(client, job, wait=live, limit=MAX_PAGE_BYTES, **view):
                _print(job, page, raw=raw, json=json)
                dropped += page.dropped_bytes
        # A terminal shows the mark at the gap. A program would take the part for the whole.
        if dropped and tail is None and not json and (raw or not sys.stdout.isatty()):
            raise CallboardError(explain_gaps(job, dropped, page))

    trio.run(show)


def _print(job: str, page: OutputPage, *, raw: bool, json: bool) -> None:
    if json:
        text = page.data.decode(errors="replace") if raw else page.text
        facts = {
            "attempt": page.attempt,
            "cursor": page.cursor,
            "dropped_bytes": page.dropped_bytes,
        }
        print_json({"id": job, "text": text, **facts, "done": page.done})
    else:
        data = page.data if raw else page.text.encode(sys.stdout.encoding, "backslashreplace")
        write_all(sys.stdout, data)
    sys.stdout.flush()
