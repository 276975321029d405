"""Opening a successor, and the agent that it gets."""

from dataclasses import replace

from attrs import evolve

from callboard.agents.accounts.ops import is_limited
from callboard.agents.agent import Agent, narrowed
from callboard.agents.blame import user_code
from callboard.agents.conversations.transcript import is_ask
from callboard.agents.conversations.values import Settings
from callboard.agents.driver import Driver, DriverContext
from callboard.agents.models.model import Model
from callboard.agents.models.naming import model_named
from callboard.agents.slots import Slot
from callboard.agents.tools.catalogue import BUILT_IN, PROMPTS
from callboard.handoff.compacting import view
from callboard.handoff.moving import drain_session, get_situation, move_session
from callboard.handoff.narrative import narrate
from callboard.handoff.record import latest
from callboard.handoff.requests import words_room
from callboard.handoff.settings import USUAL_WINDOW
from callboard.kernel.errors import InvalidInputError
from callboard.sessions.ops import SessionInfo

_MOST_STEPS_CHARS = 16_000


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
    remembers, last_steps = by_its_loop and driver.keeps_context, ""
    if situation.session == retiring:
        if situation.settings.drain_s:
            async with (slot or Slot(None)).given_up():
                await ctx.client.call(drain_session(session=ctx.session))
        has_spoken = any(message.role == "assistant" for message in messages)
        size = window or situation.settings.window or USUAL_WINDOW
        asked = sum(len(each.text) for each in messages if is_ask(each, ctx.session))
        account, seen = context.agent.model.account, view(messages, situation)
        is_mute = situation.paused or (
            account and await ctx.client.call(is_limited(account=account))
        )
        if (has_spoken or asked > words_room(size)) and not is_mute:
            narrative = await narrate(
                context, driver, seen, situation.settings, size, remembers=remembers
            )
        if has_spoken and remembers and not narrative:
            last_steps = latest(seen, min(size // 5, _MOST_STEPS_CHARS))
    moving = move_session(
        session=ctx.session,
        retiring=retiring,
        narrative=narrative,
        last_steps=last_steps,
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
        "Hand off again, with tools=[...] or --successor-tools, or lift the limit with "
        f"`callboard handoff --session {session} --set successor.tools=`."
    )


def as_successor(agent: Agent, overrides: Settings) -> Agent:
    """Overrides are stored, so they never give more permissions or tools than the caller has."""
    if overrides == Settings():
        return agent
    with user_code():
        model = _model_for(agent, overrides.model or agent.model.name)
    others = [each for each in (agent.model, *agent.fallback) if each is not model]
    return evolve(
        narrowed(agent, replace(overrides, model=None)),
        model=model,
        fallback=others if agent.fallback else (),
        budget=agent.budget,
        effort=overrides.effort or agent.effort,
    )


def _model_for(agent: Agent, name: str) -> Model:
    """One that the agent was given, an outside agent, or else another at the same endpoint."""
    given = {each.name: each for each in agent.fallback} | agent.models
    if known := agent.model if name == agent.model.name else given.get(name):
        return known
    if name.startswith("acp:"):
        return model_named(name)
    return agent.model.named(name if agent.model.account else name.removeprefix("anthropic:"))
