"""What an agent that keeps its own context says of that. Handoff and the page go by it."""

from dataclasses import replace

from callboard.agents.conversations import events as e
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.values import Count, PlanEntry
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.operations import operation
from callboard.kernel.secrets import Hidden
from callboard.sessions.ops import SessionName

_MOST_ENTRIES, _ENTRY_CHARS = 100, 300


@operation("conversation.note")
def note_context(
    core: Core,
    *,
    session: SessionName,
    window: Count | None = None,
    compacted: bool = False,
    plan: list[PlanEntry] | None = None,
    hidden: Hidden = None,
) -> None:
    """Record what an agent has said of its own context.

    Args:
        window: How many tokens it can hold.
        compacted: The agent has just compacted it.
        plan: Its whole plan, in place of the last.
    """
    conversation = core.service(Conversations).open(session)
    if window and window != conversation.context.window:
        core.emit(e.WindowReported(conversation.id, window))
    if compacted:
        core.emit(e.SelfCompacted(conversation.id))
    if plan is not None and (entries := _bounded(plan)) != conversation.memory.plan:
        core.emit(e.Planned(conversation.id, entries))


def _bounded(plan: list[PlanEntry]) -> tuple[PlanEntry, ...]:
    kept = plan[:_MOST_ENTRIES]
    return tuple(replace(each, text=secrets.brief(each.text, _ENTRY_CHARS)) for each in kept)
