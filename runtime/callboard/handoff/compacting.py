"""What a model is sent of a compacted transcript, and where to cut one."""

from collections.abc import Sequence
from dataclasses import replace

from callboard.agents.conversations.context import BYTES_A_TOKEN
from callboard.agents.conversations.values import Message
from callboard.agents.models.model import size_of
from callboard.handoff.moving import Situation

_KEEP, _KEEP_AT_MOST = 0.16, 0.3  # Shares of the window, less the fixed prompt.
_TRIMMED_CHARS = 400


def view(messages: Sequence[Message], situation: Situation) -> Sequence[Message]:
    """What the model is sent of a transcript."""
    if not (situation.trimmed or situation.summary):
        return messages
    summary = [Message("user", situation.summary, sender="handoff")] if situation.summary else []
    old = map(_trim, messages[situation.cut : situation.trimmed])
    return [*summary, *old, *messages[max(situation.cut, situation.trimmed) :]]


def _trim(message: Message) -> Message:
    if message.role == "tool" and message.images:
        message = replace(message, text=f"{message.text}\n[images trimmed]", images=())
    if message.role != "tool" or len(message.text) <= _TRIMMED_CHARS:
        return message
    return replace(message, text=f"{message.text[:250]}\n[trimmed]\n{message.text[-100:]}")


def newest_turns(messages: Sequence[Message], cut: int, room: int) -> int:
    """Where the part to keep begins: at an assistant message, so no call loses its result."""
    start, tokens = len(messages), 0.0
    for place in range(len(messages) - 1, cut - 1, -1):
        tokens += size_of(messages[place]) / BYTES_A_TOKEN
        if tokens > room * (_KEEP if start < len(messages) else _KEEP_AT_MOST):
            break
        if messages[place].role == "assistant":
            start = place
    return start
