"""A team and its board, for a model."""

from functools import partial
from typing import Any, ClassVar, Literal

from attrs import evolve
from pydantic import Field

from callboard.agents.approvals.text import visible
from callboard.agents.conversations.excerpts import quoted
from callboard.agents.conversations.ops import get_agent
from callboard.agents.conversations.stopping import await_stopped, still_running
from callboard.agents.conversations.values import Settings
from callboard.agents.mail.events import Lane
from callboard.agents.policy import Effect
from callboard.agents.subagents.tools import placed, sent_line
from callboard.agents.tools.actions import Actions
from callboard.agents.tools.holding import with_results
from callboard.agents.tools.tool import (
    Filled,
    Reply,
    ToolContext,
    as_data,
    built_in,
    fitting,
    more,
)
from callboard.jobs.commands import environment
from callboard.jobs.tools import Cursor, Ids, as_typed
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.ids import number_of
from callboard.kernel.text import count
from callboard.teams import members
from callboard.teams.info import TeamInfo, TicketInfo, TicketStatus
from callboard.teams.ops import roster
from callboard.teams.ops.submitting import submit_ticket
from callboard.teams.ops.tickets import claim_ticket, create_tickets, list_tickets, read_ticket
from callboard.teams.ops.updates import Action, update_ticket

PROMPT = """\
Teams: the lead creates a team and tickets, starts members, and calls wait_create with board:TEAM, \
which is ready when no ticket is left. A member claims the next ticket, does it, completes it with \
a result, and repeats. When none is ready it just stops, and is woken when one is. wait_create \
also takes a ticket's id, ready:TEAM and mail:any. Calls in one reply run in the order \
written, so one reply can create the team, add tickets and start members."""

_VERDICT_S = 30 * 86400
"""As good as no limit: the job has its own, and may first wait its turn."""


class TeamArguments(Actions):
    takes: ClassVar = {
        "create": "name check? merge?",
        "join": "name member?",
        "start": "member text worktree? model? name?",
        "send": "text member? wake? key? name?",
        "dismiss": "member name?",
        **dict.fromkeys(("status", "leave", "disband"), "name?"),
    }

    action: Literal["create", "join", "start", "status", "send", "dismiss", "leave", "disband"]
    name: Filled | None = Field(default=None, description="The team's, for create and join.")
    member: Filled | None = Field(default=None, description="Without one, send goes to all.")
    text: str | None = Field(
        default=None, max_length=65_536, description="A message, or a new member's prompt."
    )
    wake: bool = True
    key: Filled | None = Field(
        default=None, description="A message with the same key is sent once."
    )
    worktree: bool = Field(default=False, description="Start it in a Git worktree of its own.")
    model: Filled | None = None
    check: str = Field(default="", description="A shell command that every ticket must pass.")
    merge: bool = Field(default=False, description="Merge done tickets into TEAM/integration.")


def _running(doing: str, checks: list[str]) -> Effect:
    return Effect("command", "\n".join([f"{visible(doing)}:", *as_typed(checks)]), tuple(checks))


def _check_may_run(ctx: ToolContext, check: str | None) -> None:
    """A check is a command, so it must be no way round the lack of a tool for those."""
    if check and "job_start" not in ctx.tools:
        raise InvalidInputError("You have no job_start, so you cannot set a check. Leave it out.")


async def _team_effect(ctx: ToolContext, args: TeamArguments) -> Effect | None:
    clearing = "remove each worktree and branch of theirs that holds nothing of its own"
    match args.action:
        case "create" if args.check:
            merging = f", and merge them in the repository of {ctx.cwd}" * args.merge
            return _running(f"Have each ticket of {args.name} checked{merging}", [args.check])
        case "create" if args.merge:
            summary = f"Add the branch {args.name}/integration, in the repository of {ctx.cwd}"
        case "start" if args.worktree or await _merges(ctx, args.name):
            where = f"in the repository of {ctx.cwd}"
            summary = f"Add a Git worktree and a branch for {args.member}, {where}"
        case "dismiss":
            summary = f"Dismiss {args.member} from the team: cancel their work, and {clearing}"
        case "disband":
            summary = (
                "Disband the team: delete its unfinished tickets, cancel its members' work, "
                f"and {clearing}"
            )
        case _:
            return None
    return Effect("write", visible(summary))


