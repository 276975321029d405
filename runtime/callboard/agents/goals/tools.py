"""A goal, for a model."""

from typing import ClassVar, Literal

from pydantic import Field

from callboard.agents.goals.events import GoalStatus
from callboard.agents.goals.ops import list_goals, set_goal, update_goal
from callboard.agents.tools.actions import Actions
from callboard.agents.tools.tool import (
    Filled,
    Reply,
    ToolContext,
    as_data,
    built_in,
)

_MOVES: dict[str, GoalStatus] = {
    "pause": "paused",
    "resume": "active",
    "block": "blocked",
    "complete": "complete",
}


class GoalAction(Actions):
    takes: ClassVar = {
        "get": "",
        "set": "objective",
        "edit": "objective",
        **dict.fromkeys(_MOVES, "reason?"),
    }

    action: Literal["get", "set", "edit", "pause", "resume", "block", "complete"]
    objective: Filled | None = None
    reason: str = Field(default="", description="Why it is blocked, or what shows that it is met.")


@built_in("agents", "adds", repeatable=True)
async def goal(ctx: ToolContext, args: GoalAction) -> Reply:
    """Your one long objective. While it is active, you are told to go on whenever you stop."""
    session, objective = ctx.session, args.objective
    if args.action == "set":
        await ctx.client.call(set_goal(session=session, objective=objective or "", by="agent"))
    elif args.action != "get":
        await ctx.client.call(
            update_goal(
                session=session,
                status=_MOVES.get(args.action),
                reason=args.reason,
                by="agent",
                objective=objective,
            )
        )
    for found in await ctx.client.call(list_goals(session=session)):
        state = f"{found.status}: {found.reason}" if found.reason else found.status
        text = f"{found.id} [{state}; round {found.rounds} of {found.max_rounds}] {found.objective}"
        return Reply(text, {"goal": as_data(found)})
    return Reply("You have no goal.", {"goal": None})
