"""The loop's side of a full context: it follows the owner's advice, with its own model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from attrs import evolve

from callboard.agents.agent import Agent, Happening
from callboard.agents.conversations.context import BYTES_A_TOKEN
from callboard.agents.conversations.steps import Step
from callboard.agents.conversations.values import Message
from callboard.agents.loop.completing import Completer
from callboard.agents.models.model import Completion, ContextTooLongError, size_of
from callboard.agents.slots import Slot
from callboard.agents.tools.catalogue import BUILT_IN, PROMPTS
from callboard.agents.tools.tool import ToolContext
from callboard.handoff import planning
from callboard.handoff.brief import USUAL_WINDOW
from callboard.handoff.deciding import Advice, Advise, answer_handoff, await_answer
from callboard.handoff.moving import (
    Compact,
    Move,
    Situation,
    drain_session,
    get_situation,
    origin_of,
)
from callboard.handoff.narrative import Summarise, narrate
from callboard.kernel.errors import InvalidInputError, StaleError
from callboard.kernel.scopes import open_background
from callboard.sessions.ops import SessionInfo

MOST_REFUSALS = 8
_KEEP, _KEEP_AT_MOST, _ENOUGH = 0.16, 0.3, 0.5  # Shares of the window.
_TRIMMED_CHARS = 400


def view(messages: Sequence[Message], situation: Situation) -> Sequence[Message]:
    """What the model is sent of a transcript."""
    if not (situation.trimmed or situation.summary):
        return messages
    summary = [Message("user", situation.summary, sender="handoff")] if situation.summary else []
    old = map(_trim, messages[situation.cut : situation.trimmed])
    return [*summary, *old, *messages[max(situation.cut, situation.trimmed) :]]


def _trim(message: Message) -> Message:
    if message.role != "tool" or len(message.text) <= _TRIMMED_CHARS:
        return message
    return replace(message, text=f"{message.text[:250]}\n[trimmed]\n{message.text[-100:]}")


async def hand_off(
    ctx: ToolContext,
    messages: Sequence[Message],
    summarise: Summarise | None,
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
        if summarise and has_spoken and not situation.paused:
            size = window or situation.settings.window or USUAL_WINDOW
            narrative = await narrate(
                ctx, summarise, view(messages, situation), situation.settings, size
            )
    moving = Move(
        session=ctx.session,
        retiring=retiring,
        narrative=narrative,
        window=window,
        by_its_loop=by_its_loop,
    )
    return await ctx.client.call_through(moving)


def _check_kept(kept: tuple[str, ...], agent: Agent, session: str) -> None:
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


class HandedOffError(Exception):
    """Ends the loop of a session that has been retired. It never reaches a user."""


class Context:
    def __init__(
        self, agent: Agent, ctx: ToolContext, situation: Situation, completer: Completer, slot: Slot
    ) -> None:
        _check_kept(situation.overrides.tools or (), agent, ctx.session)
        self.session, self._slot = situation.session, slot
        self._agent, self._ctx, self._situation = agent, ctx, situation
        self._completer, self._overhead = completer, completer.overhead
        self._refusals = 0  # In a row, for the prompt's length.
        self._window: int | None = None  # What we aim for while they last.

    def origin_of(self, position: int) -> tuple[str, int]:
        return origin_of(self.session, position, self._situation.carried_from)

    def expects_a_plan(self, messages: Sequence[Message]) -> bool:
        return planning.is_due(messages, carried=self._situation.carried_from is not None)

    async def complete(self, messages: Sequence[Message], step: Step) -> Completion | None:
        """A model call, after whatever its context needs. Call it only at a safe point."""
        advice = await self._advice()
        if self._refusals:  # The window is smaller than we were told, or than this prompt.
            refused = max(advice.health.tokens, self._tokens(view(messages, self._situation)))
            ceiling = self._window or advice.health.window or refused
            self._window = max(1000, int(0.7 * min(refused, ceiling)))
        if advice.action == "handoff":
            await self.hand_off(messages, advice.reason)
        if advice.action == "compact":
            await self._compact(messages, advice)
            self._completer.forget()
        try:
            completion = await self._completer.complete(view(messages, self._situation), step)
        except ContextTooLongError as error:
            self._refusals += 1
            if self._refusals > MOST_REFUSALS:
                raise ContextTooLongError(
                    "The prompt is too long even when compacted to a brief. Use a model with a "
                    f"larger window, or fewer tools. {self._caller.redact(str(error))}"
                ) from None
            return None
        self._refusals, self._window = 0, None
        return completion

    async def hand_off(self, messages: Sequence[Message], reason: str) -> NoReturn:
        summarise = self._completer.summarise
        head = await hand_off(
            self._ctx, messages, summarise, self.session,
            by_its_loop=True, window=self._window, slot=self._slot,
        )  # fmt: skip
        self._tell(f"Handed off from {self.session} to {head.id}: {reason}.")
        raise HandedOffError

    async def _advice(self) -> Advice:
        asking = Advise(
            session=self._ctx.session, overhead_tokens=self._overhead,
            too_long=self._refusals > 0, attended=self._agent.confirm_handoff is not None,
        )  # fmt: skip
        while (advice := await self._ctx.client.call(asking)).action == "ask":
            async with open_background() as nursery:
                if self._agent.confirm_handoff:
                    nursery.start_soon(self._put_to_a_person, advice)
                await self._ctx.client.call(await_answer(session=self._ctx.session))
        if advice.notice:
            self._tell(advice.notice)
        return advice

    async def _put_to_a_person(self, advice: Advice) -> None:
        assert self._agent.confirm_handoff
        choice = await self._ctx.invoke(self._agent.confirm_handoff, self._ctx.session, advice)
        answer = answer_handoff(session=self._ctx.session, choice=choice, proposal=advice.proposal)
        with suppress(StaleError):  # The page was quicker, or the time is up.
            await self._ctx.client.call(answer)

    async def _compact(self, messages: Sequence[Message], advice: Advice) -> None:
        """Trim old tool results. If that is not enough, summarise all but the newest turns."""
        situation = await self._ctx.client.call(get_situation(session=self._ctx.session))
        window = self._window or advice.health.window or USUAL_WINDOW
        newest = _newest_turns(messages, situation.cut, window)
        trimmed = evolve(situation, trimmed=max(newest, situation.trimmed), summary=None)
        cut, kept, narrative = situation.cut, self._tokens(view(messages, trimmed)), ""
        with_summary = kept + len(situation.summary or "") / BYTES_A_TOKEN
        if self._refusals > 1 or with_summary > _ENOUGH * window or newest == len(messages):
            cut = len(messages) if self._refusals > 2 else newest
            kept, older = self._tokens(messages[cut:]), view(messages[:cut], situation)
            if older and cut > situation.cut:
                narrative = await narrate(
                    self._ctx, self._completer.summarise, older, situation.settings, window
                )
        self._situation = await self._ctx.client.call_through(
            Compact(
                session=self._ctx.session, cut=cut, trimmed=max(cut, trimmed.trimmed),
                kept_tokens=kept, narrative=narrative, window=window,
            )
        )  # fmt: skip
        self._tell(f"Compacted the context: {advice.reason}.")

    def _tokens(self, messages: Sequence[Message]) -> int:
        return self._overhead + int(sum(map(size_of, messages)) / BYTES_A_TOKEN)

    def _tell(self, text: str) -> None:
        if self._agent.observe:
            self._agent.observe(Happening(self._ctx.session, "context", text))


def _newest_turns(messages: Sequence[Message], cut: int, window: int) -> int:
    """Where the part to keep begins: at an assistant message, so no call loses its result."""
    start, tokens = len(messages), 0.0
    for place in range(len(messages) - 1, cut - 1, -1):
        tokens += size_of(messages[place]) / BYTES_A_TOKEN
        if tokens > window * (_KEEP if start < len(messages) else _KEEP_AT_MOST):
            break
        if messages[place].role == "assistant":
            start = place
    return start