async def _merges(ctx: ToolContext, team: str | None) -> bool:
    info = await ctx.client.call(roster.get_team(session=ctx.session, team=team))
    return info.integration is not None


@built_in("team", "destroys", effect=_team_effect)
async def team(ctx: ToolContext, args: TeamArguments) -> Reply:
    """Create, join or look at a team, and write to it. Its lead starts and dismisses members."""
    me: dict[str, Any] = {"session": ctx.session, "team": args.name}
    _check_may_run(ctx, args.check)
    match args.action:
        case "create":
            merge = str(ctx.cwd) if args.merge else None
            creating = roster.create_team(check=args.check, merge=merge, **me)
            return _roster(ctx, await ctx.client.call(creating))
        case "join":
            return _roster(ctx, await ctx.client.call(roster.join_team(name=args.member, **me)))
        case "status":
            return _roster(ctx, await ctx.client.call(roster.get_team(**me)))
        case "start":
            return await _start(ctx, args, me)
        case "send":
            return await _send(ctx, args, me)
        case "leave":
            name = (await ctx.client.call(roster.get_team(**me))).name
            await ctx.client.call(roster.leave_team(**me))
            return Reply(f"You have left {name}.", {"kept": []})
        case "dismiss" | "disband":
            return await _dismiss(ctx, args.member, me)


async def _dismiss(ctx: ToolContext, member: str | None, me: dict[str, Any]) -> Reply:
    """With no `member`, everyone."""
    info = await ctx.client.call(roster.get_team(**me))
    request = roster.leave_team(member=member, **me) if member else roster.disband_team(**me)
    worktrees = await ctx.client.call(request)
    gone = [each.session for each in info.members if member in (None, each.name)]
    started = [each for each in gone if each.startswith(f"{ctx.session}/")]
    await ctx.client.call(await_stopped(sessions=started))
    lingering = await ctx.client.call(still_running(sessions=started))
    kept = await members.clear(worktrees)
    left = sum(number for status, number in info.counts.items() if status != "done")
    deleted = f", and deleted {count(left, 'unfinished ticket')}" * bool(left)
    head = f"Dismissed {member} from {info.name}." if member else f"Disbanded {info.name}{deleted}."
    return Reply("\n".join([head, *lingering, *kept]), {"kept": kept})


async def _send(ctx: ToolContext, args: TeamArguments, me: dict[str, Any]) -> Reply:
    lane: Lane = "steer" if args.wake else "quiet"
    sending = roster.mail_team(to=args.member, text=args.text or "", lane=lane, key=args.key, **me)
    sent, lines = await ctx.client.call(sending), []
    seats = {each.session: each for each in (await ctx.client.call(roster.get_team(**me))).members}
    for each in sent:
        if seat := seats.get(each.to):
            lines.append(sent_line(each, seat.name, seat.status, seat.doing, args.wake))
    text = "\n".join(lines) or "Nothing was sent: the team has no other member."
    return Reply(text, {"sent": as_data(sent)})


async def _start(ctx: ToolContext, args: TeamArguments, me: dict[str, Any]) -> Reply:
    place = placed(ctx, Settings(args.model))
    request = roster.start_member(name=args.member or "", prompt=args.text or "", **place, **me)
    started = await members.start(ctx.client.call, request, ctx.cwd if args.worktree else None)
    info, where = await ctx.client.call(roster.get_team(**me)), ""
    if info.integration:
        where = f" Its finished tickets are merged into {info.integration.branch}."
    elif args.worktree:
        where = f" It works on the branch {info.name}/{args.member}, which is yours to merge."
    return Reply(f"Started {args.member} as {started.job}.{where}", as_data(started))


