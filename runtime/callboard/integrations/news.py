"""What a loop that keeps its own history must add to it, to match the session's. No I/O."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from zlib import crc32

from attrs import Factory, define, frozen

from callboard.agents.conversations.values import Message
from callboard.agents.models.model import NO_CARD
from callboard.kernel import api_keys, secrets
from callboard.kernel.text import encodable

MOST_CHARS = 1 << 20
"""Of one message in the transcript. The loop's own history has it whole."""
_MOST_EARLIER = 10_000
LOOP = "loop"
"""The sender of what the loop itself tells its model, which is no news to it."""


@frozen
class Turn:
    """What to do to the history before the next model call."""

    news: list[Message] = Factory(list)
    """User messages to add at its end, for good: wake-ups, mail, and a card that has changed."""
    replaces: bool = False
    """Drop all the rest but the system prompt. The news then begins with a brief."""


@define
class Bookmark:
    """How much of the session the loop has been given. Each turn's record holds one."""

    brief: int = 0
    """A digest of the brief that the context begins with."""
    length: int | None = None
    card: int = crc32(NO_CARD.encode())

    def advance(self, context: Sequence[Message], card: str, echoes: Iterable[str]) -> Turn:
        """`echoes` are the texts that the loop began with, such as its prompt."""
        has_brief = bool(context) and context[0].sender == "handoff"
        brief = crc32(context[0].text.encode()) if has_brief else 0
        if (start := self.length) is None:
            start = len(context) - len(since_last_reply(context))
            replaces = has_brief and not start
        else:
            replaces = has_brief and (brief != self.brief or len(context) < start)
        if replaces:
            # A turn that a handoff has carried along has results, which no call would lead to.
            said = (each for each in context if each.role != "assistant")
            news = [Message("user", m.text, sender=m.sender, images=m.images) for m in said]
            self.card = Bookmark().card
        else:
            told = [m for m in context[start:] if m.role == "user" and m.sender != LOOP]
            news = _without(echoes, told)
        if (digest := crc32((card := card or NO_CARD).encode())) != self.card:
            news.append(Message("user", card, sender="runtime"))
        self.brief, self.length, self.card = brief, len(context), digest
        return Turn(news, replaces)


def since_last_reply(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda each: each.role != "assistant", reversed(messages)))[::-1]


def _without(echoes: Iterable[str], messages: list[Message]) -> list[Message]:
    for text in echoes:
        saved = encodable(secrets.blank(api_keys.redact(text))).strip()
        found = (n for n, each in enumerate(messages) if each.text.strip() == saved)
        if (place := next(found, None)) is not None:
            del messages[place]
    return messages


def bounded(message: Message) -> Message:
    if len(message.text) <= MOST_CHARS:
        return message
    return replace(message, text=message.text[:MOST_CHARS])


def fitting(messages: Sequence[Message], open_calls: Container[str | None] = ()) -> list[Message]:
    """Those that a transcript takes. A result must answer a call that is still open."""
    kept, answered = list[Message](), set[str | None]()
    for message in messages[-_MOST_EARLIER:]:
        if message.role != "tool":
            open_calls, answered = {call.id for call in message.calls if call.id}, set()
        elif message.call_id in open_calls and message.call_id not in answered:
            answered.add(message.call_id)
        else:
            continue
        kept.append(bounded(message))
    return kept
