"""What a summariser reads of a transcript: the last brief and people's words whole, then work."""

from collections.abc import Sequence

from callboard.agents.conversations.transcript import is_ask
from callboard.agents.conversations.values import Message
from callboard.kernel.text import count

_MOST_PARTS = 16  # Calls in which a summariser reads people's words.
_LEAST_CHARS = 400
_GAP_CHARS = 30


def render(message: Message) -> str:
    who = "tool result" if message.role == "tool" else message.sender or message.role
    calls = (f"calls {call.name}({call.arguments})" for call in message.calls)
    return "\n".join([f"[{who}] {message.text}".rstrip() + images_in(message), *calls])


def images_in(message: Message) -> str:
    return f" [with {count(len(message.images), 'image')}]" if message.images else ""


def cut(text: str, limit: int) -> str:
    half = (limit - len("\n[...]\n")) // 2
    return text if len(text) <= limit else f"{text[:half]}\n[...]\n{text[-half:]}"


def parts(messages: Sequence[Message], session: str, turns: int | None, room: int) -> list[str]:
    """The record, in as many parts as it takes to read in order all that must be read whole.

    Each but the first leaves a third of `room` for the notes on those before it.
    """
    asks = [place for place, message in enumerate(messages) if is_ask(message, session)]
    start = asks[-turns] if turns and len(asks) > turns else 0
    whole = {place: render(messages[place]) for place in (0, *asks)}
    said, early = "\n\n".join(whole.values()), list[str]()
    if len(said) + _GAP_CHARS * len(whole) > room * 3 // 4:
        room = room * 2 // 3
        said = cut(said, room * _MOST_PARTS)
        early = [said[at : at + room] for at in range(0, len(said), room)]
        # The work still needs its requests, to show what it was for.
        whole = {place: cut(whole[place], room // 10) for place in asks[-3:] if place >= start}
    room -= sum(len(text) + _GAP_CHARS for text in whole.values()) + _GAP_CHARS
    work = [place for place in range(start, len(messages)) if place not in whole]
    return [*early, _joined(whole | _work(messages, work, room), len(messages))]


def latest(messages: Sequence[Message], room: int) -> str:
    """The end of the record, without a brief that it began with."""
    places = [place for place, each in enumerate(messages) if each.sender != "handoff"]
    return _joined(_work(messages, places, room), len(messages))


def _work(messages: Sequence[Message], places: list[int], room: int) -> dict[int, str]:
    """Answers first, so that a long request does not hide those before it; then the latest."""
    limit = max(_LEAST_CHARS, min(2 * room // max(1, len(places)), room // 2))
    answers = [n for n in places if messages[n].role == "assistant" and not messages[n].calls]
    kept = dict[int, str]()
    for candidates, floor in ((answers, room // 2), (places, 0)):
        for place in reversed(candidates):
            if place not in kept:
                text = cut(render(messages[place]), limit)
                if room - len(text) - _GAP_CHARS < floor:
                    break
                kept[place], room = text, room - len(text) - _GAP_CHARS
    return kept


def _joined(texts: dict[int, str], length: int) -> str:
    lines, expected = list[str](), 0
    for place in (*sorted(texts), length):
        if place > expected:
            lines.append(f"[{place - expected} messages left out]")
        if place < length:
            lines.append(texts[place])
        expected = place + 1
    return "\n\n".join(lines)
