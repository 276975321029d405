"""A driver takes an agent's turns: our loop, a framework's agent, or an agent in another program.

A driver does only what differs between those. In `take_turn` it runs its model, and tells its
`DriverContext` of messages and usage. To interrupt it, its task is cancelled. Waits, mail, budgets,
teams, subagents and handoff happen between its turns, and it need know nothing of them. One whose
turns are long ends them early when its context says that it `must_stop`.
"""

import os
from collections.abc import Awaitable, Callable, Container, Sequence
from functools import partial
from itertools import takewhile
from typing import Literal

from attrs import evolve, frozen

from callboard.agents.accounts.ops import reach_limit
from callboard.agents.agent import Agent, Happening
from callboard.agents.agents_md import AgentsMd
from callboard.agents.blame import user_code
from callboard.agents.conversations.leases import Lease
from callboard.agents.conversations.reports import note_context
from callboard.agents.conversations.steps import (
    pause_agent,
    record_messages,
    reserve_tokens,
)
from callboard.agents.conversations.values import Message, PlanEntry, ToolCall, Usage
from callboard.agents.drafts import DraftSender
from callboard.agents.history import TranscriptCopy, read_all
from callboard.agents.models.model import KeyRefusedError, Model, Prompt, RateLimitedError
from callboard.agents.policy import Effect
from callboard.agents.tools.resuming import resume_permit
from callboard.agents.tools.tool import ToolContext
from callboard.waits.plan import hash_of

BROKEN_OFF = (
    "Callboard paused your turn between two steps. Nobody has refused anything. Go on where you "
    "left off, and make again any call that did not run."
)


@frozen
class Turn:
    messages: Sequence[Message]
    """The transcript as the model should see it, with the news at its end."""
    card: str
    metered: bool
    """Whether a budget of tokens applies."""


class Driver:
    """One is made for each session of a chain, and again after a crash.

    `take_turn` reads `turn.messages`, which end with the news, and `turn.card`. It saves messages
    and usage with `context.report`. To use Callboard's tools, report a message with calls and
    return: they are run before the next turn. To run a tool of your own, report the call, await
    `context.approve`, and report the result, with `edits` for any files that it changed.
    `context.tell("text", piece)` streams text. An interrupt cancels the turn's task.

    Handoff and a budget of tokens act between turns, so a long turn can pass either limit unless it
    asks `context.must_stop` between tools, or awaits `context.reserve` before each model call.

    Set `runs_calls` if the driver runs every call itself; `resume` must then finish a turn that a
    crash cut off. Clear `keeps_turns` if a compaction should keep no recent turns. Set
    `keeps_context` if the model keeps and compacts its own context, and tell `context.note` of
    that.
    """

    overhead = 0
    """About how many tokens a prompt has before its first message."""
    reserves = False
    """Whether it reserves tokens for each model call. If not, budgets bind between its turns."""
    runs_calls = False
    """Whether it runs every call itself. One that it leaves unanswered has an unknown outcome."""
    keeps_turns = True
    """Whether a compaction may keep its newest turns. If not, a brief replaces them all."""
    keeps_context = False
    """Whether its model's context is its own to keep and compact. A handoff then has it write the
    narrative from what it remembers: the prompt of `summarise` has no record of the work."""

    async def resume(self) -> None:
        """Before its first turn: finish whatever a crash or a handoff has left of the last one."""

    async def take_turn(self, turn: Turn) -> None:
        """Reply to `turn`. The calls that it reports and leaves unanswered are then run for it.

        Raise ContextTooLongError to be given a shorter context, and RateLimitedError at the usage
        limit of the model's `account`. Any other exception goes to whoever asked.
        """
        raise NotImplementedError

    async def summarise(self, prompt: Prompt) -> str:
        """A brief's narrative, as `prompt` asks. With none, it has only what the journal knows."""
        return ""

    def compacted(self) -> None:
        """The next turn's messages will not begin with the last one's."""

    async def aclose(self) -> None:
        """Its session has ended, been handed off or crashed."""


class DrivenModel(Model):
    """Goes wherever a model does, and has its own driver in place of our loop."""

    def check_installed(self) -> None:
        """Raise InvalidInputError if it needs a program that is missing."""

    def driver(self, context: "DriverContext") -> Driver:
        """A new driver for the session of `context`."""
        raise NotImplementedError


