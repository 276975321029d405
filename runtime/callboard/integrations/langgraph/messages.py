"""LangChain's messages as a transcript has them, and as a workflow's step stores them."""

import uuid
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

import orjson
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command

from callboard.agents.conversations.values import Message, ToolCall, Usage
from callboard.checkpoints.pieces import pack, unpack
from callboard.integrations.run import Turn
from callboard.kernel import api_keys
from callboard.kernel.text import encodable

_NEWS = "callboard-"
"""Begins the id of each message that comes from the session."""
_serde = JsonPlusSerializer()


def dump(value: object) -> str:
    return pack(*_serde.dumps_typed(value), api_keys.known())


def load(stored: str) -> Any:
    return _serde.loads_typed(unpack(stored))


# For the transcript


def ours(messages: Iterable[BaseMessage]) -> list[Message]:
    return [_ours(each) for each in messages if not isinstance(each, SystemMessage)]


def _ours(message: BaseMessage) -> Message:
    text = encodable(str(message.text))
    if isinstance(message, ToolMessage):
        is_error = message.status == "error"
        return Message("tool", text, call_id=message.tool_call_id, is_error=is_error)
    if not isinstance(message, AIMessage):
        return Message("user", text)
    calls = [(it["id"], it["name"], _json(it["args"])) for it in message.tool_calls]
    calls += [(it["id"], it["name"] or "", it["args"] or "") for it in message.invalid_tool_calls]
    return Message("assistant", text, tuple(ToolCall(id or "", *rest) for id, *rest in calls))


def _json(arguments: object) -> str:
    return orjson.dumps(arguments, default=str).decode()


def usage_of(message: AIMessage) -> Usage | None:
    if not (usage := message.usage_metadata):
        return None
    details = usage.get("input_token_details") or {}
    cached, written = details.get("cache_read") or 0, details.get("cache_creation") or 0
    return Usage(usage["input_tokens"], usage["output_tokens"], cached, written)


def result_in(outcome: object, call_id: str) -> Message | None:
    """A tool gives its result as a message, or among the updates of its commands."""
    for each in outcome if isinstance(outcome, list) else [outcome]:
        if isinstance(each, ToolMessage) and each.tool_call_id == call_id:
            return _ours(each)
        update = each.update if isinstance(each, Command) else None
        if isinstance(update, dict) and (found := result_in(update.get("messages"), call_id)):
            return found
    return None


def said_since(messages: Sequence[BaseMessage], prompt_id: str | None) -> list[Message]:
    """What the graph has added after the last thing that the session already knows of."""

    def is_new(message: BaseMessage) -> bool:
        id = message.id or ""
        return not (isinstance(message, AIMessage) or id.startswith(_NEWS) or id == prompt_id)

    return ours(reversed(list(takewhile(is_new, reversed(messages)))))


# For the graph


def content_of(message: Message) -> str | list[Any]:
    images = [
        {"type": "image", "base64": each.data, "mime_type": each.media_type}
        for each in message.images
    ]
    return [{"type": "text", "text": message.text}, *images] if images else message.text


def update_for(turn: Turn, history: Sequence[BaseMessage]) -> list[Any]:
    """What to write to the graph's `messages`."""
    news = [HumanMessage(content_of(each), id=f"{_NEWS}{uuid.uuid4()}") for each in turn.news]
    if not turn.replaces:
        return news
    system = [each for each in history if isinstance(each, SystemMessage)]
    return [RemoveMessage(REMOVE_ALL_MESSAGES), *system, *news]


def after(update: list[Any], history: Sequence[Any]) -> list[AnyMessage]:
    """The history once `update` has been written to it."""
    replaces = bool(update) and isinstance(update[0], RemoveMessage)
    return update[1:] if replaces else [*history, *update]
