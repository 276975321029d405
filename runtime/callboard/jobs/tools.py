"""Starting commands, reading their output, and grouping and cancelling them."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, WithJsonSchema

from callboard.agents.approvals.text import visible
from callboard.agents.conversations.news import how_it_ended
from callboard.agents.conversations.ops import (
    acknowledge_news,
    check_owned,
    model_cursor,
    run_tracked,
)
from callboard.agents.conversations.showing import show_output
from callboard.agents.conversations.stopping import still_running
from callboard.agents.policy import Effect
from callboard.agents.tools.holding import WaitSeconds, with_results
from callboard.agents.tools.tool import (
    PAGE_BYTES,
    Arguments,
    Reply,
    ToolContext,
    as_data,
    built_in,
    fitting,
    more,
)
from callboard.jobs.commands import environment, shells
from callboard.jobs.commands.options import CommandStart, StrPath
from callboard.jobs.info import JobInfo
from callboard.jobs.ops import cancel_jobs, get_jobs, get_results, list_jobs
from callboard.jobs.options import TimeoutOrZero
from callboard.jobs.output.values import OutputPage
from callboard.jobs.start import Started
from callboard.jobs.statuses import JobStatus, tally
from callboard.kernel import previews, tracing
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.ids import kind_of, number_of
from callboard.kernel.operations import Name, Request
from callboard.kernel.secrets import brief
from callboard.kernel.text import ago, count, shorten_bytes

PROMPT = """\
Jobs: job_start runs shell commands. Give it wait_s, however long they may take: you sleep at no \
cost, and get exit codes and output. Start all that can run side by side in one call. Without \
wait_s it returns at once, and wait_create waits later. Never poll. job_output reads more."""

SHELL = (
    "For bash, with pipefail; a stage killed by a closed pipe does not fail."
    if shells.is_bash(shells.find(shells.AUTO))
    else "For POSIX sh, not bash. A pipeline has only its last stage's status."
)

_LEAST_READ, _FIRST_READ, _MOST_READ = 256, 1 << 15, 1 << 24

Ids = Annotated[list[Name], Field(max_length=1000)]
Cursor = Annotated[int, Field(ge=0, lt=10**15), WithJsonSchema({"type": "integer"})]


def one_of(names: Sequence[str], called: str) -> tuple[AfterValidator, WithJsonSchema]:
    """Annotations for a field that takes one of `names`, which a refusal lists as `called`."""

    def allowed(name: str) -> str:
        if name not in names:
            raise ValueError(f"{called} are {', '.join(names)}")
        return name

    return AfterValidator(allowed), WithJsonSchema({"type": "string", "enum": list(names)})


class JobStart(Arguments):
    commands: Annotated[list[str], Field(min_length=1, max_length=1000)] = Field(description=SHELL)
    key: Name | None = Field(
        default=None, description="The same key and commands give the same jobs, not new ones."
    )
    wait_s: WaitSeconds = None
    label: Name | None = None
    cwd: str | None = None
    timeout_s: TimeoutOrZero | None = None
    limit: int | None = Field(default=None, ge=1, description="How many at once.")
    pool: Name | None = None


def running(ctx: ToolContext, args: JobStart) -> Effect:
    cwd = os.path.realpath(ctx.cwd / (args.cwd or "").replace("\0", ""))
    # In another folder, the same words may run another program.
    subjects = tuple(args.commands) if Path(cwd) == ctx.cwd.resolve() else ()
    return Effect(
        "command", "\n".join([f"Run in {visible(cwd)}:", *as_typed(args.commands)]), subjects
    )


def as_typed(commands: list[str]) -> list[str]:
    return ["$ " + "\n  ".join(map(visible, each.split("\n"))) for each in commands]


@built_in("jobs", "destroys", effect=running)
async def job_start(ctx: ToolContext, args: JobStart) -> Reply:
    """Run shell commands side by side, each as a job. With wait_s, it returns their output."""
    request = run_tracked(
        commands=list(args.commands),
        inherited=ctx.environment(),
        **environment.traits(),
        **start_of(ctx, args, cwd=ctx.cwd / (args.cwd or "")),
    )
    return await announce(ctx, await ctx.client.call(request), args.wait_s)


def start_of(ctx: ToolContext, args: JobStart, cwd: StrPath | None) -> CommandStart:
    """What a model's start says, wherever it runs. Models send a time-out of 0 to mean none."""
    return CommandStart(
        session=ctx.session,
        key=args.key,
        label=args.label,
        cwd=cwd,
        timeout=args.timeout_s or None,
        limit=args.limit,
        pool=args.pool,
        trace=tracing.current(),
        grouped=len(args.commands) > 1,
        lasting=True,
        shell=shells.AUTO,
        pipefail=True,
    )


