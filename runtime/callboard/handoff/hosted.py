"""For a context that another program keeps. We cannot shrink it: we record, advise and restore."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from callboard.agents.conversations.events import Measured
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.steps import card_of, prepare_card
from callboard.agents.mail.events import RUNTIME
from callboard.agents.mail.service import Mailboxes
from callboard.handoff import brief, moving
from callboard.handoff import events as e
from callboard.handoff.changing import configure
from callboard.handoff.deciding import want
from callboard.handoff.service import Handoffs
from callboard.handoff.state import gauges, is_armed, reached
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.operations import operation
from callboard.kernel.secrets import Hidden
from callboard.sessions.ops import SessionName

_ADVISED = "A handoff is advised: "
_HOW = (
    "Bring your todos and pins up to date, then suggest that the user clears the conversation. "
    "Your jobs, waits, todos and pins will be put back."
)
_REASONS = {"clear": "the host's context was cleared", "startup": "a new host took it up"}


@operation("handoff.measure", repeatable=True)
def measure_context(
    core: Core,
    *,
    session: SessionName,
    tokens: Annotated[int, Field(ge=0, le=1 << 32)],
    window: int,
) -> bool:
    """Record how full a host's context is. The reply says whether a handoff is advised."""
    conversations, handoffs = core.service(Conversations), core.service(Handoffs)
    conversation = conversations.peek(name := session)
    if conversations.has_loop(conversation):
        return False
    if (settings := handoffs.chosen(name)).window != window:
        settings = configure(core, name, {"window": window})
    if tokens and tokens != conversation.context.tokens():
        handoffs.check_count(core.emit(Measured(conversations.open(name).id, tokens)))
    chain, context = handoffs.peek(name), conversations.peek(name).context
    watched = gauges(settings, context.tokens(), context.size, chain.compactions)
    due = [gauge for gauge in watched if gauge.share >= 1]
    for gauge in due:
        # Under `auto` a gauge is always armed, but here nobody can act on it for the person.
        if is_armed(chain, replace(settings, asking="notify"), gauge):
            core.emit(e.Dismissed(handoffs.open(name).id, gauge.trigger, reached(chain, gauge)))
            handoffs.log(name, "notified", gauge.text)
            _withdraw_advice(core, name)
            core.service(Mailboxes).send(name, f"{_ADVISED}{gauge.text}. {_HOW}", "quiet", RUNTIME)
    return bool(due or chain.wanted)


def _withdraw_advice(core: Core, name: str) -> None:
    mailboxes = core.service(Mailboxes)
    ours = [sent for sent in mailboxes.queued(name) if sent.sender == RUNTIME]
    mailboxes.close([sent for sent in ours if sent.text.startswith(_ADVISED)], "dropped")


@operation("handoff.restore")
def restore_context(
    core: Core,
    *,
    session: SessionName,
    cause: Literal["startup", "resume", "clear", "compact"],
    hidden: Hidden = None,
) -> str:
    """Record what became of a host's context, and give it the card and the brief, pins first."""
    conversations, name = core.service(Conversations), session
    prepare_card(core, name)
    before = conversations.peek(name)
    if not (conversations.has_loop(before) or before.open_calls):
        _record(core, before, cause)
    conversation, handoffs = conversations.peek(name), core.service(Handoffs)
    window = handoffs.window(name)
    card, rest = card_of(core, name), brief.beside_card(core, conversation, window)
    links = handoffs.peek(name).links
    origin = f" continues {links[-1].predecessor}" if links else ""
    title = f"# Callboard's brief for {name}: {conversation.session}{origin}"
    text = "\n\n".join(filter(None, [card, title, *rest]))
    return secrets.blank(text) if card or rest else ""


def _record(core: Core, conversation: Conversation, cause: str) -> None:
    name, length = conversation.lineage, conversation.length
    if cause == "compact":
        _withdraw_advice(core, name)
        moving.compact_context.function(
            core, session=name, cut=length, trimmed=length, kept_tokens=0
        )
    elif cause == "clear" or (cause == "startup" and conversation.context.counted):
        _withdraw_advice(core, name)
        if not (chain := core.service(Handoffs).open(name)).wanted:
            want(core, e.Wanted(chain.id, _REASONS[cause]))
        moving.move(core, name, conversation.session)
