"""An agent's copy of its transcript, kept between requests so that none reads it all again."""

from collections.abc import Iterable

from callboard.agents.conversations.ops import read_transcript
from callboard.agents.conversations.showing import blank_message
from callboard.agents.conversations.values import Message, ToolCall
from callboard.agents.models.model import size_of
from callboard.client.client import Client

_MOST_KEPT, _MOST_CHARS = 256, 64 << 20


async def read_all(
    client: Client, session: str, start: int = 0, id: str | None = None
) -> list[Message]:
    """A transcript from position `start` to its end. `id` is as for `read_transcript`."""
    found = list[Message]()
    while page := await client.call(
        read_transcript(session=session, start=start + len(found), id=id)
    ):
        found += page
    return found


class TranscriptCopy:
    """The start of a transcript, which only ever grows at its end."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.call_ids: set[str] = set()
        self.chars = 0

    def extend(self, messages: Iterable[Message]) -> None:
        """A message may have been saved by a process that did not know one of our secrets."""
        for message in map(blank_message, messages):
            self.messages.append(message)
            self.call_ids.update(call.id for call in message.calls)
            self.chars += size_of(message)

    def unanswered(self) -> list[ToolCall]:
        answered = set()
        for message in reversed(self.messages):
            if message.role != "tool":
                return [call for call in message.calls if call.id not in answered]
            answered.add(message.call_id)
        return []


class TranscriptCopies:
    """Those of the sessions that were asked last."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], TranscriptCopy] = {}

    def of(self, session: str, first_message: str | None) -> TranscriptCopy:
        """A pruned transcript begins again, but a message's id is never used twice."""
        if first_message is None:
            return TranscriptCopy()
        history = self._kept.pop((session, first_message), None) or TranscriptCopy()
        chars = sum(each.chars for each in self._kept.values())
        while len(self._kept) >= _MOST_KEPT or chars > _MOST_CHARS:
            chars -= self._kept.pop(next(iter(self._kept))).chars
        self._kept[session, first_message] = history
        return history
