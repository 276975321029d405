"""Starting commands, reading their output, and grouping and cancelling them."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from callboard.agent.policy import Effect
from callboard.agent.tools.tool import (
    REPLY_BYTES,
    Arguments,
    Caller,
    Reply,
    as_data,
    built_in,
    page_of,
)
from callboard.conversations.actor import brief
from callboard.conversations.ops import Acknowledge, CheckOwned, ModelCursor, StartTracked
from callboard.jobs.commands import environment
from callboard.jobs.info import JobInfo
from callboard.jobs.ops import PAGE, CancelJobs, GetJobs, GetResults, ListJobs
from callboard.jobs.output.ops import OutputPage, ReadOutput
from callboard.jobs.statuses import JobStatus
from callboard.kernel import values
from callboard.kernel.ids import kind_of, number_of
from callboard.kernel.operations import Name, Seconds

PROMPT = """\
Jobs: job_start runs shell commands in the background and returns at once. Start all that can run \
side by side, then call wait_create once: you sleep at no cost, and are woken with exit codes and \
the tails of failures. Never poll. Use job_output for a job's full output."""

PROVIDER_KEYS = (
    "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_API_KEY", "OPENAI_ADMIN_KEY",
    "OPENAI_API_KEY", "OPENROUTER_API_KEY",
)  # fmt: skip
_READ_BYTES = 1 << 20
_TEXT_BYTES = REPLY_BYTES - 800

_AS_LIST = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
Ids = Annotated[list[Name], Field(max_length=1000), _AS_LIST]
Cursor = Annotated[int, Field(ge=0)]


class JobStart(Arguments):
    commands: Annotated[list[str], Field(min_length=1, max_length=1000), _AS_LIST]
    key: Name | None = Field(
        default=None, description="The same key and commands give the same jobs, not new ones."
    )
    label: Name | None = None
    cwd: str | None = None
    timeout_s: Seconds | None = None
    limit: int | None = Field(default=None, description="How many at once.")
    pool: Name | None = None


def _commands(caller: Caller, args: JobStart) -> Effect:
    cwd = os.path.realpath(caller.cwd / (args.cwd or "").replace("\0", ""))
    summary = "\n".join([f"Run in {cwd}:", *(f"$ {command}" for command in args.commands)])
    at_home = caller.cwd.resolve() in (Path(cwd), *Path(cwd).parents)
    return Effect("command", summary, tuple(args.commands) if at_home else ())


@built_in("jobs", effect=_commands)
async def job_start(caller: Caller, args: JobStart) -> Reply:
    """Start shell commands in the background, each as a job. Several get a group."""
    hidden = [secret.encode() for secret in caller.secrets]
    inherited = b"\0".join(
        entry
        for entry in environment.capture().split(b"\0")
        if entry.partition(b"=")[0].decode(errors="replace") not in PROVIDER_KEYS
        and not any(secret in entry for secret in hidden)
    )
    started = await caller.call(
        StartTracked(
            session=caller.session, commands=list(args.commands), key=args.key, lasting=True,
            label=args.label, cwd=str(caller.cwd / (args.cwd or "")),
            timeout_s=args.timeout_s or None,
            limit=args.limit, pool=args.pool, batch=len(args.commands) > 1, inherited=inherited,
            umask=environment.umask(),
        )
    )  # fmt: skip
    jobs, settled = started.jobs, len(started.elsewhere)
    names = ", ".join(jobs) if len(jobs) <= 200 else f"{len(jobs)} jobs, {jobs[0]} to {jobs[-1]}"
    text = f"Started {names}{f', as {started.group}' if started.group else ''}."
    text += f" Your key found {settled} that had already ended." if settled else ""
    return Reply(text, {"jobs": jobs, "group": started.group})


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


@built_in("jobs", repeatable=True)
async def job_output(caller: Caller, args: JobOutput) -> Reply:
    """A job's status and its new output, or a subagent's answer."""
    await caller.call(CheckOwned(session=caller.session, ids=[args.job_id]))
    (job,) = await caller.call(GetJobs(jobs=[args.job_id]))
    if job.command is None and job.settled and not job.output_bytes:
        text, cursor, more = await _result(caller, job, args.cursor or 0)
    else:
        text, cursor, more = await _output(caller, job, args)
    if job.settled:
        await caller.call(Acknowledge(session=caller.session, ids=[job.id]))
    rest = f"\n[more: call job_output with cursor={cursor}]" if more else ""
    shown = text.rstrip("\n") or ("(no line matches)" if args.grep else "(no new output)")
    facts = {"id": job.id, "status": job.status, "exit_code": job.exit_code}
    return Reply(
        f"{line_of(job)}\n{shown}{rest}", facts | {"output": text, "cursor": cursor, "more": more}
    )


