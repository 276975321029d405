"""Waits and groups, for a model."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from callboard.agents.conversations.ops import acknowledge_news, check_owned, create_tracked
from callboard.agents.conversations.waiting import get_standing
from callboard.agents.policy import Effect
from callboard.agents.tools.actions import Actions
from callboard.agents.tools.tool import (
    Arguments,
    Reply,
    ToolContext,
    built_in,
    page_of,
)
from callboard.jobs.groups.ops import (
    GroupInfo,
    create_group,
    delete_group,
    edit_group,
    get_group_info,
    list_groups,
)
from callboard.jobs.statuses import tally
from callboard.jobs.tools import Cursor, Ids
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Name, Seconds
from callboard.kernel.secrets import brief
from callboard.waits.events import Mode
from callboard.waits.ops import cancel_wait, get_wait, list_waits
from callboard.waits.plan import Condition

_LISTED = 1000


class WaitCreate(Arguments):
    ids: Annotated[Ids, Field(min_length=1)] = Field(
        description="Any ids; or timer:SECONDS, signal:NAME, output:JOB:REGEX, mail:any, "
        "board:TEAM (no ticket is left), ready:TEAM (a ticket is free), task:NAME."
    )
    mode: Mode = "all"
    timeout_s: Seconds | None = None


@built_in("jobs", "none", repeatable=True)
async def wait_create(ctx: ToolContext, args: WaitCreate) -> Reply:
    """Sleep until all, or any, of these have ended. You are woken once, with their results."""
    named = [id.split(":")[1] if id.startswith("output:") else id for id in args.ids]
    await ctx.client.call(
        check_owned(session=ctx.session, ids=[id for id in named if ":" not in id])
    )
    condition = Condition(targets=list(args.ids), mode=args.mode)
    id = await ctx.client.call(
        create_tracked(session=ctx.session, condition=condition, timeout=args.timeout_s or None)
    )
    standing = await ctx.client.call(get_standing(session=ctx.session, wait=id))
    text = f"Made {id}. You will be woken when it is ready."
    if not standing.pending:
        text = f"There is nothing to sleep for: {standing.text}"
    return Reply(text, {"wait": id}, parks=True)


class WaitList(Arguments):
    cursor: Cursor = 0


@built_in("jobs", "none", repeatable=True)
async def wait_list(ctx: ToolContext, args: WaitList) -> Reply:
    """Your latest waits, and what each still waits for."""
    latest = await ctx.client.call(list_waits(session=ctx.session, limit=_LISTED))
    if len(latest) == _LISTED:  # An open wait is listed however old it is.
        asking = list_waits(session=ctx.session, status=["waiting"], limit=10 * _LISTED)
        latest = [*await ctx.client.call(asking), *latest]
    waits = list({wait.id: wait for wait in reversed(latest)}.values())
    lines = [
        f"{wait.id} {wait.status}: {wait.mode} of {len(wait.leaves)}"
        + (
            f"; pending {brief(', '.join(wait.pending[:20]), 120)}"
            if wait.status == "waiting"
            else ""
        )
        for wait in waits
    ]
    data = [{"id": wait.id, "status": wait.status, "pending": wait.pending} for wait in waits]
    return Reply(page_of(lines, args.cursor, "wait_list") or "You have no waits.", {"waits": data})


class WaitCancel(Arguments):
    ids: Ids | None = Field(default=None, description="By default, all your open waits.")


@built_in("jobs", "destroys", repeatable=True)
async def wait_cancel(ctx: ToolContext, args: WaitCancel) -> Reply:
    """Call waits off. Their jobs go on."""
    listing = list_waits(session=ctx.session, status=["waiting"])
    ids = args.ids or [wait.id for wait in await ctx.client.call(listing)]
    await ctx.client.call(check_owned(session=ctx.session, ids=ids))
    if others := [id for id in ids if kind_of(id) != "wait"]:
        raise InvalidInputError(f"{others[0]} is not a wait. End it with job_cancel.")
    called_off, lines = [], []
    for id in ids:
        was = (await ctx.client.call(get_wait(wait=id))).status
        await ctx.client.call(cancel_wait(wait=id))
        called_off += [id] * (was == "waiting")
        lines += [f"{id} had already ended."] * (was != "waiting")
    await ctx.client.call(acknowledge_news(session=ctx.session, ids=ids))
    lines = [f"Called off {', '.join(called_off)}."] * bool(called_off) + lines
    return Reply("\n".join(lines) or "You have no open waits.", {"waits": ids})


class JobGroup(Actions):
    takes: ClassVar = {
        "create": "label job_ids?",
        "add": "group_id job_ids",
        "remove": "group_id job_ids",
        "rename": "group_id label",
        "delete": "group_id",
        "list": "group_id? cursor?",
        "wait": "group_id mode?",
    }

    action: Literal["create", "add", "remove", "rename", "delete", "list", "wait"]
    group_id: Name | None = None
    label: Name | None = None
    job_ids: Ids | None = None
    mode: Mode = "all"
    cursor: Cursor = 0


def _ungrouping(ctx: ToolContext, args: JobGroup) -> Effect | None:
    undoes = args.action in ("remove", "delete")
    return Effect("granted", f"Take jobs out of {args.group_id}") if undoes else None


@built_in("jobs", "destroys", effect=_ungrouping)
async def job_group(ctx: ToolContext, args: JobGroup) -> Reply:
    """Label jobs or subagents as a group. `wait` sleeps until all, or any, of its members end."""
    id, jobs = args.group_id or "", args.job_ids or []
    await ctx.client.call(check_owned(session=ctx.session, ids=[*jobs, *filter(None, [id])]))
    if id and kind_of(id) != "group":
        raise InvalidInputError(f"{id} is not a group. The action list shows your groups.")
    match args.action:
        case "list":
            groups = (await ctx.client.call(list_groups(session=ctx.session, limit=_LISTED)))[::-1]
            groups = [await ctx.client.call(get_group_info(group=id))] if id else groups
            data = [{"id": g.id, "label": g.label, "counts": g.counts} for g in groups]
            text = page_of([_line(group) for group in groups], args.cursor, "job_group")
            return Reply(text or "You have no groups.", {"groups": data})
        case "wait":
            return await wait_create.run(ctx, WaitCreate(ids=[id], mode=args.mode))
        case "delete":
            await ctx.client.call(delete_group(group=id))
            return Reply(f"Deleted {id}. Its jobs go on.", {"group": id})
        case "create":
            id = await ctx.client.call(
                create_group(session=ctx.session, label=args.label or "", jobs=jobs)
            )
        case "rename":
            await ctx.client.call(edit_group(group=id, label=args.label))
        case "add":
            await ctx.client.call(edit_group(group=id, add=jobs))
        case "remove":
            await ctx.client.call(edit_group(group=id, remove=jobs))
    group = await ctx.client.call(get_group_info(group=id))
    return Reply(_line(group), {"group": id, "counts": group.counts})


def _line(group: GroupInfo) -> str:
    return f"{group.id} {brief(group.label, 60)}: {tally(group.counts) or 'empty'}"
