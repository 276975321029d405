"""At each safe point: go on, compact, hand off, or ask a person first. Every decision is logged."""

from dataclasses import asdict
from typing import Literal

import trio
from attrs import frozen

from callboard.agents.approvals.service import Approvals
from callboard.agents.conversations import notices, transcript
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Count, Settings
from callboard.handoff import events as e
from callboard.handoff.changing import check_usable
from callboard.handoff.events import Choice
from callboard.handoff.planning import was_told_to_carry_on
from callboard.handoff.service import Handoffs, Health, ignored_count
from callboard.handoff.settings import Note, TurnCount, merged
from callboard.handoff.state import Chain, Gauge, gauges, is_armed, reached
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
from callboard.sessions.ops import SessionName

Action = Literal["continue", "compact", "handoff", "ask"]
_TOO_LONG = "the provider refused the prompt as too long"
_AS_ASKED = {"successor.tools": "The successor's tools", "successor.cwd": "The successor's folder"}
_OPENING = 3  # The brief, the word to go on, and what was unread.


@frozen
class Advice:
    action: Action
    reason: str
    health: Health
    notice: str | None = None
    """Something for a person to know, such as that a handoff is advised and is not happening."""
    proposal: int | None = None
    """With `ask`: names the question, for its answer."""


@operation("handoff.note_window", repeatable=True)
def note_window(core: Core, window: Count | None, *, session: SessionName) -> None:
    """Record the window of the model that is at work. A `window` in the settings overrides it."""
    core.service(Handoffs).note_window(session, window)


@operation("handoff.advise")
def advise(
    core: Core,
    *,
    session: SessionName,
    overhead_tokens: Count = 0,
    too_long: bool = False,
    attended: bool = False,
    can_compact: bool = True,
    has_worked: bool = True,
) -> Advice:
    """What to do about the context before the next model call.

    Args:
        too_long: The provider has just refused the prompt for its length.
        attended: The caller can put a question to a person.
        can_compact: False for an agent that compacts its own context. It is never told to.
        has_worked: False in the middle of a session's first turn, before any tool has run.
    """
    handoffs, name = core.service(Handoffs), session
    conversation = core.service(Conversations).peek(name)
    chain, settings = handoffs.peek(name), handoffs.settings(name)
    health = handoffs.health(conversation, overhead_tokens)
    can_ask = attended or core.service(Approvals).page_is_open
    if (proposal := chain.proposal) and (
        core.now >= proposal.deadline or settings.asking != "confirm" or not can_ask
    ):
        _dismiss(core, chain, "later", "nobody answered in time")
    if chain.wanted:
        return Advice("handoff", chain.wanted.reason, health)
    if chain.proposal:
        return Advice("ask", chain.proposal.reason, health, proposal=chain.proposal_seq)
    if too_long and not can_compact and conversation.context.turns:
        want(core, e.Wanted(handoffs.open(name).id, _TOO_LONG))
        return Advice("handoff", _TOO_LONG, health)
    # A context that is full from its start gets a turn anyway, or nothing would ever be done.
    if not (conversation.context.turns or (too_long and conversation.length)):
        over = health.fill is not None and health.fill > 1 and conversation.length > 2
        only_brief = _has_only_its_brief(core, conversation, chain)
        if only_brief or not over or chain.trimmed >= conversation.length:
            fixed = health.tokens if only_brief else overhead_tokens
            return Advice("continue", "", health, _crowding(handoffs, name, fixed))
    just_planned = conversation.context.turns == 1 and was_told_to_carry_on(core, conversation)
    if just_planned and not too_long:  # A plan alone does not use up that turn.
        return Advice("continue", "", health)
    opening = gauges(settings, conversation.context.opening, 0, 0)
    if chain.links and not has_worked and any(gauge.share >= 1 for gauge in opening):
        return Advice("continue", "", health)  # Nor does a count that comes before its first tool.
    return _by_thresholds(
        core, conversation, health, too_long=too_long, can_ask=can_ask, can_compact=can_compact
    )


def _by_thresholds(
    core: Core,
    conversation: Conversation,
    health: Health,
    *,
    too_long: bool,
    can_ask: bool,
    can_compact: bool,
) -> Advice:
    """A handoff that is due comes first. If there is to be none, a full context is compacted."""
    handoffs, name = core.service(Handoffs), conversation.lineage
    chain, settings, notice = handoffs.peek(name), handoffs.settings(name), None
    watched = gauges(settings, health.tokens, health.size, chain.compactions)
    due = [gauge for gauge in watched if gauge.share >= 1]
    if conversation.context.is_ignored:
        notice = f"The context is estimated: {ignored_count(conversation.context)}."
    why = _TOO_LONG if too_long else ""
    if not conversation.context.turns:
        due = []
    elif why and settings.policy == "replace":
        due = [Gauge("fill", health.tokens, 1, why)]
    if gauge := next((each for each in due if is_armed(chain, settings, each)), None):
        chain = handoffs.open(name)
        if settings.asking == "auto":
            want(core, e.Wanted(chain.id, gauge.text))
            return Advice("handoff", gauge.text, health)
        deadline = core.now + settings.confirm_timeout_s
        core.emit(e.Proposed(chain.id, gauge.trigger, reached(chain, gauge), gauge.text, deadline))
        if settings.asking == "confirm" and can_ask:
            handoffs.log(name, "asked", gauge.text)
            return Advice("ask", gauge.text, health, proposal=handoffs.peek(name).proposal_seq)
        notice = f"A handoff is advised: {gauge.text}."
        if settings.asking == "notify":
            _dismiss(core, chain, "notified", gauge.text)
        else:
            _dismiss(core, chain, "later", f"{gauge.text}, but there is nobody to ask")
    if can_compact and (why or (health.fill or 0) * 100 >= settings.compact_percent):
        handoffs.log(name, "compact", why := why or f"the context is {health.fill:.0%} full")
        return Advice("compact", why, health, notice)
    return Advice("continue", "", health, notice)


