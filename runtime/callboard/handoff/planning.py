"""A successor presents its plan first, and that plan must not be taken for its answer."""

from collections.abc import Sequence

from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Message
from callboard.handoff.unread import last_turn
from callboard.kernel.core import Core

_PLAN = (
    " Before you act, say briefly what you take the state to be and what your plan is. Then begin "
    "on it in the same reply"
)
_UNFINISHED = f"{_PLAN}, as the request is unfinished."
_OTHERWISE = f"{_PLAN}: one with no tool call is taken as your final answer."
CARRY_ON = Message(
    "user",
    "Carry on with the request now. If nothing is left to do, give your whole final answer.",
    sender="runtime",
)


def instruction(core: Core, retiring: Conversation) -> str:
    """Empty just after a plan, or plans and handoffs could alternate for ever."""
    if was_told_to_carry_on(core, retiring):
        return ""
    return _UNFINISHED if retiring.request else _OTHERWISE


def was_told_to_carry_on(core: Core, conversation: Conversation) -> bool:
    return any(each.added.message == CARRY_ON for each in last_turn(core, conversation))


def is_due(messages: Sequence[Message], *, carried: bool) -> bool:
    """Whether the next reply is a plan for an unfinished request. A `carried` turn is no reply."""
    asked = any(m.sender == "handoff" and m.text.endswith(_UNFINISHED) for m in messages[1:2])
    return asked and sum(message.role == "assistant" for message in messages) == carried
