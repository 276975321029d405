"""The wait of a tool call that is waiting for its jobs, as found after a crash or an interrupt."""

from callboard.agents.conversations.state import Conversation
from callboard.kernel.core import Core
from callboard.kernel.text import some_of
from callboard.waits.plan import hash_of
from callboard.waits.state import Wait


def key_of(conversation: Conversation, call: str, *, unique: bool = False) -> str:
    """A provider may give a call the id of an earlier one, so its message's place counts too.

    An outside agent's call may run before that message is saved, but it has a `unique` id.
    """
    return hash_of([conversation.session, None if unique else conversation.last_said, call])


def wait_of(
    core: Core, conversation: Conversation, call: str, *, unique: bool = False
) -> Wait | None:
    key = key_of(conversation, call, unique=unique)
    return core.entities.keyed(Wait, conversation.lineage, [key]).get(key)


def cut_off(wait: Wait) -> str:
    return (
        f"You were stopped while this call waited for {some_of(wait.spec.leaves, 200)}. That did "
        "not stop the work, so do not start it again: see job_output, or end it with job_cancel."
    )
