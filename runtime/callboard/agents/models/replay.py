"""Any transcript as the library's messages: another provider's, or one with mistakes in it.

A request only ever extends the last one. Caches match whole messages, and some models refuse their
own thinking unless all that came before it is unchanged. So the card does not move: it is sent
when it has changed, and stays in that place as the `card` of the reply that it led to.
"""

import base64
import hashlib
import json
import re
from collections.abc import Collection
from typing import Any

from attrs import frozen
from pydantic_ai import messages as library

from callboard.agents.conversations.values import Message, ToolCall
from callboard.agents.models import native
from callboard.agents.models.habits import Habit
from callboard.agents.models.model import NO_CARD, Prompt


def new_card(prompt: Prompt) -> str:
    """The card to send last, unless the model has it."""
    last = next((each.card for each in reversed(prompt.messages) if each.card), NO_CARD)
    return card if (card := prompt.card or NO_CARD) != last else ""


@frozen
class Replay:
    maker: str
    """Only reasoning of this maker's is sent back."""
    system: str
    habits: Collection[Habit]
    any_id: bool
    """Some compatible servers put meaning in their ids, and want them back as they were."""

    def of(self, prompt: Prompt) -> list[library.ModelMessage]:
        history: list[library.ModelMessage] = []
        unanswered: list[Message] = []
        names: dict[str | None, str] = {}
        for message in prompt.messages:
            if message.role == "assistant":
                history += [*self._requests(unanswered, message.card, names), self._reply(message)]
                unanswered, names = [], {call.id: _name_of(call) for call in message.calls}
            else:
                unanswered.append(message)
        return history + self._requests(unanswered, new_card(prompt), names)

    def _requests(
        self, messages: list[Message], card: str, names: dict[str | None, str]
    ) -> list[library.ModelMessage]:
        alternates = Habit.ALTERNATES in self.habits
        results: list[library.ModelRequestPart] = []
        said: list[list[Any]] = []
        for message in messages:
            text, images = _text_of(message.text), self._images(message)
            if message.role == "user":
                said.append([text, *images])
                continue
            if alternates and images:  # The library would put them in a user message.
                said, images = [*said, ["The images of that result:", *images]], []
            result = library.ToolReturnPart(
                names.get(message.call_id, "unnamed"),
                [text, *images] if images else text,
                self._id(message.call_id),
                outcome="failed" if message.is_error else "success",
            )
            results.append(result)
        said += [[card]] if card else []
        if alternates and said:
            said = [[item for content in said for item in content]]
        prompts = [library.UserPromptPart(each if each[1:] else each[0]) for each in said]
        if alternates and results and prompts:
            between = library.ModelResponse([library.TextPart("OK")])
            return [library.ModelRequest(results), between, library.ModelRequest(prompts)]
        return [library.ModelRequest([*results, *prompts])] if results or prompts else []

    def _images(self, message: Message) -> list[Any]:
        if Habit.NO_IMAGES in self.habits:
            return ["[An image was left out, as this model cannot take it.]"] * len(message.images)
        return [
            library.BinaryImage(base64.b64decode(image.data), media_type=image.media_type)
            for image in message.images
        ]

    def _reply(self, message: Message) -> library.ModelResponse:
        layout, origin = native.read(message, self.maker, self.system)
        text, calls, parts = message.text, list(message.calls), list[Any]()
        for place in layout:
            kind, chars = place.pop("kind"), place.pop("chars", 0)
            if kind == "thinking":
                parts.append(library.ThinkingPart(**place))
            elif kind == "tool-call":
                parts.append(self._call(calls.pop(0), place))
            else:
                piece, text = text[:chars], text[chars:]
                parts += [library.TextPart(piece, **place)] if piece.strip() else []
        parts += [self._call(call, {}) for call in calls]
        if text.strip() or not (message.text.strip() or message.calls):  # None may follow a call.
            parts.insert(len(parts) - len(message.calls), library.TextPart(_text_of(text)))
        if Habit.REASONS_ALWAYS in self.habits and all(p.part_kind != "thinking" for p in parts):
            blank = library.ThinkingPart("", id="reasoning_content", provider_name=self.system)
            parts.insert(0, blank)
        return library.ModelResponse(parts, **origin)

    def _call(self, call: ToolCall, kept: dict[str, Any]) -> library.ToolCallPart:
        return library.ToolCallPart(_name_of(call), _arguments_of(call), self._id(call.id), **kept)

    def _id(self, id: str | None) -> str:
        """One that the endpoint takes, and the same one each time."""
        fitting = ".+" if self.any_id else r"[\w-]{1,40}"
        if Habit.ALTERNATES in self.habits:
            fitting = "[A-Za-z0-9]{9}"
        if id and re.fullmatch(fitting, id, re.ASCII):
            return id
        return hashlib.sha256(str(id).encode()).hexdigest()[:9]


def _text_of(text: str) -> str:
    """Providers refuse blank content."""
    return text if text.strip() else "(empty)"


def _name_of(call: ToolCall) -> str:
    return re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64] or "unnamed"


def _arguments_of(call: ToolCall) -> dict[str, Any]:
    """An object, as endpoints refuse a whole conversation for one call that has anything else."""
    try:
        parsed = json.loads(call.arguments.strip() or "{}")
        json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"invalid_json": call.arguments}
