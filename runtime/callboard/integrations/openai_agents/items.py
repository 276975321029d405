"""The SDK's items, which are those of the Responses API, as our messages, and back."""

import json
from collections.abc import Iterable
from typing import Any

import agents

from callboard.agents.conversations.values import Message, ToolCall, Usage

Item = Any
"""A dict, of one of about thirty shapes."""

_LOCAL_CALLS = (
    "function_call",
    "custom_tool_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
)


def text_of(content: Any) -> str:
    """Of a message's content or a tool's output. A part with no text is named."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else json.dumps(content, default=str)
    texts = ("text", "refusal", "stdout")
    return "\n".join(
        next((part[name] or "" for name in texts if name in part), f"[{part.get('type')}]")
        for part in content
    )


def is_result(item: Item) -> bool:
    return str(item.get("type")).endswith("_output")


def messages_of(items: Iterable[Item]) -> list[Message]:
    """Items of the model's that follow each other are one message."""
    messages, replied = list[Message](), list[Item]()
    for item in items:
        if is_result(item):
            said = Message("tool", text_of(item.get("output", "")), call_id=item.get("call_id"))
        elif item.get("role", "assistant") != "assistant":
            said = Message("user", text_of(item.get("content", "")))
        else:
            replied.append(item)
            continue
        messages += [reply_of(replied), said] if replied else [said]
        replied = []
    return [*messages, reply_of(replied)] if replied else messages


def reply_of(output: list[Item]) -> Message:
    """A call that the provider has answered itself is left out."""
    answered = {item.get("call_id") for item in output if is_result(item)}
    calls = (
        _call_of(item)
        for item in output
        if item.get("type") in _LOCAL_CALLS and item["call_id"] not in answered
    )
    texts = (text_of(item["content"]) for item in output if item.get("role") == "assistant")
    return Message("assistant", "\n".join(texts), tuple(calls))


def _call_of(item: Item) -> ToolCall:
    name = item.get("name") or item["type"].removesuffix("_call")
    given = {each: item[each] for each in ("input", "action", "operation") if each in item}
    return ToolCall(item["call_id"], name, item.get("arguments") or json.dumps(given))


def item_of(news: Message) -> Item:
    if not news.images:
        return {"role": "user", "content": news.text}
    images = (
        {"type": "input_image", "image_url": each.url, "detail": "auto"} for each in news.images
    )
    return {"role": "user", "content": [{"type": "input_text", "text": news.text}, *images]}


def output_of(result: Message) -> Any:
    """What a function tool returns, for the `result` of one of our tools."""
    images = [agents.ToolOutputImage(image_url=each.url) for each in result.images]
    return [agents.ToolOutputText(text=result.text), *images] if images else result.text


def usage_of(usage: Item) -> Usage | None:
    """None if the provider reported none."""
    details = usage.get("input_tokens_details") or {}
    ours = Usage(
        usage.get("input_tokens") or 0,
        usage.get("output_tokens") or 0,
        details.get("cached_tokens") or 0,
        details.get("cache_write_tokens") or 0,
    )
    return ours if ours.total else None
