"""Proposed handoffs, and contexts that are nearly full."""

from collections.abc import Iterator

from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.handoff.service import Handoffs
from callboard.handoff.state import Chain
from callboard.handoff.view.health import context_row
from callboard.kernel.core import Core
from callboard.page.attention import MOST_WATCHED, SHOWN, Concern, Dismissals, concerns
from callboard.page.nodes import Node


@concerns.register
def _proposals(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
    found = []
    for chain in core.entities.scan(Chain, core.journal.select(Chain.kind, exactly=["asking"])):
        proposal = chain.open_proposal(core.clock())
        if proposal and (key := f"handoff {chain.id} {proposal.deadline}") not in dismissed.keys:
            reason = f"asks whether to hand off: {proposal.reason}"
            asked_at = (
                proposal.deadline - core.service(Handoffs).settings(chain.lineage).confirm_timeout_s
            )
            node = Node(f"agent:{chain.lineage}", chain.lineage, "asking", reason, asked_at)
            found.append(Concern(key, "question", reason, node))
    return len(found), iter(found[:SHOWN])


@concerns.register
def _contexts(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
    ids, found = core.journal.select(Conversation.kind, exactly=["unfinished"]), []
    for each in core.entities.scan(Conversation, ids[:MOST_WATCHED]):
        key = f"danger {each.session}"
        if key in dismissed.keys or not core.service(Conversations).is_driven(each):
            continue
        row = context_row(core, each)
        if row.health.level == "danger" and not (row.question or row.wanted):
            node = Node(
                f"agent:{each.lineage}", each.lineage, "danger", row.health.text, each.changed_at
            )
            found.append(Concern(key, "warning", node.detail, node))
    return len(found), iter(found[:SHOWN])