def _has_only_its_brief(core: Core, conversation: Conversation, chain: Chain) -> bool:
    """Compacting that would pay for a summary, only to write the same brief again."""
    if not (chain.links and 0 < conversation.length <= _OPENING):
        return False
    messages = transcript.read(core, conversation, 0)
    return all(each.added.message.sender in ("handoff", "runtime") for each in messages)


def _crowding(handoffs: Handoffs, name: str, fixed_tokens: int) -> str | None:
    """A notice, unless the log has it, that what no compaction can remove fills the window."""
    settings = handoffs.settings(name)
    if not settings.window or fixed_tokens * 100 < settings.window * settings.compact_percent:
        return None
    if any(line.what == "crowded" for line in handoffs.peek(name).log):
        return None
    why = f"the tools and the prompt fill the window of {settings.window:,} tokens"
    handoffs.log(name, "crowded", why)
    return f"There is little room to work: {why}. Use fewer tools, or a larger window."


def _dismiss(core: Core, chain: Chain, what: str, reason: str) -> None:
    assert chain.proposal
    core.emit(e.Dismissed(chain.id, chain.proposal.trigger, chain.proposal.amount))
    core.service(Handoffs).log(chain.lineage, what, reason)


def want(core: Core, wanted: e.Wanted) -> None:
    chain: Chain = core.emit(wanted)
    core.service(Handoffs).log(chain.lineage, "handoff", wanted.reason)


@method("Session.answer_handoff")
@operation("handoff.answer")
def answer_handoff(
    core: Core, choice: Choice, proposal: Count | None = None, *, session: SessionName
) -> None:
    """A person's answer to a proposed handoff.

    Args:
        choice: `now`, `later`, or `always`, which also stops the asking.
        proposal: As the advice gave it. If given, refuse unless this is still the question.

    Raises:
        StaleError: No handoff is waiting for an answer, or a newer one is.
    """
    handoffs = core.service(Handoffs)
    chain = handoffs.peek(session)
    if (asked := chain.open_proposal(core.now)) is None:
        raise StaleError(f"No handoff of {session} is waiting for an answer.")
    if proposal not in (None, chain.proposal_seq):
        raise StaleError("That question is over, and a newer one is waiting for an answer.")
    if choice == "later":
        _dismiss(core, chain, "later", "a person said later")
        return
    if choice == "always":
        handoffs.choose(chain.lineage, chain.own | {"asking": "auto"})
    want(core, e.Wanted(chain.id, f"{asked.reason}, and a person said {choice}"))


@operation("handoff.await_answer")
async def await_answer(core: Core, *, session: SessionName) -> None:
    """Wait until a proposed handoff is answered, or its time is up."""
    state = core.service(Handoffs).state(core.service(Conversations).peek(session))
    if state.deadline is not None:
        with trio.move_on_after(max(0, state.deadline - core.clock()) + 1e-3):
            await notices.listen.function(core, session=session, handoff=state)


@frozen
class Wish:
    session: str
    """The id of the session to be retired."""
    by_its_loop: bool
    """A loop is at work there, and will make the handoff at its next safe point."""


@operation("handoff.want")
def want_handoff(
    core: Core,
    *,
    session: SessionName,
    reason: Name = "it was asked for",
    turns: TurnCount | Literal["all"] | None = None,
    plan_first: bool | None = None,
    successor: Settings = Settings(),
    note: Note = "",
) -> Wish:
    """Ask for a handoff, whatever the thresholds say. Asking twice before it happens is one.

    Args:
        note: From the agent, for its successor's brief. It takes the place of an earlier one.
    """
    conversations = core.service(Conversations)
    overrides = {f"successor.{part}": value for part, value in asdict(successor).items()}
    check_usable(core, session, overrides, _AS_ASKED)
    conversation = conversations.open(session)
    chain = core.service(Handoffs).open(session)
    first = chain.wanted or e.Wanted(chain.id, reason[:200])
    plan_first = first.plan_first if plan_first is None else plan_first
    successor = merged(first.successor, successor)
    note = secrets.blank(note.strip()) or first.note
    wanted = e.Wanted(chain.id, first.reason, turns or first.turns, plan_first, successor, note)
    if wanted != chain.wanted:
        want(core, wanted)
    return Wish(conversation.session, conversations.has_loop(conversation))


@operation("handoff.await_wanted")
async def await_wanted(core: Core, *, session: SessionName) -> None:
    """Wait until a handoff is asked for, so that a sleeping loop can make it."""
    handoffs = core.service(Handoffs)
    await core.service(Conversations).until(session, lambda each: handoffs.state(each).retiring)
