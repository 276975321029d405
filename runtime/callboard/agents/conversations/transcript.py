"""Adding to a transcript and reading it. Each call is answered before anything else is said."""

from collections.abc import Iterator

from callboard.agents.conversations.events import MessageAdded, Turned
from callboard.agents.conversations.showing import blank_message
from callboard.agents.conversations.state import Conversation, StoredMessage, message_key
from callboard.agents.conversations.values import IMAGE_CHARS, Image, Message, ToolCall
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import some_of
from callboard.sessions.state import Session, parent_of
from callboard.waits.plan import hash_of

UNKNOWN = (
    "Outcome unknown: this call was cut off, and may or may not have taken effect. Check before "
    "you repeat it."
)
NEVER_APPROVED = "This call did not run: it was still waiting for approval when you were stopped."
NEVER_BEGUN = "This call did not run: you were stopped before it began."
_STOPPED = "You were stopped here: "
PAGE = 500
_FRAMING_BYTES = 24
_PAGE_BYTES = 4 << 20


def interruption(reason: str) -> Message:
    """The line that an interrupt leaves."""
    return Message("user", f"{_STOPPED}{reason or 'interrupted'}.", sender="runtime")


def running_on(tools: list[str]) -> str:
    return (
        f"call of {some_of(tools, 5)} still running, in a thread that cannot be stopped. It may "
        "yet take effect, and its result is dropped."
    )


def is_interruption(message: Message) -> bool:
    return message.sender == "runtime" and message.text.startswith(_STOPPED)


def is_ask(message: Message, lineage: str) -> bool:
    """Whether it is from a person, or from the parent of `lineage`."""
    return message.role == "user" and message.sender in (None, f"session:{parent_of(lineage)}")


def check(conversation: Conversation, messages: list[Message]) -> None:
    open_calls = set(conversation.open_calls)
    for message in messages:
        if message.role == "tool" and message.call_id not in open_calls:
            raise InvalidInputError(
                f"No tool call with the id {message.call_id!r} awaits a result."
            )
        if message.calls and (
            message.role != "assistant" or len({c.id for c in message.calls}) < len(message.calls)
        ):
            raise InvalidInputError("Only an assistant message makes calls, each with its own id.")
        answered = {message.call_id}
        open_calls = (
            open_calls - answered if message.role == "tool" else {c.id for c in message.calls}
        )


def append(core: Core, conversation: Conversation, message: Message) -> None:
    if message.role != "tool":
        close_calls(core, conversation, UNKNOWN)
    id, lineage = core.entities.new_id(StoredMessage), conversation.lineage
    blanked = blank_message(message)
    core.emit(MessageAdded(id, lineage, conversation.session, conversation.length, blanked))
    calls = (
        (message.call_id or "",) if message.role == "tool" else tuple(c.id for c in message.calls)
    )
    texts = (message.text, *(call.name + call.arguments for call in message.calls))
    size = sum(len(text.encode()) + _FRAMING_BYTES for text in texts)
    size += len(message.card.encode()) + IMAGE_CHARS * len(message.images)
    ask = id if is_ask(message, lineage) else None
    is_request = ask is not None and _is_request(conversation, message)
    role, parks, file = message.role, message.parks, message.file
    edited = tuple(edit.path for edit in blanked.edits)
    core.emit(Turned(conversation.id, role, calls, parks, size, ask, file, is_request, edited))


def digest_of(prompt: str, images: tuple[Image, ...]) -> str:
    return hash_of([prompt, *(each.data for each in images)] if images else prompt)


def _is_request(conversation: Conversation, message: Message) -> bool:
    if (request := conversation.request) is None:  # A user's own loop, which opens none.
        return conversation.parked or not conversation.owes_reply
    if request.digest:
        return request.digest == digest_of(message.text, message.images)
    return request.job is not None and conversation.length == conversation.asked_at


def close_calls(core: Core, conversation: Conversation, text: str) -> None:
    for call in list(conversation.open_calls):
        append(core, conversation, Message("tool", text, call_id=call, is_error=True))


def read(
    core: Core, conversation: Conversation, start: int, limit: int = PAGE
) -> list[StoredMessage]:
    """A page from position `start` on. A fork's first messages are its ancestors'."""
    found: list[StoredMessage] = []
    stop, size, lineages = min(conversation.length, start + limit), 0, _lineages(core, conversation)
    for session, upto in (*conversation.forked, (conversation.session, conversation.length)):
        keys = [message_key(session, n) for n in range(start + len(found), min(upto, stop))]
        stored = core.entities.keyed(StoredMessage, lineages[session], keys) if keys else {}
        for key in keys:
            found.append(stored[key])
            if (size := size + stored[key].stored_bytes) > _PAGE_BYTES:
                return found
    return found


def read_on(core: Core, conversation: Conversation, start: int) -> Iterator[StoredMessage]:
    """From position `start` to the end."""
    while page := read(core, conversation, start):
        yield from page
        start += len(page)


def message_at(core: Core, conversation: Conversation, position: int) -> Message:
    return read(core, conversation, position, 1)[0].added.message


def awaiting_results(core: Core, conversation: Conversation) -> list[ToolCall]:
    if not conversation.open_calls:
        return []
    calls = message_at(core, conversation, conversation.whole_length).calls
    return [call for call in calls if call.id in conversation.open_calls]


def _lineages(core: Core, conversation: Conversation) -> dict[str, str]:
    others = {id: core.entities.get(Session, id).lineage for id, _ in conversation.forked}
    return others | {conversation.session: conversation.lineage}
