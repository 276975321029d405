"""Agents that ask for an approval, or have stopped."""

from collections.abc import Iterator

from callboard.agents.approvals.ops import list_approvals
from callboard.agents.approvals.view import question_of
from callboard.agents.conversations.ops import activity
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.kernel.core import Core
from callboard.kernel.text import shorten
from callboard.page.attention import SHOWN, Concern, Dismissals, concerns
from callboard.page.nodes import Node
from callboard.sessions.state import parent_of


@concerns.register
def _approvals(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
    pending = list_approvals.function(core)
    return len(pending), (
        Concern(
            each.id,
            "question",
            f"asks to use {each.tool}",
            Node(f"agent:{each.session}", each.session, "asking", at=each.asked_at),
            question_of(each),
        )
        for each in pending[:SHOWN]
    )


@concerns.register
def _agents(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
    """A process dies with no event in its conversation, so only a key dismisses one of these."""
    ids = core.journal.select(Conversation.kind, exactly=["needs_person", "unfinished"])
    unfinished = {each.lineage: each for each in core.entities.scan(Conversation, ids)}
    conversations, found = core.service(Conversations), []
    for name, each in unfinished.items():
        resumed_with_parent = each.commission and parent_of(name) in unfinished
        if not each.pause and (resumed_with_parent or conversations.is_driven(each)):
            continue
        status, reason = activity(core, each)
        key = f"{status} {each.id} {each.changed_at}"
        if status in ("needs_person", "unattended") and key not in dismissed.keys:
            node = Node(f"agent:{name}", name, status, shorten(reason), each.changed_at)
            stuck = status == "needs_person"
            found.append(Concern(key, "error" if stuck else "warning", node.detail, node))
    return len(found), iter(found[:SHOWN])
