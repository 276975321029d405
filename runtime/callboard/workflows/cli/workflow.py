"""`callboard workflow`. The commands for jobs, such as `wait` and `retry`, do the rest."""

import sys
from collections.abc import Iterator
from typing import Annotated

import attrs
import orjson
from cyclopts import App, Parameter

from callboard.cli import options
from callboard.cli.stopping import run_until_stopped
from callboard.cli.subcommands import SHARED, Shared, listing
from callboard.cli.text import local_time, plain, print_json, quoted, table
from callboard.client.opening import connect
from callboard.client.runtime import DEFAULT_SESSION, Runtime
from callboard.jobs.cli.report import describe, headline, mention_delays
from callboard.jobs.info import JobInfo
from callboard.jobs.ops import PAGE, get_results
from callboard.jobs.statuses import JobStatus
from callboard.kernel import values
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Request
from callboard.kernel.previews import preview
from callboard.kernel.text import ago, duration
from callboard.workflows.cli.arguments import Keywords, Word, keywords_of, value_of
from callboard.workflows.cli.text import STEP_HEAD, step_cells
from callboard.workflows.ops import start_workflow
from callboard.workflows.timeline import MOST_ROWS, Timeline, get_timeline, list_workflows

app = App(name="workflow")


@app.command
def start(
    name: Annotated[str, Parameter(help="The name under which a program has registered it.")],
    /,
    *args: Word,
    keywords: Keywords = None,
    key: Annotated[str | None, Parameter(help="Start it once, however often you ask.")] = None,
    wait: Annotated[bool, Parameter(help="Wait until it ends, and print its result.")] = False,
    label: Annotated[str | None, Parameter(help="What lists show.")] = None,
    timeout: Annotated[float | None, Parameter(help="Seconds for each attempt.")] = None,
    retries: Annotated[int, Parameter(help="Further attempts, if it fails.")] = 0,
    pool: Annotated[str | None, Parameter(help="Also take a slot in this pool.")] = None,
    priority: Annotated[int, Parameter(help="A higher one starts first.")] = 0,
    shared: Shared = SHARED,
) -> int:
    """Start a workflow by its name, and print its job's id."""
    request = start_workflow(
        session=shared.session or DEFAULT_SESSION,
        name=name,
        arguments=values.dump([value_of(word) for word in args]),
        keywords=values.dump(keywords_of(keywords)),
        key=key,
        label=label,
        timeout=timeout,
        retries=retries,
        pool=pool,
        priority=priority,
    )

    async def act() -> bool:
        async with connect(shared.store) as runtime:
            await runtime.session(request.session)
            started = await runtime._client.call(request)
            (job,) = await describe(runtime._client, started.jobs)
            if started.reused:
                _say(f"callboard: The key names {job.id}, started {ago(started.reused_age_s)}.")
            mention_delays([job])
            if wait:
                return await _see_through(runtime, job.id, json=shared.json)
            print_json(job) if shared.json else print(job.id)
            return True

    return 0 if run_until_stopped(act) else 1


async def _see_through(runtime: Runtime, id: str, *, json: bool) -> bool:
    (stored,) = (await runtime._client.call(get_results(jobs=[id]))).values
    (job,) = await describe(runtime._client, [id])
    if json:
        result = stored and orjson.Fragment(stored)
        print_json(attrs.asdict(job, recurse=False) | {"result": result})
        return job.ok
    _say(headline(job))
    if job.error and job.error.traceback:
        _say(job.error.traceback.rstrip())
    if job.ok and stored not in (None, "null"):
        assert stored
        is_text = values.outermost(stored) == "str"
        print(plain(values.load(stored) if is_text else preview(stored), lines=True))
    return job.ok


def _say(text: str) -> None:
    print(plain(text, lines=True), file=sys.stderr)


