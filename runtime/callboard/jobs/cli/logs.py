import sys
from collections.abc import Callable
from typing import Annotated, Any

from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.asking import ask_owner, ask_owner_for
from callboard.cli.text import print_json
from callboard.jobs.cli.delivery import explain_gaps, write_all
from callboard.jobs.output.files import Stream
from callboard.jobs.output.values import MAX_PAGE_BYTES, PAGE_BYTES, OutputPage
from callboard.kernel.errors import CallboardError, InvalidInputError

View = dict[str, Any]
"""Which part of the output to read, as arguments of `job.output`."""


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
    dropped = 0

    def show(page: OutputPage) -> None:
        nonlocal dropped
        _print(job, page, raw=raw, json=json)
        dropped += page.dropped_bytes

    if last := _whole_from_owner(store, job, view, follow=follow):
        show(last)
    else:
        last = _through_runtime(store, job, view, show, follow=follow, json=json)
    # A terminal shows the mark at the gap. A program would take the part for the whole.
    if last and dropped and tail is None and not json and (raw or not sys.stdout.isatty()):
        raise CallboardError(explain_gaps(job, dropped, last))


def _whole_from_owner(store: str, job: str, view: View, *, follow: bool) -> OutputPage | None:
    """The usual case, which needs no runtime here: an owner answers, and one page has it all."""
    if view["attempt"] is not None or not (found := ask_owner(store, "job.get", jobs=[job])):
        return None
    (info,) = found
    live = follow and info["status"] in ("queued", "running")
    if live or info["workflow"] or info["output_bytes"] > PAGE_BYTES:
        return None
    page = ask_owner_for(OutputPage, store, "job.output", job=job, limit=MAX_PAGE_BYTES, **view)
    return page if page and not page.more else None


def _through_runtime(
    store: str,
    job: str,
    view: View,
    show: Callable[[OutputPage], None],
    *,
    follow: bool,
    json: bool,
) -> OutputPage | None:
    """Returns the last page that it showed. A workflow has none, and its steps are printed."""
    import trio

    from callboard.client.opening import connect, look_at
    from callboard.jobs.handles.job import Job, follow_pages

    async def read() -> OutputPage | None:
        async with look_at(store) as runtime:
            info = await Job(runtime._client, job).info()
        if info.workflow and (view["raw"] or view["stream"] or view["attempt"] is not None):
            raise InvalidInputError(
                f"{job} is a workflow, which has steps and no output. Leave out --raw, --stream "
                "and --attempt."
            )
        live = follow and not info.settled
        # Only following a live job needs an owner, to hear of its output and its end.
        async with connect(store) if live else look_at(store) as runtime:
            client = runtime._client
            if info.workflow:
                from callboard.workflows.cli.logs import print_log

                tail, grep = view["tail"], view["grep"]
                await print_log(client, job, follow=live, tail=tail, grep=grep, json=json)
                return None
            async for page in follow_pages(client, job, wait=live, limit=MAX_PAGE_BYTES, **view):
                show(page)
        return page

    return trio.run(read)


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