def _roster(ctx: ToolContext, info: TeamInfo) -> Reply:
    counts = ", ".join(f"{number} {status}" for status, number in info.counts.items())
    lines = [
        f"- {m.name} [{m.status}] {'(you)' if m.session == ctx.session else m.doing}".rstrip()
        + (f"; holds {', '.join(m.tickets[:10])}" if m.tickets else "")
        for m in info.members
    ]
    lines += (
        [f"Done tickets are merged into {info.integration.branch}."] if info.integration else []
    )
    lines += [info.deadlock] if info.deadlock else []
    return Reply("\n".join([f"Team {info.name}. Tickets: {counts}.", *lines]), as_data(info))


class TicketArguments(Actions):
    takes: ClassVar = {
        "create": "subject description? blocked_by? scopes? check?",
        "list": "status? member? cursor?",
        "get": "ticket_id",
        "claim": "ticket_id?",
        "complete": "ticket_id result? note? revision?",
        "note": "ticket_id note revision?",
        "edit": "ticket_id subject? description? blocked_by? scopes? check? note? revision?",
        "reassign": "ticket_id member note? revision?",
        **dict.fromkeys(("release", "reopen", "delete"), "ticket_id note? revision?"),
    }

    action: Literal["create", "list", "get", "claim", Action]
    ticket_id: Filled | None = Field(default=None, description="Without one, claim takes the next.")
    subject: Filled | None = None
    description: str | None = None
    blocked_by: Ids | None = None
    scopes: Ids | None = Field(default=None, description="The paths that it will write to.")
    check: Filled | None = Field(default=None, description="A shell command that it must pass.")
    result: str = ""
    note: str = ""
    member: Filled | None = None
    revision: int | None = Field(default=None, description="Refuse if it has changed since.")
    status: TicketStatus | None = Field(default=None, description="For list.")
    cursor: Cursor = 0


async def _ticket_effect(ctx: ToolContext, args: TicketArguments) -> Effect | None:
    """A check is judged for whoever sets it, and again for whoever has it run on their work."""
    match args.action:
        case "create" | "edit" if args.check:
            return _running(f"Have {args.ticket_id or 'a new ticket'} checked", [args.check])
        case "complete":
            info = await ctx.client.call(read_ticket(args.ticket_id or "", session=ctx.session))
            merging = f"Merge {info.id} into {info.merges_into}"
            if info.checks:
                doing = f"{merging} if it passes" if info.merges_into else f"Check {info.id}"
                return _running(f"{doing}, in {info.folder or ctx.cwd}", info.checks)
            return Effect("write", visible(merging)) if info.merges_into else None
        case "delete":
            return Effect("write", visible(f"Delete the ticket {args.ticket_id}"))
        case "reopen":
            return Effect("write", visible(f"Reopen {args.ticket_id}, and clear its result"))
        case "edit" | "reassign":  # The board's own rules say who may.
            return Effect("granted", f"Change the ticket {args.ticket_id}")
    return None


@built_in("team", "destroys", effect=_ticket_effect)
async def ticket(ctx: ToolContext, args: TicketArguments) -> Reply:
    """Work with your team's board. Claim a ticket before you work on it."""
    session, id = ctx.session, args.ticket_id or ""
    _check_may_run(ctx, args.check)
    work: Any = args.model_dump(
        include={"subject", "description", "blocked_by", "scopes", "check"}, exclude_none=True
    )
    match args.action:
        case "list":
            return await _list(ctx, args)
        case "create":
            info = (await ctx.client.call(create_tickets(session=session, tickets=[work])))[0]
        case "claim":
            if claimed := await ctx.client.call(claim_ticket(session=session, ticket=id or None)):
                return await _in_full(ctx, claimed)
            return Reply(await _none_ready(ctx), {"ticket": None})
        case "get":
            return await _in_full(
                ctx, await ctx.client.call(read_ticket(session=session, ticket=id))
            )
        case "complete":
            return await _complete(ctx, args)
        case _:
            rest = args.model_dump(include={"action", "result", "note", "member", "revision"})
            info = await ctx.client.call(update_ticket(session=session, ticket=id, **rest, **work))
    return Reply("\n".join([info.row(), *info.warnings]), {"ticket": as_data(info)})