async def announce(
    ctx: ToolContext, started: Started, wait_s: float | None, anew: str = "job_retry or another key"
) -> Reply:
    jobs, reused = started.jobs, started.reused
    names = ", ".join(jobs) if len(jobs) <= 200 else f"{len(jobs)} jobs, {jobs[0]} to {jobs[-1]}"
    names += f", as {started.group}" if started.group else ""
    text = f"Started {names}."
    if reused:
        fresh = len(jobs) - reused
        did = f"Started only {fresh} of {names}" if fresh else "Nothing was started"
        found = f"the other {reused}" if fresh else names
        text = f"{did}: your key reused {found}, started {ago(started.reused_age_s)}."
        if ended := await ctx.client.call(get_jobs(jobs=started.elsewhere)):
            text += f" Already ended: {tally(Counter(job.status for job in ended))}."
        text += f" To run anew, use {anew}."
    return await with_results(ctx, Reply(text, {"jobs": jobs, "group": started.group}), wait_s)


class JobOutput(Arguments):
    job_id: Name
    cursor: Cursor | None = Field(
        default=None, description="By default, where you last stopped. 0 is the start."
    )
    grep: Name | None = Field(
        default=None, description="Only lines that match this regular expression."
    )
    tail: Annotated[int, Field(ge=1)] | None = Field(
        default=None, description="Only the last N lines."
    )


@built_in("jobs", "none", repeatable=True)
async def job_output(ctx: ToolContext, args: JobOutput) -> Reply:
    """A job's status and its new output, or a subagent's answer."""
    await ctx.client.call(check_owned(session=ctx.session, ids=[args.job_id]))
    if kind_of(args.job_id) != "job":
        raise InvalidInputError(f"{args.job_id} is not a job. job_list shows your jobs.")
    (job,) = await ctx.client.call(get_jobs(jobs=[args.job_id]))
    if job.command is None and job.settled and not job.output_bytes:
        if args.grep or args.tail:
            raise InvalidInputError(f"{job.id} has a result, not output. Leave out grep and tail.")
        text, cursor, goes_on = await _result(ctx, job, args.cursor or 0)
    else:
        text, cursor, goes_on = await _output(ctx, job, args)
    if job.settled:
        await ctx.client.call(acknowledge_news(session=ctx.session, ids=[job.id]))
    nothing = "(no new output; cursor=0 reads it again)" if cursor else "(no output)"
    shown = text.removesuffix("\n") or ("(no line matches)" if args.grep else nothing)
    lines = [line_of(job), shown, *[more("job_output", cursor)] * goes_on]
    facts = {"id": job.id, "status": job.status, "exit_code": job.exit_code}
    return Reply("\n".join(lines), facts | {"output": text, "cursor": cursor, "more": goes_on})


async def _result(ctx: ToolContext, job: JobInfo, cursor: int) -> tuple[str, int, bool]:
    (stored,) = (await ctx.client.call(get_results(jobs=[job.id]))).values
    if stored is None:
        whole = job.error.traceback if job.error else ""
    else:
        whole = previews.as_text(stored)
    whole = await ctx.show(whole)
    text = shorten_bytes(whole[cursor : cursor + PAGE_BYTES], PAGE_BYTES, "")
    return text, cursor + len(text), cursor + len(text) < len(whole)


async def _output(ctx: ToolContext, job: JobInfo, args: JobOutput) -> tuple[str, int, bool]:
    """A search or a tail leaves the model's cursor where it is."""
    attempt, reading_on = max(1, job.attempt), args.grep is None and args.tail is None
    mine = model_cursor(session=ctx.session, attempt=f"{job.id}.{attempt}")
    cursor = args.cursor or 0
    if reading_on and args.cursor is None:
        cursor = await ctx.client.call(mine)
    reading = show_output(
        job=job.id, attempt=attempt, cursor=cursor, limit=_MOST_READ, grep=args.grep, tail=args.tail
    )
    if args.tail is not None:
        page: OutputPage = await ctx.client.call(reading)
        data = ctx.redact(page.text).encode()
        cut = "[the start is left out; read it without tail]\n" * (len(data) > PAGE_BYTES)
        return cut + data[-PAGE_BYTES:].decode(errors="ignore"), page.cursor, False
    page = await _full_page(ctx, reading)
    if reading_on and page.cursor > cursor:  # A cursor past the end would hide what is to come.
        await ctx.client.call(mine.model_copy(update={"to": page.cursor}))
    return ctx.redact(page.text), page.cursor, page.more


