"""Schedules, for a model."""

from datetime import UTC, datetime
from typing import ClassVar, Literal

from attrs import evolve
from pydantic import Field

from callboard.agents.approvals.text import visible
from callboard.agents.policy import Effect
from callboard.agents.tools.actions import Actions
from callboard.agents.tools.tool import (
    Filled,
    Reply,
    ToolContext,
    as_data,
    built_in,
    page_of,
)
from callboard.jobs import tools as jobs
from callboard.jobs.commands import environment, shells
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.secrets import brief
from callboard.kernel.text import count
from callboard.schedules.ops import ScheduleInfo, create_schedule, list_schedules, update_schedule


class ScheduleArguments(Actions):
    takes: ClassVar = {
        "create": "prompt? command? after_s? at? every_s? cron? zone? key?",
        "list": "cursor?",
        **dict.fromkeys(("pause", "resume", "delete"), "schedule_id"),
    }

    action: Literal["create", "list", "pause", "resume", "delete"]
    schedule_id: Filled | None = None
    prompt: Filled | None = Field(default=None, description="What you will be told.")
    command: Filled | None = Field(default=None, description="Or a shell command to start.")
    after_s: float | None = None
    at: Filled | None = Field(default=None, description="ISO 8601.")
    every_s: float | None = Field(default=None, ge=60)
    cron: Filled | None = None
    zone: Filled | None = Field(default=None, description="IANA name, for cron or at.")
    key: Filled | None = None
    cursor: jobs.Cursor = 0

    def check_action(self) -> None:
        super().check_action()
        if self.zone and not (self.at or self.cron):
            raise InvalidInputError("Nothing was done: zone goes with at or cron.")


def _check_may_run(ctx: ToolContext) -> None:
    if "job_start" not in ctx.tools:
        raise InvalidInputError("You have no job_start, so you can schedule only prompts.")


def _later(ctx: ToolContext, args: ScheduleArguments) -> Effect | None:
    if args.action in ("resume", "delete"):  # Only its own, whose command was approved once.
        return Effect("granted", f"{args.action.capitalize()} {args.schedule_id}")
    if args.action != "create" or args.command is None:
        return None
    _check_may_run(ctx)
    when = args.model_dump(include={"after_s", "at", "every_s", "cron", "zone"}, exclude_none=True)
    now = jobs.running(ctx, jobs.JobStart(commands=[args.command]))
    terms = visible(", ".join(f"{name}={value}" for name, value in when.items()))
    return evolve(now, summary=f"On a schedule ({terms}). {now.summary}")


@built_in("agents", "destroys", effect=_later)
async def schedule(ctx: ToolContext, args: ScheduleArguments) -> Reply:
    """Be sent a prompt, or start a command, later or regularly. It outlives this conversation."""
    if args.action == "list":
        found = await ctx.client.call(list_schedules(session=ctx.session))
        text = page_of([_line(each) for each in found], args.cursor, "schedule")
        return Reply(text or "You have no schedules.", {"schedules": as_data(found)})
    if args.action == "create":
        if args.command is not None:
            _check_may_run(ctx)
        before = await ctx.client.call(list_schedules(session=ctx.session)) if args.key else []
        info = await ctx.client.call(
            create_schedule(
                session=ctx.session,
                by_agent=True,
                cwd=str(ctx.cwd),
                inherited=ctx.environment(),
                shell=shells.AUTO,
                pipefail=True,
                **environment.traits(),
                **args.model_dump(exclude={"action", "schedule_id", "cursor"}),
            )
        )
        hint = f"\nTo sleep until it fires, give {info.id} to wait_create."
        if any(each.id == info.id for each in before):
            hint = f"\nNothing new was made: your key already names it.{hint}"
        return Reply(_line(info) + hint, {"schedule": as_data(info)})
    info = await ctx.client.call(
        update_schedule(schedule=args.schedule_id or "", action=args.action, agent=ctx.session)
    )
    return Reply(_line(info), {"schedule": as_data(info)})


def _line(info: ScheduleInfo) -> str:
    due = (
        f"; next at {datetime.fromtimestamp(info.due, UTC):%Y-%m-%dT%H:%M:%SZ}" if info.due else ""
    )
    fired = count(info.fired, "time")
    return f"{info.id} [{info.status}{due}; fired {fired}] {brief(info.label, 100)}"
