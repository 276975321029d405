"""Anthropic's Messages API.

Some models bind each thinking block to all that came before it, the card of that turn included.
So the card is kept with the block, and once a model has refused a block for that reason, it is
sent the old cards in their places. Blocks that are stale even so, it is asked to drop.
"""

import json
from typing import Literal

from callboard.agents.conversations.values import Message, ToolCall, Usage
from callboard.agents.models import replay
from callboard.agents.models.endpoint import Assembly, EndpointModel, count
from callboard.agents.models.model import Completion, Prompt
from callboard.agents.models.replay import Json

_CACHED = {"cache_control": {"type": "ephemeral"}}
_BINDS = "bound to a different conversation"
_THOUGHTS = ("thinking", "redacted_thinking")
_STOPS: dict[str, Literal["length", "refusal"]] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class AnthropicModel(EndpointModel):
    """A model behind Anthropic's Messages API.

    Args:
        name: As the provider spells it.
        base_url: By default ANTHROPIC_BASE_URL, or else the provider's own.
        api_key: By default ANTHROPIC_API_KEY. With a `base_url` of your own, none is needed.
        prices: Without them, costs are unknown.
        max_output: The most tokens in one reply.

    Raises:
        CallboardError: An argument is not valid, or the SDK is not installed.
    """

    provider = "anthropic"
    _HOME, _PATH, _CLIENT = "https://api.anthropic.com", "/v1/messages", "AsyncAnthropic"
    _HTTP_CLIENT = "DefaultAsyncHttpxClient"

    def _request(self, prompt: Prompt) -> Json:
        body: Json = {"model": self.name, "messages": self._turns(prompt), "stream": True}
        body["max_tokens"] = prompt.max_output or self.max_output
        if prompt.system:
            body["system"] = [_text(prompt.system) | _CACHED]
        if prompt.tools:
            body["tools"] = [tool.as_anthropic() for tool in prompt.tools]
        if prompt.effort == "none":
            return body | {"thinking": {"type": "disabled"}}
        if prompt.effort:
            body["thinking"] = {"type": "adaptive"}
            body["output_config"] = {
                "effort": "low" if prompt.effort == "minimal" else prompt.effort
            }
        if _BINDS in self._learnt:
            binding = {"prefix_mismatch_behavior": "drop_block"}
            body["thinking"] = {"type": "adaptive", "block_binding": binding}
        return body

    def _turns(self, prompt: Prompt) -> list[Json]:
        turns: list[Json] = []

        def say(role: str, *blocks: Json) -> None:
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += blocks

        for message in prompt.messages:
            if message.role == "assistant":
                kept = self._kept(message) if prompt.effort != "none" else {}
                if kept.get("card") and _BINDS in self._learnt:
                    say("user", _text(kept["card"]))
                say("assistant", *_blocks(message, kept.get("blocks", [])))
            else:
                say("user", _result(message) if message.role == "tool" else _text(message.text))
        # The last mark writes the cache. The one before reads what the last request wrote, which
        # a large batch of calls would put further back than the provider looks.
        for turn in [turn for turn in turns if turn["role"] == "user"][-2:]:
            turn["content"][-1] |= _CACHED
        if prompt.card:
            say("user", _text(prompt.card))
        return turns

    def _headers(self, body: Json) -> dict[str, str]:
        binds = "block_binding" in body.get("thinking", {})
        return {"anthropic-beta": "thinking-binding-controls-2026-08-01"} if binds else {}

    def _learn(self, refusal: str) -> None:
        if _BINDS in refusal:
            self._learnt.add(_BINDS)

    def _assembly(self, prompt: Prompt) -> Assembly:
        return _Events(prompt.card)


def _text(text: str) -> Json:
    return {"type": "text", "text": replay.text_of(text)}


def _result(message: Message) -> Json:
    id, text = replay.id_of(message.call_id), replay.text_of(message.text)
    return {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": message.is_error}


def _blocks(message: Message, layout: list[Json]) -> list[Json]:
    """The layout gives thoughts whole, but only places for text and calls, which get redacted."""
    text, blocks = message.text, []
    calls = [
        {"type": "tool_use", "id": replay.id_of(call.id), "name": replay.name_of(call)}
        | {"input": replay.arguments_of(call)}
        for call in message.calls
    ]
    for place in layout:
        if place["type"] in _THOUGHTS:
            blocks.append(place)
        elif place["type"] == "tool_use":
            blocks.append(calls.pop(0))
        else:
            part, text = text[: place["chars"]], text[place["chars"] :]
            blocks += [_text(part)] if part.strip() else []
    if text.strip():  # No text may follow a call.
        first_call = next((n for n, b in enumerate(blocks) if b["type"] == "tool_use"), len(blocks))
        blocks.insert(first_call, _text(text))
    return blocks + calls or [_text("")]


class _Events:
    def __init__(self, card: str) -> None:
        self.ended = False
        self._card, self._reason = card, ""
        self._blocks: list[Json] = []
        self._indexed: dict[int | None, Json] = {}
        self._usage: Json = {}

    def add(self, event: Json) -> str:
        match event.get("type"):
            case "message_start":
                self._count(event["message"])
            case "content_block_start":
                self._indexed[event.get("index")] = event["content_block"]
                return self._start(event["content_block"])
            case "content_block_delta":
                block, delta = (
                    self._indexed.get(event.get("index"), self._blocks[-1]),
                    event["delta"],
                )
                for field in ("text", "thinking", "signature", "partial_json"):
                    if delta.get(field):
                        block[field] = (block.get(field) or "") + delta[field]
                return str(delta.get("text") or "")
            case "message_delta":
                self._reason = event["delta"].get("stop_reason") or self._reason
                self._count(event)
            case "message_stop":
                self.ended = True
        return ""

    def add_whole(self, reply: Json) -> str:
        self.ended, self._reason = True, reply.get("stop_reason") or ""
        self._count(reply)
        return "".join(map(self._start, reply["content"]))

    def _start(self, block: Json) -> str:
        self._blocks.append(block)
        return str(block.get("text") or "")

    def _count(self, holder: Json) -> None:
        """Counts are running totals, and a later event may leave some out."""
        self._usage |= {name: n for name, n in (holder.get("usage") or {}).items() if n is not None}

    def finish(self) -> tuple[Completion, Json]:
        text, calls, layout = "", [], list[Json]()
        for block in self._blocks:
            if block["type"] == "text":
                text += block["text"]
                layout.append({"type": "text", "chars": len(block["text"])})
            elif block["type"] == "tool_use":
                arguments = block.get("partial_json") or json.dumps(block.get("input") or {})
                calls.append(ToolCall(block.get("id") or "", block.get("name") or "", arguments))
                layout.append({"type": "tool_use"})
            elif block["type"] in _THOUGHTS and (block.get("signature") or block.get("data")):
                layout.append(block)
        fresh, output, read, written = (
            count(self._usage.get(f"{kind}_tokens"))
            for kind in ("input", "output", "cache_read_input", "cache_creation_input")
        )
        usage = Usage(fresh + read + written, output, read, written)
        message = Message("assistant", text, tuple(calls))
        thought = any(place["type"] in _THOUGHTS for place in layout)
        kept = {"blocks": layout, "card": self._card} if thought else {}
        return Completion(message, usage, _STOPS.get(self._reason, "end")), kept
