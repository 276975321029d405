"""What is true of an agent's tool calls when it is stopped.

The owner ends a request at once, and the loop hears of that a moment later. Nothing here is saved:
an owner that has lost it says that an outcome is unknown.
"""

from typing import Annotated

from pydantic import Field

from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.transcript import running_on
from callboard.jobs.service import CANCEL_PATIENCE_S
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.scopes import move_on_after_real
from callboard.sessions.ops import SessionName

_MOST_LINES = 10


@operation("conversation.order_calls", repeatable=True)
def order_calls(
    core: Core, *, session: SessionName, calls: Annotated[list[str], Field(max_length=100_000)]
) -> None:
    """Say that each of these tool calls begins only once the one before it has its result."""
    conversations = core.service(Conversations)
    if conversations.has_loop(conversations.peek(session)):
        conversations.ordered_calls[session] = calls


@operation("conversation.await_stopped")
async def await_stopped(
    core: Core, *, jobs: list[Name] = [], sessions: list[SessionName] = []
) -> list[str]:
    """Wait for cancelled agents to wind up. Replies with a sentence on each that still runs a tool.

    Args:
        jobs: Those that stand for subagents count, with all the agents below them.
        sessions: More of them, by name.
    """
    conversations = core.service(Conversations)

    def has_stopped(agent: Conversation) -> bool:
        return not conversations.has_loop(agent) or agent.loop_epoch == agent.interruptions

    tops = [job.spec.agent for job in core.entities.all(Job, jobs) if job.spec.agent]
    names = dict.fromkeys(name for top in (*tops, *sessions) for name in conversations.within(top))
    with move_on_after_real(CANCEL_PATIENCE_S):
        for name in names:
            await conversations.until(name, has_stopped)
    lines = []
    for name in names:
        if not has_stopped(conversations.peek(name)):
            lines.append(f"{name} has not stopped yet, so its tool call may still be running.")
        elif tools := conversations.left_running.get(name):
            lines.append(f"{name} left its {running_on(tools)}")
    rest = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"The same holds for {rest:,} more agents."] * (rest > 0)
