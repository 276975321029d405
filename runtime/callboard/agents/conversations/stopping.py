"""What is true of an agent's tool calls when it is stopped.

The owner ends a request at once, and the loop hears of that a moment later. Nothing here is saved:
an owner that has lost it says that an outcome is unknown.

An interrupt leaves a line in the transcript. A call that was waiting for approval, or for an
earlier call, is answered "did not run". One that may have begun is answered "outcome unknown".
"""

from functools import partial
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


async def until_stopped(core: Core, sessions: list[str]) -> None:
    """A tool can shield itself from a cancel, so this gives up in the end."""
    conversations = core.service(Conversations)
    with move_on_after_real(CANCEL_PATIENCE_S):
        for name in _with_all_below(conversations, sessions):
            await conversations.until(name, partial(_has_stopped, conversations))


@operation("conversation.await_stopped")
async def await_stopped(core: Core, *, sessions: list[SessionName]) -> None:
    """Wait for cancelled agents, and all below them, to wind up."""
    await until_stopped(core, sessions)


@operation("conversation.still_running")
def still_running(
    core: Core, *, jobs: list[Name] = [], sessions: list[SessionName] = []
) -> list[str]:
    """A sentence on each cancelled agent that still runs a tool.

    Args:
        jobs: Those that stand for subagents count, with all the agents below them.
        sessions: More of them, by name.
    """
    conversations, lines = core.service(Conversations), []
    tops = [job.spec.agent for job in core.entities.all(Job, jobs) if job.spec.agent]
    for name in _with_all_below(conversations, [*tops, *sessions]):
        if not _has_stopped(conversations, conversations.peek(name)):
            lines.append(f"{name} has not stopped yet, so its tool call may still be running.")
        elif tools := conversations.left_running.get(name):
            lines.append(f"{name} left its {running_on(tools)}")
    rest = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"The same holds for {rest:,} more agents."] * (rest > 0)


def _with_all_below(conversations: Conversations, tops: list[str]) -> list[str]:
    return list(dict.fromkeys(name for top in tops for name in conversations.within(top)))


def _has_stopped(conversations: Conversations, agent: Conversation) -> bool:
    return not conversations.has_loop(agent) or agent.loop_epoch == agent.interruptions
