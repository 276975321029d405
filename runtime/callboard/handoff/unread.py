"""What has come since the model last spoke, which a new context would otherwise never show it."""

from collections.abc import Iterator

from callboard.agents.conversations import transcript
from callboard.agents.conversations.events import MessageAdded
from callboard.agents.conversations.excerpts import quoted
from callboard.agents.conversations.state import Conversation, StoredMessage
from callboard.agents.conversations.steps import GO_ON
from callboard.agents.conversations.values import MOST_IMAGES, Image, Message, ToolCall
from callboard.kernel.core import Core
from callboard.kernel.secrets import brief as line

_SHARE = 0.6  # Characters for each token of the window.
_LEAST_CHARS = 200
_SAY_AGAIN = "Your last reply was cut off at the output limit. Give it again from its start."


def last_turn(core: Core, conversation: Conversation) -> Iterator[StoredMessage]:
    """From the last assistant message on; with none, from the start."""
    return transcript.read_on(core, conversation, conversation.last_said)


def where(added: MessageAdded) -> str:
    return f'transcript_read(session="{added.session}", start={added.position})'


def images(core: Core, conversation: Conversation) -> tuple[Image, ...]:
    """The latest that the model has not seen. A brief is text, and cannot hold them."""
    said = (each.added.message for each in last_turn(core, conversation))
    return tuple(image for message in said for image in message.images)[-MOST_IMAGES:]


def write(core: Core, conversation: Conversation, window: int, *, in_place: bool) -> str:
    """Bounded by the window, however many and however long the messages are."""
    if not conversation.owes_reply:
        return ""
    said, fresh = Message("assistant"), list[MessageAdded]()
    in_brief = (conversation.memory.request, *conversation.memory.asks)
    for each in last_turn(core, conversation):
        if each.added.message.role == "assistant":
            said, fresh = each.added.message, []
        elif each.id not in in_brief and each.added.message.sender != "handoff":
            fresh.append(each.added)
    calls, room = {call.id: call for call in said.calls}, int(window * _SHARE)
    # A digest or a message is news that the model has no call of its own to ask for again.
    fresh.sort(key=lambda added: added.message.role == "tool")
    parts, share = dict[int, str](), max(_LEAST_CHARS, room // max(1, len(fresh)) - _LEAST_CHARS)
    for added in fresh:
        if (added.message.sender, added.message.text) != ("runtime", GO_ON):
            part = _shown(added, calls.get(added.message.call_id or ""), share)
        elif in_place:  # The parts of an answer are joined within a transcript, and not across two.
            part = f"{GO_ON} It ended:\n{quoted(said.text[-share:])}"
        else:
            part = _SAY_AGAIN
        if (room := room - len(part)) < 0 and parts:
            break
        parts[added.position] = part
    shown = [parts[position] for position in sorted(parts)]
    if rest := fresh[len(parts) :]:
        first = min(rest, key=lambda added: added.position)
        shown.append(f"[{len(rest):,} more that you have not read: {where(first)}]")
    return "\n\n".join(shown)


def _shown(added: MessageAdded, call: ToolCall | None, limit: int) -> str:
    text = added.message.text if call is None else quoted(added.message.text)
    if len(text) > limit:
        tail = text[-limit // 3 :]
        text = f"{text[: limit * 2 // 3]}\n[cut: {where(added)}]\n{'> ' * bool(call)}{tail}"
    if call is None:
        return text
    return f"Your call {line(call.name, 40)}({line(call.arguments, 80)}) gave:\n{text}"
