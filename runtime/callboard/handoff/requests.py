"""The part of a brief that holds what people have said: verbatim, as far as it fits.

The current request has about a quarter of the window. The messages before it have a tenth, as do
those since. A subagent's parent counts as a person.
"""

from collections.abc import Iterator

from callboard.agents.conversations.events import MessageAdded
from callboard.agents.conversations.state import Conversation, StoredMessage
from callboard.handoff.record import images_in
from callboard.handoff.unread import where
from callboard.kernel.core import Core
from callboard.kernel.ids import number_of

_LEAST_CHARS = 120  # Less of a message than this says nothing.
_ROW_CHARS, _POINTER_CHARS = 14, 75
_FINISHED = "[finished] "
_ABOUT_EARLIER = "Do not do a finished one again. Rules and preferences in them still bind."


def words_room(window: int) -> int:
    """Characters for the messages before the current request, and as many for those since."""
    return window // 3


def sections(core: Core, conversation: Conversation, window: int, room: int) -> Iterator[str]:
    memory = conversation.memory
    ids = list(dict.fromkeys([*filter(None, [memory.request]), *memory.asks]))
    found = {each.id: each.added for each in core.entities.scan(StoredMessage, ids)}
    if memory.request not in found:
        return
    text = _verbatim(found[memory.request], max(room, window))
    note = "\n\n(It has been answered, and is finished.)" if memory.answered else ""
    yield f"## Goal: the current request, verbatim\n{text}{note}"
    asks, number = [id for id in memory.asks if id in found], number_of(memory.request)
    left_out = memory.asked - 1
    for heading, others in (
        ("Said since", [id for id in asks if number_of(id) > number]),
        (f"Earlier requests\n{_ABOUT_EARLIER}", [id for id in asks if number_of(id) < number]),
    ):
        lengths = {id: len(found[id].message.text) for id in others}
        limits = _share_out(lengths, max(room, words_room(window)))
        rows = [
            f"- {_FINISHED * (id in memory.finished)}{_verbatim(found[id], limits[id])}"
            for id in others
            if id in limits
        ]
        if rows:
            left_out -= len(rows)
            yield "\n".join([f"## {heading}", *rows])
    if left_out:
        sender = found[memory.request].message.sender or "user"
        yield f'Other messages to you: {left_out:,}. See transcript_read(grep="[{sender}]").'


def _share_out(lengths: dict[str, int], room: int) -> dict[str, int]:
    """How much of each to show. Short ones, as rules are, come whole; long ones share the rest."""
    limits, waiting = dict[str, int](), list[str]()
    for id in sorted(lengths, key=lambda id: (lengths[id], -number_of(id))):
        if lengths[id] + _ROW_CHARS <= room:
            limits[id], room = lengths[id], room - lengths[id] - _ROW_CHARS
        else:
            waiting.append(id)
    latest = sorted(waiting, key=number_of, reverse=True)[: room // (_LEAST_CHARS + _POINTER_CHARS)]
    return limits | {id: room // len(latest) - _POINTER_CHARS for id in latest}


def _verbatim(added: MessageAdded, limit: int) -> str:
    text = added.message.text
    rest = f"\n[{len(text) - limit:,} more characters: {where(added)}]" * (len(text) > limit)
    return text[:limit] + rest + images_in(added.message)
