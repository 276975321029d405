"""Pydantic AI's messages as the transcript's, and a turn's news as its own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as library
from pydantic_ai.usage import RequestUsage, RunUsage

from callboard.agents.conversations.values import Message, ToolCall, Usage
from callboard.integrations.news import Turn


def text_of(content: Any) -> str:
    """Of a prompt, in which a file is only named."""
    if content is None or isinstance(content, str):
        return content or ""
    texts = (each.content if isinstance(each, library.TextContent) else each for each in content)
    return "\n".join(each if isinstance(each, str) else f"[{each.kind}]" for each in texts)


def result_text(result: Any) -> str:
    value = result.return_value if isinstance(result, library.ToolReturn) else result
    return library.ToolReturnPart("", value, tool_call_id="").model_response_str()


def reply_of(response: library.ModelResponse) -> Message:
    calls = (
        ToolCall(c.tool_call_id, c.tool_name, c.args_as_json_str()) for c in response.tool_calls
    )
    return Message("assistant", response.text or "", tuple(calls))


def usage_of(usage: RequestUsage | RunUsage) -> Usage:
    return Usage(
        usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens
    )


def said_in(parts: Iterable[library.ModelRequestPart]) -> Iterator[Message]:
    for part in parts:
        if isinstance(part, library.ToolReturnPart):
            text, failed = part.model_response_str(wrap_if_error=False), part.outcome != "success"
            yield Message("tool", text, call_id=part.tool_call_id, is_error=failed)
        elif isinstance(part, library.UserPromptPart):
            yield Message("user", text_of(part.content))
        elif isinstance(part, library.RetryFeedbackPart):
            yield Message("user", part.model_response(), sender="runtime")


def transcript_of(history: Iterable[library.ModelMessage]) -> Iterator[Message]:
    for message in history:
        if isinstance(message, library.ModelResponse):
            yield reply_of(message)
        else:
            yield from said_in(message.parts)


def parts_of(turn: Turn) -> list[library.ModelRequestPart]:
    return [library.UserPromptPart(_content(each)) for each in turn.news]


def _content(message: Message) -> Any:
    return [message.text, *images_of(message)] if message.images else message.text


def images_of(message: Message) -> list[library.BinaryContent]:
    return [library.BinaryContent.from_data_uri(each.url) for each in message.images]


def after(turn: Turn, history: list[library.ModelMessage]) -> list[library.ModelMessage]:
    """`history` ends with the request that is about to be sent."""
    last = history[-1]
    assert isinstance(last, library.ModelRequest)
    if not turn.replaces:
        return [*history[:-1], replace(last, parts=[*last.parts, *parts_of(turn)])]
    parts = (part for each in history for part in each.parts)
    system = [each for each in parts if isinstance(each, library.SystemPromptPart)]
    return [replace(last, parts=[*system, *parts_of(turn)])]