async def _complete(ctx: ToolContext, args: TicketArguments) -> Reply:
    submitting = submit_ticket(
        args.ticket_id or "",
        session=ctx.session,
        cwd=str(ctx.cwd),
        inherited=ctx.environment(),
        **environment.traits(),
        **args.model_dump(include={"result", "note", "revision"}),
    )
    info = await ctx.client.call(submitting)
    if info.job is None:
        return Reply(info.row(), {"ticket": as_data(info)})
    text = (
        f"{info.id} is done if {info.job} succeeds. Change no file until then. If it fails, the "
        "ticket is still yours: mend it, and complete it again."
    )
    data = {"ticket": as_data(info), "jobs": [info.job]}
    reply = await with_results(ctx, Reply(text, data), _VERDICT_S)
    if reply.parks:
        return reply
    info = await ctx.client.call(read_ticket(info.id, session=ctx.session))
    data = reply.data | {"ticket": as_data(info)}
    return evolve(reply, text=f"{info.row()}\n{reply.text}", data=data)


async def _none_ready(ctx: ToolContext) -> str:
    info = await ctx.client.call(roster.get_team(session=ctx.session))
    blocked, claimed = info.counts["blocked"], info.counts["claimed"]
    left = f"{blocked} blocked, {claimed} claimed" if blocked or claimed else "none is unfinished"
    if (await ctx.client.call(get_agent(session=ctx.session))).job:
        return f"No ticket is ready: {left}. Stop here: you will be woken when one is."
    return f"No ticket is ready: {left}. To wait for one, give ready:{info.name} to wait_create."


async def _in_full(ctx: ToolContext, info: TicketInfo) -> Reply:
    """With the results that it builds on, and the notes of those who held it before."""
    lines = [info.row(), *info.warnings, quoted(info.description)]
    if info.scopes:
        lines.append(f"It writes to: {', '.join(info.scopes)}")
    if info.folder and info.status == "claimed":
        lines.append(
            f"Its holder works in {info.folder}, which has the merged work. Completing it commits "
            f"all changes there, and merges them into {info.merges_into}."
        )
    if info.checks:
        lines += ("It must pass:", *map(quoted, info.checks))
    if info.result:
        lines += ("Its result:", quoted(info.result))
    for entry in [entry for entry in info.history if entry.text][-5:]:
        lines += (f"{entry.by or 'A person'}, {entry.what}:", quoted(entry.text))
    for id in info.blocked_by[:5]:
        needed = await ctx.client.call(read_ticket(session=ctx.session, ticket=id))
        lines += (f"It needs {needed.row()}", quoted((needed.result or "")[:500]))
    return Reply("\n".join(filter(None, lines)), {"ticket": as_data(info)})


async def _list(ctx: ToolContext, args: TicketArguments) -> Reply:
    only: dict[str, Any] = {"status": [args.status]} if args.status else {}
    page = partial(list_tickets, session=ctx.session, holder=args.member, **only)
    found = await ctx.client.call(page(after=f"ticket-{args.cursor}", limit=100))
    lines = fitting(each.row() for each in found)
    shown = found[: len(lines)]
    data = [{"id": each.id, "status": each.status, "holder": each.holder} for each in shown]
    if shown and await ctx.client.call(page(after=shown[-1].id, limit=1)):
        lines.append(more("ticket", number_of(shown[-1].id)))
    return Reply("\n".join(lines) or "There are no such tickets.", {"tickets": data})
