"""How full an agent's context is, and whether a handoff waits for a person."""

from attrs import frozen

from callboard.agents.conversations.state import Conversation
from callboard.handoff.service import Handoffs, Health
from callboard.kernel.core import Core


@frozen
class ContextRow:
    health: Health
    question: str | None
    """Why a handoff is proposed, while it waits for an answer."""
    proposal: int | None
    """Names that question, for its answer."""
    wanted: bool
    """A handoff is due at the next safe point."""


def context_row(core: Core, conversation: Conversation) -> ContextRow:
    handoffs = core.service(Handoffs)
    chain = handoffs.peek(conversation.lineage)
    proposal = chain.open_proposal(core.clock())
    question, seq = (proposal.reason, chain.proposal_seq) if proposal else (None, None)
    return ContextRow(handoffs.health(conversation), question, seq, chain.wanted is not None)
