"""Long-running tasks, for a model."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import trio
from attrs import evolve
from pydantic import Field

from callboard.agents.approvals.text import visible
from callboard.agents.policy import Effect
from callboard.agents.tools.tool import (
    REPLY_BYTES,
    Arguments,
    Filled,
    Reply,
    ToolContext,
    as_data,
    built_in,
    fitting,
    page_of,
)
from callboard.jobs.tools import Cursor
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import count
from callboard.tasks import reading, telling
from callboard.tasks.ops.keeping import create_task, list_tasks
from callboard.tasks.ops.looking import list_documents, read_document
from callboard.tasks.ops.naming import Facts, Goal, Section
from callboard.tasks.ops.working import advance_task, freeze_facts, save_task
from callboard.tasks.rounds import Lines, Text

PROMPT = (
    "Tasks outlive every session. To pick one up, call task_advance: its reply is all you need. "
    "Work in its workspace, then call task_save, or nothing of the round is kept. Frozen facts "
    "are settled: do not reopen them."
)
_GET = 'task_get(docs=["{}"])'
_ITEMS = (
    "Only changes. 'text' adds one; '[x] #3' closes one; '#3 text' rewords one. "
    "Other marks: [ ] to do, [~] doing, [!] blocked."
)


def _from(ctx: ToolContext, path: str) -> str:
    return os.path.abspath(ctx.cwd / os.path.expanduser(path))


def _copying(ctx: ToolContext, paths: Iterable[str]) -> Effect | None:
    """A task keeps copies, so a path outside the working directory is a person's to allow."""
    if any("\0" in each for each in paths):
        raise InvalidInputError("A path cannot have a NUL character.")
    real = (Path(os.path.realpath(_from(ctx, each))) for each in paths)
    outside = [visible(str(each)) for each in real if not each.is_relative_to(ctx.cwd.resolve())]
    return Effect("command", f"Keep copies in a task of: {', '.join(outside)}") if outside else None


class Named(Arguments):
    name: str


class TaskCreate(Named):
    goal: Goal = Field(description="With how to tell that it is met.")
    workspace: str | None = Field(
        default=None, description="An existing folder; default: a new one."
    )
    next: Text | None = Field(default=None, description="The first step.")
    items: Lines = Field(default=[], description="Its checklist.")
    references: list[str] = Field(default=[], description="Paths to keep copies of.")


def _creating(ctx: ToolContext, args: TaskCreate) -> Effect | None:
    return _copying(ctx, [*filter(None, [args.workspace]), *args.references])


@built_in("tasks", "adds", effect=_creating)
async def task_create(ctx: ToolContext, args: TaskCreate) -> Reply:
    """Start a task: work that will span many sessions."""
    request = create_task(
        args.name,
        args.goal,
        session=ctx.session,
        next=args.next,
        items=args.items,
        workspace=_from(ctx, args.workspace) if args.workspace else None,
        references=[_from(ctx, each) for each in args.references],
    )
    task = await ctx.client.call(request)
    text = (
        f"Created {telling.headline(task)}\nWorkspace: {task.workspace}\n"
        f"Call task_advance to work on it. For wait_create, it is task:{task.slug}."
    )
    return Reply(text, {"task": as_data(task)})


class TaskList(Arguments):
    cursor: Cursor = 0


@built_in("tasks", "none", repeatable=True)
async def task_list(ctx: ToolContext, args: TaskList) -> Reply:
    """Every task, with its state and progress."""
    found = await ctx.client.call(list_tasks())
    text = page_of([telling.headline(each) for each in found], args.cursor, "task_list")
    return Reply(text or "There are no tasks.", {"tasks": as_data(found)})


class TaskGet(Named):
    docs: list[str] = Field(default=[], max_length=20, description="Default: an index of them.")
    lines: Filled | None = Field(default=None, description="Such as 120-180.")
    grep: Filled | None = Field(default=None, description="A regular expression.")