class DriverContext:
    """A driver's session: its transcript, its account and its approvals."""

    def __init__(
        self,
        agent: Agent,
        tools: ToolContext,
        lease: Lease,
        history: TranscriptCopy,
        *,
        hosted: bool,
        draft: DraftSender | None = None,
    ) -> None:
        self.agent, self.tools, self.history = agent, tools, history
        self.session, self.epoch = tools.session, lease.epoch
        self.effort = agent.effort or lease.effort
        self.hosted = hosted
        """Nobody has asked, so there is nobody to raise a refused key to."""
        self.draft = draft or DraftSender()
        """What the page shows beyond the transcript. `tell` adds the text to it."""
        self.blanked: set[str] = set()
        """The ids of calls whose arguments held a secret."""
        self.follow_up: Message | None = None
        """Saved with the next reply if that makes no call, so that it is not the final answer."""
        self.agents_md: AgentsMd | None = None
        self.is_stop_due: Callable[[], Awaitable[bool]] | None = None
        """From whoever gives the driver its turns."""

    # For drivers

    async def report(self, *messages: Message, usage: Usage | None = None) -> list[Message]:
        """Save `messages` and `usage` in one commit, even when cancelled, as the work is done.

        Returns the messages as saved, where a call may have a new id. After an interrupt only the
        usage is saved. Make one report at a time.
        """
        said = self.as_saved(messages)
        # The owner answers a call that is passed over, and then the journal has more than these.
        passes_over = self.history.unanswered() or any(each.calls for each in said[:-1])
        if not await self.save(said, usage):
            return []
        self.add(await self._unread() if passes_over else said)
        return said

    async def spend(self, usage: Usage) -> None:
        """Save a model call's `usage` against the budget, and not towards the context."""
        await self.save([], usage, aside=True)

    async def note(
        self,
        *,
        window: int | None = None,
        compacted: bool = False,
        plan: Sequence[PlanEntry] | None = None,
    ) -> None:
        """Save what the agent says of a context that it keeps, even when cancelled.

        Args:
            window: How many tokens that can hold.
            compacted: It has just compacted that.
            plan: Its own whole plan, for the brief and the page.
        """
        entries = None if plan is None else list(plan)
        noting = note_context(
            session=self.session, window=window, compacted=compacted, plan=entries
        )
        await self.tools.client.call(noting, shield="always")

    async def must_stop(self) -> bool:
        """Whether to end this turn early: for a handoff, a spent budget or a usage limit.

        Ask whenever no tool is running. If so, stop the model, `break_off` and return.
        """
        return self.is_stop_due is not None and await self.is_stop_due()

    async def break_off(self) -> None:
        """Save that the turn has ended early, so that its last words are no answer."""
        results = takewhile(lambda each: each.role == "tool", reversed(self.history.messages))
        parks = any(each.parks for each in results)
        await self.report(Message("user", BROKEN_OFF, sender="runtime", parks=parks))

    async def reserve(self, prompt_tokens: int, output_tokens: int) -> int:
        """Set tokens aside until the next usage, and return the most output that is allowed.

        Args:
            prompt_tokens: About how many the prompt has.
            output_tokens: The most that the reply should have.

        Raises:
            BudgetError: The budget has no room for the call.
        """
        reserving = reserve_tokens(
            session=self.session, prompt_tokens=prompt_tokens, output_tokens=output_tokens
        )
        return await self.tools.client.call(reserving)

    async def approve(self, call: ToolCall, effect: Effect, *, repeatable: bool = False) -> None:
        """Put a tool that the driver runs itself to the policy, and if need be to a person.

        The question is saved, so it is still pending after this is cancelled.

        Args:
            call: The model's call.
            effect: What it would do.
            repeatable: Asking again for the same call and effect gets the same answer. Otherwise
                a yes is good once.

        Raises:
            MustStopError: With `keeps_context`: a handoff is due, and the person has yet to answer.
            CallboardError: It may not run.
        """
        tools, policy = evolve(self.tools, call_id=call.id), self.agent.policy
        name = hash_of([self.session, call.id, call.name, call.arguments])
        await resume_permit(tools, call.name, effect, policy, name, may_be_spent=repeatable)

    async def pause(self, reason: str, seconds: float | None) -> None:
        """Be given no turn for `seconds`, or with None until a person writes. `reason` is shown."""
        reason = self.tools.redact(reason)[:1000]
        await self.tools.client.call(
            pause_agent(session=self.session, reason=reason, seconds=seconds)
        )

    def tell(self, kind: Literal["text", "notice", "asleep", "context"], text: str) -> None:
        """Show `text` to the agent's observer, as a happening of this `kind`. It is not saved."""
        if text:
            self._show(Happening(self.session, kind, text))

    def _show(self, happening: Happening) -> None:
        if happening.kind == "text":
            self.draft.add(happening.text)
        else:
            self.draft.end()
        if self.agent.observe:
            with user_code():
                self.agent.observe(happening)

    # For whoever gives the driver its turns

    async def reach_limit(self, error: RateLimitedError) -> None:
        """Save that the model's account, if it has one, is at the usage limit of `error`."""
        if account := self.agent.model.account:
            reset_s = max(0, error.retry_after_s or 0) or None
            reason = self.tools.redact(str(error))[:1000]
            reaching = reach_limit(account=account, reason=reason, reset_s=reset_s)
            await self.tools.client.call(reaching, shield="always")

    # Keeping up with the journal

    def read_agents_md(self) -> None:
        """Add the project's AGENTS.md, as it is now, to the agent's instructions."""
        self.agents_md = AgentsMd(self.tools.cwd, self.tools.redact, partial(self.tell, "context"))
        parts = (self.agent.instructions, self.agents_md.for_prompt())
        self.agent = evolve(self.agent, instructions="\n\n".join(filter(None, parts)))

    def as_saved(self, messages: Sequence[Message], *, keep_ids: bool = False) -> list[Message]:
        """A driver's `messages` as the transcript takes them, with any follow-up.

        With `keep_ids`, a call may have the id of one in an earlier message.
        """
        used = () if keep_ids else self.history.call_ids
        said = [self._tidy(each, used) if each.role == "assistant" else each for each in messages]
        if self.follow_up and said and said[-1].role == "assistant":
            said += [] if said[-1].calls else [self.follow_up]
            self.follow_up = None
        return said

    async def save(
        self, messages: list[Message], usage: Usage | None = None, *, aside: bool = False
    ) -> bool:
        """Save `messages` and `usage`, even when cancelled. They join the history at the next step.

        With `aside`, the usage does not count towards the context. Returns False if an interrupt
        has voided the messages.
        """
        prices = self.agent.model.prices
        saving = record_messages(
            session=self.session,
            messages=messages,
            usage=usage,
            cost=prices.of(usage) if prices and usage else None,
            aside=aside,
            epoch=self.epoch,
        )
        return await self.tools.client.call(saving, shield="always")

    def add(self, messages: list[Message]) -> None:
        """Put saved `messages` in the history, and show them to the observer."""
        self.history.extend(messages)
        for message in messages:
            self._show(Happening(self.session, "message", message.text, message))

    async def show_unread(self) -> None:
        """As `add`, with what the journal has beyond the history."""
        self.add(await self._unread())

    async def catch_up(self) -> None:
        """Read into the history what the journal has beyond it."""
        self.history.extend(await self._unread())

    async def _unread(self) -> list[Message]:
        return await read_all(self.tools.client, self.session, len(self.history.messages))

    def _tidy(self, message: Message, used: Container[str]) -> Message:
        """Providers leave out ids and repeat them, and then refuse a transcript that does so."""
        calls, redact, taken = [], self.tools.redact, set[str]()
        for call in message.calls:
            is_usable = call.id and not (call.id in taken or call.id in used)
            id = redact(call.id) if is_usable else f"call_{os.urandom(8).hex()}"
            taken.add(id)
            calls.append(ToolCall(id, redact(call.name) or "unnamed", redact(call.arguments)))
            if calls[-1].arguments != call.arguments:
                self.blanked.add(id)
        # A provider takes its reasoning back whole or not at all.
        native = message.native if message.native == redact(message.native or "") else None
        text, card = redact(message.text), redact(message.card)
        return Message("assistant", text, tuple(calls), native=native, card=card)


async def meet_refused_key(context: DriverContext, error: KeyRefusedError) -> None:
    """Pause until a person has mended the key. If someone has asked, raise the error to them."""
    await context.pause(str(error), None)
    if not context.hosted:
        raise KeyRefusedError(context.tools.redact(str(error))) from None
