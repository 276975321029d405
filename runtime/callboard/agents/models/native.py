"""`Message.native`: what a provider wants back with its reply.

It gives thoughts whole, but only places for text and calls, since secrets are blanked in those.
"""

import json
from typing import Any

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart

from callboard.agents.conversations.values import Message

Json = dict[str, Any]
_OF_A_PART = ("id", "signature", "provider_name", "provider_details")
_OF_A_RESPONSE = ("model_name", "provider_name", "provider_url", "canonical_system")


def write(response: ModelResponse, maker: str) -> str | None:
    layout = []
    for part in response.parts:
        place = {"kind": part.part_kind, **_fields(part, _OF_A_PART)}
        if isinstance(part, ThinkingPart):
            layout.append(place | {"content": part.content})
        elif isinstance(part, TextPart):
            layout.append(place | {"chars": len(part.content)})
        elif isinstance(part, ToolCallPart):
            layout.append(place)
    if all(place.keys() <= {"kind", "chars"} for place in layout):
        return None
    origin = _fields(response, _OF_A_RESPONSE)
    return json.dumps({"maker": maker, "parts": layout, "origin": origin}, default=str)


def read(message: Message, maker: str, system: str) -> tuple[list[Json], Json]:
    """The places of its parts, and its origin. There are none unless `maker` made it."""
    try:
        kept = json.loads(message.native or "{}")
    except ValueError:  # `session.record` takes any text.
        return [], {}
    if not isinstance(kept, dict) or kept.get("maker") != maker:
        return [], {}
    if "parts" in kept:
        return kept["parts"], kept["origin"]
    origin = {"provider_name": system}
    return [place | origin for place in _from_format_1(kept, len(message.text))], origin


def _fields(source: object, names: tuple[str, ...]) -> Json:
    return {name: value for name in names if (value := getattr(source, name, None))}


def _from_format_1(kept: Json, chars: int) -> list[Json]:
    """That had Anthropic's `blocks`, or the `fields` and `calls` of Chat Completions."""
    if "blocks" in kept:
        return [_from_block(block) for block in kept["blocks"]]
    fields = kept.get("fields", {}).items()
    return [
        *({"kind": "thinking", "id": k, "content": v} for k, v in fields if isinstance(v, str)),
        {"kind": "text", "chars": chars},
        *({"kind": "tool-call", "provider_details": extra} for extra in kept.get("calls", ())),
    ]


def _from_block(block: Json) -> Json:
    match block:
        case {"type": "thinking", "signature": signature}:
            return {"kind": "thinking", "content": block["thinking"], "signature": signature}
        case {"type": "redacted_thinking", "data": data}:
            return {"kind": "thinking", "content": "", "id": block["type"], "signature": data}
        case {"chars": chars}:
            return {"kind": "text", "chars": chars}
    return {"kind": "tool-call"}
