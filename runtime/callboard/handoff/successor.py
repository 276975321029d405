"""Opening a successor, and the agent that it gets."""

from collections.abc import Sequence
from dataclasses import replace

from attrs import evolve

from callboard.agents.agent import Agent, narrowed
from callboard.agents.blame import user_code
from callboard.agents.conversations.values import Message, Settings
from callboard.agents.slots import Slot
from callboard.agents.tools.catalogue import BUILT_IN, PROMPTS
from callboard.agents.tools.tool import ToolContext
from callboard.handoff.brief import USUAL_WINDOW
from callboard.handoff.compacting import view
from callboard.handoff.moving import drain_session, get_situation, move_session
from callboard.handoff.narrative import Summarise, narrate
from callboard.kernel.errors import InvalidInputError
from callboard.sessions.ops import SessionInfo


async def open_successor(
    ctx: ToolContext,
    messages: Sequence[Message],
    summarise: Summarise,
    retiring: str,
    *,
    by_its_loop: bool,
    window: int | None = None,
    slot: Slot | None = None,
) -> SessionInfo:
    """Until the last call, which is one commit, nothing has changed."""
    situation, narrative = await ctx.client.call(get_situation(session=ctx.session)), ""
    if situation.session == retiring:
        if situation.settings.drain_s:
            async with (slot or Slot(None)).given_up():
                await ctx.client.call(drain_session(session=ctx.session))
        has_spoken = any(message.role == "assistant" for message in messages)
        if has_spoken and not situation.paused:
            size = window or situation.settings.window or USUAL_WINDOW
            narrative = await narrate(
                ctx, summarise, view(messages, situation), situation.settings, size
            )
    moving = move_session(
        session=ctx.session,
        retiring=retiring,
        narrative=narrative,
        window=window,
        by_its_loop=by_its_loop,
    )
    return await ctx.client.call(moving, shield="once_sent")


def check_kept(kept: tuple[str, ...], agent: Agent, session: str) -> None:
    """A handoff cannot check the names of a user's own tools before it has met an agent."""
    known = {*BUILT_IN, *PROMPTS, *(name for tool in agent.tools for name in (tool.name, tool.set))}
    if kept and not agent.tools:
        fault = "has none of them"
    elif unknown := {*kept} - known:
        fault = f"has no tool or set {min(unknown)!r}"
    else:
        return
    raise InvalidInputError(
        f"A handoff limited {session} to the tools {', '.join(kept)}, and the agent {fault}. "
        "Hand off again, with tools=[...] or --successor-tools."
    )


def as_successor(agent: Agent, overrides: Settings) -> Agent:
    """Overrides are stored, so they never give more permissions or tools than the caller has."""
    if overrides == Settings():
        return agent
    name, model = overrides.model, agent.model
    if name and name != model.name:
        with user_code():
            model = agent.models.get(name) or model.named(name.removeprefix("anthropic:"))
    return evolve(
        narrowed(agent, replace(overrides, model=None)),
        model=model,
        budget=agent.budget,
        effort=overrides.effort or agent.effort,
    )