async def _full_page(ctx: ToolContext, reading: Request[OutputPage]) -> OutputPage:
    """Redrawn frames and filtered lines make much output into little text, so search for a size."""
    fits, too_much, limit, best = 0, 0, _FIRST_READ, None
    while True:
        page: OutputPage = await ctx.client.call(reading.model_copy(update={"limit": limit}))
        size = len(page.text.encode())
        if size <= PAGE_BYTES:
            if not page.more or size > PAGE_BYTES // 2 or limit == _MOST_READ:
                return page
            fits, best = limit, page
        else:
            too_much = limit
        if not too_much:
            limit = min(8 * limit, _MOST_READ)
        elif too_much - fits <= _LEAST_READ:
            return best if best and best.text else page
        elif fits:
            limit = (fits + too_much) // 2
        else:
            read = min(limit, page.cursor - reading.cursor)
            limit = max(_LEAST_READ, read * PAGE_BYTES * 9 // (10 * size))


def line_of(job: JobInfo) -> str:
    silent = f"no output for {job.silent_s:.0f} s" if (job.silent_s or 0) >= 10 else ""
    why = how_it_ended(job) or silent
    why = f"waiting for {job.waiting_for}" if job.waiting_for else why
    status = f"{job.status} on {brief(job.worker, 100)}" if job.worker else job.status
    return f"{job.id} {status}{f' ({brief(why, 200)})' if why else ''}: {brief(job.label, 100)}"


class JobList(Arguments):
    status: JobStatus | None = None
    cursor: Cursor = 0


@built_in("jobs", "none", repeatable=True)
async def job_list(ctx: ToolContext, args: JobList) -> Reply:
    """Your jobs and subagents, newest first."""
    status = [args.status] if args.status else None
    # The cursor is a job's number, so that jobs started meanwhile do not shift the pages.
    before = f"job-{args.cursor}" if args.cursor else None
    jobs = await ctx.client.call(
        list_jobs(session=ctx.session, status=status, before=before, limit=PAGE_BYTES // 16)
    )
    lines = fitting(map(line_of, jobs))
    if len(shown := jobs[: len(lines)]) < len(jobs):
        lines.append(more("job_list", number_of(shown[-1].id)))
    return Reply("\n".join(lines) or "You have no such jobs.", {"jobs": as_data(shown)})


class JobCancel(Arguments):
    ids: Annotated[Ids, Field(min_length=1)]


def _cancelling(ctx: ToolContext, args: JobCancel) -> Effect:
    return Effect("granted", f"Cancel {', '.join(args.ids)}")


@built_in("jobs", "destroys", repeatable=True, effect=_cancelling)
async def job_cancel(ctx: ToolContext, args: JobCancel) -> Reply:
    """End jobs, groups or subagents, with all that they started."""
    await ctx.client.call(check_owned(session=ctx.session, ids=args.ids))
    if waits := [id for id in args.ids if kind_of(id) == "wait"]:
        raise InvalidInputError(f"{waits[0]} is a wait. Call it off with wait_cancel.")
    cancelled = await ctx.client.call(
        cancel_jobs(ids=args.ids, reason=f"cancelled by {ctx.session}")
    )
    await ctx.client.call(acknowledge_news(session=ctx.session, ids=cancelled))
    ids = sorted({*cancelled, *(id for id in args.ids if kind_of(id) == "job")}, key=number_of)
    jobs = await ctx.client.call(get_jobs(jobs=ids[:100]))
    lines = fitting(map(line_of, jobs))
    rest = ["[job_list shows the rest]"] * (len(lines) < len(ids))
    lingering = await ctx.client.call(still_running(jobs=ids))
    unstopped = [job.id for job in jobs if not job.settled]
    if lingering or unstopped:
        head = f"Asked {count(len(cancelled), 'job')} to stop, but not all has stopped."
    elif cancelled:
        head = f"Cancelled {count(len(cancelled), 'job')}."
    else:
        head = "Nothing was cancelled: all had ended already."
    lines = [head, *lingering, *lines, *rest]
    return Reply("\n".join(lines), {"cancelled": cancelled})
