"""What an agent's usage updates mean for its context, its budgets and its cost."""

from callboard.acp.events import Fill, Filled
from callboard.acp.state import AcpSession
from callboard.agents.conversations.budgets import Budgets
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.values import Usage
from callboard.kernel.core import Core


def note_fill(core: Core, known: AcpSession, fill: Fill, *, aside: bool) -> None:
    """A context of a new size has been through the model once more."""
    before = known.fill or Fill(0)
    usage = Usage(fill.used if fill.used != before.used else 0)
    cost = None if fill.cost is None else max(0, fill.cost - (before.cost or 0))
    total = before.cost if fill.cost is None else fill.cost
    core.emit(Filled(known.id, Fill(fill.used, fill.size, total)))
    if usage.total or cost:
        conversation = core.service(Conversations).open(known.lineage)
        core.service(Budgets).spend(conversation, usage, cost, aside=aside or not usage.total)
