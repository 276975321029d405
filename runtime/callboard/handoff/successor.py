"""Opening a successor, and the agent that it gets."""

from dataclasses import replace

from attrs import evolve

from callboard.agents.agent import Agent, narrowed
from callboard.agents.blame import user_code
from callboard.agents.conversations.values import Settings
from callboard.agents.driver import Driver, DriverContext
from callboard.agents.slots import Slot
from callboard.agents.tools.catalogue import BUILT_IN, PROMPTS
from callboard.handoff.brief import USUAL_WINDOW
from callboard.handoff.compacting import view
from callboard.handoff.moving import drain_session, get_situation, move_session
from callboard.handoff.narrative import narrate
from callboard.handoff.record import is_ask
from callboard.handoff.requests import words_room
from callboard.kernel.errors import InvalidInputError
from callboard.sessions.ops import SessionInfo


async def open_successor(
    context: DriverContext,
    driver: Driver,
    retiring: str,
    *,
    by_its_loop: bool,
    window: int | None = None,
    slot: Slot | None = None,
) -> SessionInfo:
    """Until the last call, which is one commit, nothing has changed."""
    ctx, messages = context.tools, context.history.messages
    situation, narrative = await ctx.client.call(get_situation(session=ctx.session)), ""
    if situation.session == retiring:
        if situation.settings.drain_s:
            async with (slot or Slot(None)).given_up():
                await ctx.client.call(drain_session(session=ctx.session))
        has_spoken = any(message.role == "assistant" for message in messages)
        size = window or situation.settings.window or USUAL_WINDOW
        asked = sum(len(each.text) for each in messages if is_ask(each, ctx.session))
        if (has_spoken or asked > words_room(size)) and not situation.paused:
            narrative = await narrate(
                context, driver, view(messages, situation), situation.settings, size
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
