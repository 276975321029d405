"""`handoff` for a client that keeps its own context, which only its user can clear."""

from typing import Any

from attrs import evolve

from callboard.agents.tools.tool import Reply, Tool, ToolContext
from callboard.mcp import resources

_DESCRIPTION = (
    "Save a one-page brief for a fresh conversation. This does not clear or shrink your context: "
    "only the user can. Your jobs, waits and todos carry on."
)
_SAVED = (
    "Saved the brief below. Your context is unchanged, and goes on growing: Callboard cannot clear "
    "it. To free it, ask the user to clear this conversation or start a new one. That one can read "
    f"the brief as the resource {resources.BRIEF}, and takes up your jobs, waits and todos."
)


def for_a_client(handoff: Tool[Any]) -> Tool[Any]:
    async def run(ctx: ToolContext, args: Any) -> Reply:
        reply = await handoff.run(ctx, args)
        brief = reply.data.get("brief")
        return reply if brief is None else evolve(reply, text=f"{_SAVED}\n\n{brief}")

    return evolve(handoff, description=_DESCRIPTION, run=run)
