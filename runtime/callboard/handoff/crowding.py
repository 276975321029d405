"""Stops an agent whose context is mostly what no compaction or handoff can remove."""

from collections.abc import Sequence

from callboard.agents.conversations.context import BYTES_A_TOKEN
from callboard.agents.conversations.values import Message
from callboard.agents.driver import DriverContext
from callboard.agents.models.model import ContextTooLongError, size_of

_MOST_IN_A_ROW = 3
_MOST_GUESSED_IN_A_ROW = 10
_TOO_SOON_STEPS = 2
_CROWDED = 0.75  # Of the tokens at which room is made.


class Crowding:
    def __init__(self) -> None:
        self.steps = 0
        """Since room was last made."""
        self._in_a_row = 0

    def check(self, fixed: dict[str, int], full_at: int, *, is_guess: bool) -> None:
        """Before making room. Large results may need that at every step, and are no fault.

        `fixed` is a guess where we see only part of what the agent's context holds.
        """
        most = _MOST_GUESSED_IN_A_ROW if is_guess else _MOST_IN_A_ROW
        is_crowded = sum(fixed.values()) >= _CROWDED * full_at
        so_far = self._in_a_row if self.steps <= _TOO_SOON_STEPS else 0
        self._in_a_row, self.steps = so_far + 1 if is_crowded else 0, 0
        if self._in_a_row > most:
            raise ContextTooLongError(
                f"The context has filled again at once, {most} times in a row. It is "
                f"full at {full_at:,} tokens, and about {sum(fixed.values()):,} cannot be "
                f"compacted. {largest(fixed)} Shorten that, or use a larger window."
            )


def fixed_parts(
    context: DriverContext, card: str, seen: Sequence[Message], overhead: int, counted: int = 0
) -> dict[str, int]:
    """The tokens of each part of a prompt that has the messages `seen`, and was `counted`."""
    tools = {name: _tokens(repr(tool.schema)) for name, tool in context.tools.tools.items()}
    most = max(tools, key=tools.__getitem__, default="")
    given = {
        "the instructions": _tokens(context.agent.instructions),
        f"the descriptions of the tools, above all {most}": sum(tools.values()),
    }
    brief = sum(_tokens(each.text) for each in seen[:1] if each.sender == "handoff")
    said = sum(_tokens(each.text) + (size_of(each) - len(each.text)) // 3 for each in seen)
    ahead = max(overhead, counted - said - _tokens(card))
    scale = min(1, ahead / max(1, sum(given.values())))
    return {name: int(tokens * scale) for name, tokens in given.items()} | {
        "the rest of the system prompt": max(0, ahead - sum(given.values())),
        "the context card, with the pins and todos": _tokens(card),
        "the brief, with the request and the pins": brief,
    }


def largest(fixed: dict[str, int]) -> str:
    name = max(fixed, key=fixed.__getitem__)
    return f"The largest part is {name}, at about {fixed[name]:,} tokens."


def _tokens(text: str) -> int:
    return int(len(text.encode(errors="replace")) / BYTES_A_TOKEN)