async def _result(caller: Caller, job: JobInfo, cursor: int) -> tuple[str, int, bool]:
    (stored,) = (await caller.call(GetResults(jobs=[job.id]))).values
    if stored is None:
        whole = job.error.traceback if job.error else ""
    else:
        whole = values.load(stored) if stored.startswith('"') else values.preview(stored)
    text = whole[cursor : cursor + _TEXT_BYTES].encode()[:_TEXT_BYTES].decode(errors="ignore")
    return text, cursor + len(text), cursor + len(text) < len(whole)


async def _output(caller: Caller, job: JobInfo, args: JobOutput) -> tuple[str, int, bool]:
    """A search or a tail leaves the model's cursor where it is."""
    attempt, reading_on = max(1, job.attempt), args.grep is None and args.tail is None
    mine = ModelCursor(session=caller.session, attempt=f"{job.id}.{attempt}")
    cursor = (
        args.cursor if args.cursor is not None else await caller.call(mine) if reading_on else 0
    )
    # Redrawn frames and filtered lines make much output into little text: begin wide, and narrow.
    limit = 16 * _READ_BYTES if args.grep else _READ_BYTES
    while True:
        page: OutputPage = await caller.call(
            ReadOutput(
                job=job.id,
                attempt=attempt,
                cursor=cursor,
                limit=limit,
                grep=args.grep,
                tail=args.tail,
            )
        )
        data = page.text.encode()
        if args.tail is not None:
            return data[-_TEXT_BYTES:].decode(errors="ignore"), page.cursor, False
        if len(data) <= _TEXT_BYTES or limit <= 256:
            break
        limit = max(256, min(limit - 1, page.cursor - cursor) * _TEXT_BYTES * 9 // (10 * len(data)))
    if reading_on:
        await caller.call(mine.model_copy(update={"to": page.cursor}))
    return page.text, page.cursor, page.more


def line_of(job: JobInfo) -> str:
    silent = f"no output for {job.silent_s:.0f} s" if (job.silent_s or 0) >= 10 else ""
    why = job.reason or ("exit code 0" if job.exit_code == 0 else "") or silent
    why = f"waiting for {job.waiting_for}" if job.waiting_for else why
    return f"{job.id} {job.status}{f' ({brief(why, 200)})' if why else ''}: {brief(job.label, 100)}"


class JobList(Arguments):
    status: JobStatus | None = None
    cursor: Cursor = 0


@built_in("jobs", repeatable=True)
async def job_list(caller: Caller, args: JobList) -> Reply:
    """Your jobs and subagents, newest first."""
    status = [args.status] if args.status else None
    listing = ListJobs(session=caller.session, status=status, limit=min(PAGE, args.cursor + 1000))
    jobs = await caller.call(listing)
    text = page_of(map(line_of, jobs), args.cursor, "job_list")
    shown = jobs[args.cursor :][: text.count("\n") + 1]
    return Reply(text or "You have no such jobs.", {"jobs": as_data(shown)})


class JobCancel(Arguments):
    ids: Annotated[Ids, Field(min_length=1)]


@built_in("jobs", repeatable=True)
async def job_cancel(caller: Caller, args: JobCancel) -> Reply:
    """End jobs, groups or subagents, with all that they started."""
    await caller.call(CheckOwned(session=caller.session, ids=args.ids))
    cancelled = await caller.call(CancelJobs(ids=args.ids, reason=f"cancelled by {caller.session}"))
    await caller.call(Acknowledge(session=caller.session, ids=cancelled))
    ids = sorted({*cancelled, *(id for id in args.ids if kind_of(id) == "job")}, key=number_of)
    jobs = await caller.call(GetJobs(jobs=ids[:100]))
    lines = [f"Cancelled {len(cancelled)}.", *map(line_of, jobs)]
    return Reply("\n".join(lines), {"cancelled": cancelled})