@built_in("tasks", "none", repeatable=True)
async def task_get(ctx: ToolContext, args: TaskGet) -> Reply:
    """Read a task's documents. A large one needs lines or grep."""
    sliced = args.lines is not None or args.grep is not None
    if sliced and len(args.docs) != 1:
        raise InvalidInputError("With lines or grep, name exactly one document in docs.")
    if not args.docs:
        index = await ctx.client.call(list_documents(task=args.name))
        rows = [f"{d.name}: {d.bytes:,} bytes, {d.lines:,} lines. {d.title}" for d in index]
        return Reply(_as_fits(rows, "documents"), {"documents": as_data(index)})
    found = [await ctx.client.call(read_document(task=args.name, document=d)) for d in args.docs]
    if sliced:
        whole = await ctx.show(found[0].text)  # Or a pattern could spell out a secret.
        part = await trio.to_thread.run_sync(reading.chosen, whole, args.lines, args.grep)
        text = _as_fits(part.splitlines(), "lines; ask for a later range") or "No match."
        return Reply(text, {"documents": {found[0].name: text}})
    text = "\n".join(f"<!-- {each.name} -->\n{each.text}" for each in found)
    if len(text.encode()) > REPLY_BYTES:
        sizes = (
            f"{e.name} has {len(e.text.encode()):,} in {e.text.count(chr(10)):,} lines"
            for e in found
        )
        raise InvalidInputError(
            f"A reply has at most {REPLY_BYTES:,} bytes, and {'; '.join(sizes)}. "
            "Ask for one document, with lines or grep if it is large."
        )
    return Reply(text, {"documents": {each.name: each.text for each in found}})


def _as_fits(rows: list[str], of: str) -> str:
    shown = fitting(rows)
    return "\n".join(shown + [f"[{len(rows) - len(shown):,} more {of}]"] * (shown != rows))


@built_in("tasks", "adds", repeatable=True)
async def task_advance(ctx: ToolContext, args: Named) -> Reply:
    """Lock a task for yourself, and get its last summary, next step, checklist, goal, decisions and
    frozen facts. A paused task becomes active."""
    found = await ctx.client.call(advance_task(task=args.name, session=ctx.session))
    data = as_data(evolve(found, items=telling.most_pressing(found.items)))
    return Reply(telling.briefing(found, REPLY_BYTES, _GET), data, whole=True)


class TaskSave(Named):
    summary: Text = Field(description="What this round did.")
    next: Text | None = Field(default=None, description="The next step, for someone new.")
    items: Lines = Field(default=[], description=_ITEMS)
    drop: list[int] = Field(default=[], description="Ids of items to remove.")
    decisions: Lines = []
    frozen: Lines = Field(default=[], description="As for task_freeze.")
    blockers: Lines = Field(default=[], description="Any makes the task blocked.")
    errors: Lines = []
    reviews: Lines = []
    files: list[str] = Field(default=[], description="Changed files outside the workspace.")
    status: Literal["planning", "active", "paused", "blocked", "review"] | None = None


async def _save(ctx: ToolContext, name: str, round: Any) -> Reply:
    saved = await ctx.client.call(save_task(task=name, session=ctx.session, round=round))
    return Reply("\n".join(telling.saved(saved)), as_data(saved))


@built_in("tasks", "adds", effect=lambda ctx, args: _copying(ctx, args.files))
async def task_save(ctx: ToolContext, args: TaskSave) -> Reply:
    """Record this round, snapshot the workspace and unlock. Give only what has changed."""
    files = [_from(ctx, each) for each in args.files]
    return await _save(ctx, args.name, args.model_dump(exclude={"name"}) | {"files": files})


class TaskFreeze(Named):
    facts: Facts = Field(description="Each a thing, its value and the source.")
    section: Section | None = None


@built_in("tasks", "adds", repeatable=True)
async def task_freeze(ctx: ToolContext, args: TaskFreeze) -> Reply:
    """Settle bare facts for good. Reasons, consequences and guesses are refused."""
    added = await ctx.client.call(
        freeze_facts(args.name, args.facts, session=ctx.session, section=args.section)
    )
    known = f" It had {n} of them already." if (n := len(args.facts) - len(added)) else ""
    return Reply(f"Froze {count(len(added), 'fact')}.{known}", {"frozen": added})


class TaskComplete(Named):
    summary: Text = "Completed."


@built_in("tasks", "adds")
async def task_complete(ctx: ToolContext, args: TaskComplete) -> Reply:
    """Save a task for the last time, and suggest lessons for a person to keep."""
    return await _save(ctx, args.name, {"summary": args.summary, "status": "completed"})
