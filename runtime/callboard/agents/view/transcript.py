"""A window on a transcript. Long texts are cut, and the rest is read on request."""

from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.agents.conversations import transcript
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation, StoredMessage
from callboard.agents.conversations.values import Image, Message
from callboard.kernel.core import Core
from callboard.kernel.errors import NotFoundError
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.secrets import brief
from callboard.kernel.text import shorten
from callboard.page.news import Telling, tell
from callboard.page.nodes import opening
from callboard.sessions.ops import SessionName
from callboard.sessions.state import Session

_PIECE_CHARS = 200_000
_MOST_CALLS = 100
_DIFF_CHARS = 1 << 16  # For all of a message's.


@frozen
class Paragraph:
    title: str
    """For a tool call or a result, which are folded under it. Empty for what somebody said."""
    gist: str
    text: str
    more_chars: int
    call: int | None
    """Which of the message's calls it is."""
    is_diff: bool = False


@frozen
class Said:
    position: int
    role: str
    """`person`, `agent`, `tool`, `runtime`, `handoff`, or `session` for another agent."""
    speaker: str
    at: float
    failed: bool
    passages: list[Paragraph]
    more_calls: int
    images: int
    """How many it has. `page.image` reads each."""


@frozen
class TranscriptWindow:
    head: str
    """The session whose transcript it is."""
    total: int
    messages: list[Said]


@operation("page.transcript")
def view_transcript(
    core: Core,
    *,
    session: SessionName,
    id: Name | None = None,
    start: Seq | None = None,
    limit: Annotated[int, Field(ge=1, le=100)] = 50,
) -> TranscriptWindow:
    """Messages from position `start` on; with none, the last ones.

    Args:
        id: One of the sessions of its chain; by default the head.
    """
    conversation = core.service(Conversations).as_of(session, id)
    total, shown = conversation.length, list[Said]()
    first = max(0, total - limit) if start is None else start
    stop = min(total, first + limit)
    tools = _tools_called_before(core, conversation, first) if first < stop else {}
    while (position := first + len(shown)) < stop:
        for stored in transcript.read(core, conversation, position, stop - position):
            tools |= {call.id: call.name for call in stored.added.message.calls}
            shown.append(_said(stored, tools))
    return TranscriptWindow(conversation.session, total, shown)


def _tools_called_before(core: Core, conversation: Conversation, start: int) -> dict[str, str]:
    for position in range(start, max(-1, start - _MOST_CALLS - 1), -1):
        message = transcript.message_at(core, conversation, position)
        if message.role != "tool":
            return {call.id: call.name for call in message.calls}
    return {}


def speaker_of(message: Message) -> tuple[str, str]:
    """Its role, and the words that say who it is. Nothing in its text has a say in either."""
    if message.role != "user":
        return ("tool", "Tool") if message.role == "tool" else ("agent", "Agent")
    if message.sender is None:
        return "person", "Person"
    if message.sender == "runtime":
        return "runtime", "Callboard"
    if message.sender == "loop":
        return "runtime", "Its own loop"
    if message.sender == "handoff":
        return "handoff", "Handoff"
    return "session", shorten(f"Agent {message.sender.removeprefix('session:')}")


def _said(stored: StoredMessage, tools: dict[str, str]) -> Said:
    message = stored.added.message
    if message.role == "tool":
        tool = shorten(tools.get(message.call_id or "", "a tool"), 64)
        passages = [_passage(f"Result of {tool}", message.text)]
    else:
        passages = [_passage("", message.text)] if message.text.strip() else []
    for number, call in enumerate(message.calls[:_MOST_CALLS]):
        passages.append(_passage(f"Calls {shorten(call.name, 64)}", call.arguments, number))
    for edit in (edits := message.edits[:_MOST_CALLS]):
        diff = shorten(edit.diff, _DIFF_CHARS // len(edits), "\n[cut]")
        passages.append(Paragraph(f"Edited {brief(edit.path, 120)}", "", diff, 0, None, True))
    position, more_calls = stored.added.position, len(message.calls[_MOST_CALLS:])
    at, failed, images = stored.at, message.is_error, len(message.images)
    return Said(position, *speaker_of(message), at, failed, passages, more_calls, images)


def _passage(title: str, text: str, call: int | None = None) -> Paragraph:
    start = opening(text)
    return Paragraph(title, brief(text, 120) if title else "", start, len(text) - len(start), call)


@frozen
class TextPiece:
    text: str
    next: int | None
    """The offset to go on from. None at the end."""


@operation("page.passage")
def read_passage(
    core: Core,
    *,
    session: SessionName,
    id: Name | None = None,
    position: Seq,
    call: Seq | None = None,
    offset: Seq = 0,
) -> TextPiece:
    """A piece of one message's text, or of the arguments of one of its calls."""
    message = _message_at(core, session, id, position)
    if call is not None and call >= len(message.calls):
        raise NotFoundError(f"That message has no call {call}.")
    text = message.text if call is None else message.calls[call].arguments
    stop = offset + _PIECE_CHARS
    return TextPiece(text[offset:stop], stop if stop < len(text) else None)


@operation("page.name_of")
def read_name(core: Core, *, id: Name) -> str:
    """The name of the chain that has a session such as `session-3`."""
    return core.entities.get(Session, id).lineage


@operation("page.image")
def read_image(
    core: Core, *, session: SessionName, id: Name | None = None, position: Seq, image: Seq
) -> Image:
    """One of a message's images, counted from 0."""
    message = _message_at(core, session, id, position)
    if image >= len(message.images):
        raise NotFoundError(f"That message has no image {image}.")
    return message.images[image]


def _message_at(core: Core, session: str, id: str | None, position: int) -> Message:
    conversation = core.service(Conversations).as_of(session, id)
    if position >= conversation.length:
        raise NotFoundError(f"{session} has no message at position {position}.")
    return transcript.message_at(core, conversation, position)


tell(StoredMessage, Telling(status=lambda _: "added"))