@app.command(name="list")
def list_(
    *,
    name: Annotated[str | None, Parameter(help="Only those of this name.")] = None,
    key: Annotated[str | None, Parameter(help="Only those with this key.")] = None,
    status: Annotated[list[JobStatus] | None, Parameter(help="Only these; repeat it.")] = None,
    last: Annotated[
        int | None, options.AMOUNT, Parameter(alias="-n", help="Only the newest N.")
    ] = None,
    shared: Shared = SHARED,
) -> None:
    """List workflows, finished ones too, with what each waits for."""
    _check_last(last)

    async def act(runtime: Runtime) -> list[JobInfo]:
        found: list[JobInfo] = []
        while limit := PAGE if last is None else min(PAGE, last - len(found)):
            before = found[-1].id if found else None
            request = list_workflows(
                session=shared.session,
                name=name,
                key=key,
                status=status,
                before=before,
                limit=limit,
            )
            found += (page := await runtime._client.call(request))
            if len(page) < limit:
                break
        return found[::-1]

    shared.look(act, _table)


app.default(list_)


def _check_last(last: int | None) -> None:
    if last is not None and last < 1:
        raise InvalidInputError(f"--last takes a number from 1, not {last}.")


def _table(jobs: list[JobInfo]) -> list[str]:
    def row(job: JobInfo) -> tuple[object, ...]:
        note = f"waiting for {job.waiting_for}" if job.waiting_for else job.reason or ""
        took = duration(job.elapsed_s)
        return job.id, job.status, took, job.session, job.workflow, job.key or "", note

    return listing("ID STATUS TIME SESSION WORKFLOW KEY NOTE", map(row, jobs), "No workflows.")


@app.command
def show(
    job: Annotated[str, Parameter(name="ID", help="The workflow's job, such as job-12.")],
    /,
    *,
    last: Annotated[
        int | None, options.AMOUNT, Parameter(alias="-n", help="Only the last N rows.")
    ] = None,
    notable: Annotated[bool, Parameter(help="Only errors, recoveries and retries.")] = False,
    shared: Shared = SHARED,
) -> None:
    """Show a workflow's steps and recoveries, and what it waits for."""
    _check_last(last)

    async def act(runtime: Runtime) -> Timeline:
        def window(offset: int | None, limit: int) -> Request[Timeline]:
            return get_timeline(job=job, offset=offset, limit=limit, notable=notable)

        whole = await runtime._client.call(window(None, min(last or MOST_ROWS, MOST_ROWS)))
        first, earlier = max(0, whole.total - (last or whole.total)), []
        for offset in range(first, whole.offset, MOST_ROWS):
            limit = min(MOST_ROWS, whole.offset - offset)
            earlier += (await runtime._client.call(window(offset, limit))).rows
        return attrs.evolve(whole, offset=first, rows=earlier + whole.rows)

    shared.look(act, _shown)


def _shown(timeline: Timeline) -> Iterator[str]:
    job = timeline.info
    receiving = " or ".join(f"the message {name!r}" for name in timeline.receiving)
    facts = {
        "Workflow": f"{job.workflow}({timeline.arguments})",
        "Status": f"{job.status} ({job.reason})" if job.reason else job.status,
        "Waiting for": job.waiting_for or receiving,
        "Session": job.session,
        "Key": job.key,
        "Started by": job.parent,
        "Started": job.started_at and local_time(job.started_at),
        "Time": job.elapsed_s is not None and duration(job.elapsed_s),
        "Attempt": job.attempt > 1 and job.attempt,
        "Recoveries": timeline.recoveries,
    }
    yield from table([(name, plain(str(fact))) for name, fact in facts.items() if fact])
    yield ""
    if timeline.offset:
        yield f"The last {len(timeline.rows):,} of {timeline.total:,}:"
    rows = [step_cells(row.step, row.state, row.notes) for row in timeline.rows]
    yield from table([STEP_HEAD, *rows]) if rows else ["No steps."]
    if timeline.result not in (None, "null"):
        yield f"\nResult:\n{quoted(timeline.result or '')}"
    if job.error and job.error.traceback:
        yield f"\n{quoted(job.error.traceback.rstrip())}"
    if job.settled and not job.ok:
        yield f"\nTo continue it: callboard retry {job.id}"
        if job.halted and job.error and job.error.type == "Mismatch":
            yield f"To run the calls that have no record: callboard retry {job.id} --go-on"
