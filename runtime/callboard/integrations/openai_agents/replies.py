"""A model's reply as plain JSON for its record, and as the SDK's objects and events again."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from agents import ModelResponse, Usage
from openai.types import responses
from openai.types.responses import Response
from pydantic import BaseModel, TypeAdapter

Reply = dict[str, Any]
"""It has `output` and `usage`, as a response of the Responses API does."""

_USAGE = TypeAdapter(Usage)
_BESIDES = ("response_id", "request_id", "raw_usage", "checkpoint_reason", "end_turn")


def dump_usage(usage: Usage) -> Any:
    return _USAGE.dump_python(usage, mode="json")


def load_usage(stored: Any) -> Usage:
    return _USAGE.validate_python(stored)


def dump(response: ModelResponse) -> Reply:
    reply = {"output": list(map(_plain, response.output)), "usage": dump_usage(response.usage)}
    return reply | {k: v for k in _BESIDES if (v := getattr(response, k)) is not None}


def load(reply: Reply) -> ModelResponse:
    response = ModelResponse([], load_usage(reply["usage"]), None)
    response.output = Response.model_construct(output=reply["output"]).output
    for name in _BESIDES:
        setattr(response, name, reply.get(name))
    return response


def dump_streamed(response: Response, done: list[Any]) -> Reply:
    """Some providers give the output only in the items that were `done` on the way."""
    # It repeats these from the request, and they would be stored again at each turn.
    reply: Reply = _plain(response, "tools", "instructions", "output") | {"tools": []}
    return reply | {"output": list(map(_plain, response.output or done))}


def events_of(reply: Reply) -> Iterator[Any]:
    """For a replay: the events before the last, with each text in one piece."""
    response, numbers = Response.model_construct(**reply), count()

    def event(cls: type[BaseModel], kind: str, **fields: Any) -> Any:
        return cls.model_construct(type=f"response.{kind}", sequence_number=next(numbers), **fields)

    begun = response.model_copy(update={"output": [], "status": "in_progress", "usage": None})
    yield event(responses.ResponseCreatedEvent, "created", response=begun)
    for index, item in enumerate(response.output):
        whole = {"output_index": index, "item": item}
        yield event(responses.ResponseOutputItemAddedEvent, "output_item.added", **whole)
        for place, part in enumerate(item.content if item.type == "message" else ()):
            if part.type == "output_text":
                at = {"item_id": item.id, "output_index": index, "content_index": place}
                text = {"delta": part.text, "logprobs": []}
                yield event(responses.ResponseTextDeltaEvent, "output_text.delta", **at, **text)
        yield event(responses.ResponseOutputItemDoneEvent, "output_item.done", **whole)


def last_event_of(reply: Reply, number: int) -> responses.ResponseCompletedEvent:
    return responses.ResponseCompletedEvent.model_construct(
        type="response.completed",
        sequence_number=number,
        response=Response.model_construct(**reply),
    )


def _plain(value: BaseModel, *without: str) -> dict[str, Any]:
    return value.model_dump(
        mode="json", by_alias=True, exclude_unset=True, exclude=set(without), warnings=False
    )
