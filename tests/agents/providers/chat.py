"""Chat Completions."""

import re
from itertools import pairwise

from tests.agents.providers.wire import (
    Item,
    blocks_of,
    halves,
    joined,
    need,
    need_known,
    openai_error,
    parsed,
)

error = stream_error = openai_error


def check(body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase

    need_known(body, CompletionCreateParamsBase)
    need(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
    for message in body["messages"]:
        role = message.get("role")
        need(role in ("system", "developer", "user", "assistant", "tool"), f"bad role: {role}")
        need(message.get("content") or message.get("tool_calls"), "content may not be empty")
        only_text = all(block["type"] == "text" for block in blocks_of(message))
        need(role == "user" or only_text, "Image URLs are only allowed for role 'user'")
        need(message.get("tool_calls") != [], "tool_calls may not be empty")
        for call in message.get("tool_calls") or ():
            need(re.fullmatch(r"[\w-]+", call["function"]["name"], re.A), "bad function name")
            need(isinstance(parsed(call["function"]["arguments"]), dict), "arguments are not JSON")


def check_as_mistral(body):
    roles = [message["role"] for message in body["messages"]]
    need(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'")
    for id in (each["tool_call_id"] for each in body["messages"] if each["role"] == "tool"):
        said = f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
        need(re.fullmatch("[A-Za-z0-9]{9}", id), said)


def check_as_deepseek(body):
    for message in body["messages"] if body.get("tools") else ():
        said = "The `reasoning_content` in the thinking mode must be passed back to the API."
        need(message["role"] != "assistant" or "reasoning_content" in message, said)


def check_as_openai(body):
    said = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    need("max_tokens" not in body, said)
    said = "Function tools with reasoning are not supported here. Use /v1/responses."
    need(not body.get("tools") or body.get("reasoning_effort") == "none", said)


def units(body):
    return [body.get("tools"), *body["messages"]]


def items(body):
    for message in body["messages"]:
        if message.get("reasoning_content"):
            yield Item("thinking", None, message["reasoning_content"])
        if message["role"] == "tool":
            yield Item("result", message.get("tool_call_id"), joined(message))
        elif message["role"] in ("user", "assistant"):
            for block in blocks_of(message):
                if block["type"] == "text":
                    yield Item(message["role"], None, block["text"])
                else:
                    yield Item("image", None, block["image_url"]["url"].partition(",")[2])
        for call in message.get("tool_calls") or ():
            function = call["function"]
            yield Item("call", call["id"], f"{function['name']} {function['arguments']}")


def reply(request, say, calls, signature, usage):
    """The whole reply, and its events."""
    head = {"id": "chatcmpl-1", "created": 1, "model": request.body["model"]}
    reason = say.reason or ("length" if say.length else "tool_calls" if calls else "stop")
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total + say.hidden_reasoning,
        "completion_tokens_details": {"reasoning_tokens": say.hidden_reasoning},
        "prompt_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
    }
    message = {"role": "assistant", "content": say.text or None}
    message |= {"reasoning_content": say.thinking} if say.thinking else {}
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": half} for half in halves(say.thinking)]
    deltas += [{"content": half} for half in halves(say.text)]
    deltas += [{"refusal": half} for half in halves(say.refusal)]
    for index, call in enumerate(calls):
        start = {"id": call.id, "type": "function"}
        function = {"name": call.name, "arguments": call.arguments}
        message.setdefault("tool_calls", []).append(start | {"function": function})
        pieces = [start | {"function": function | {"arguments": ""}}]
        pieces += [{"function": {"arguments": half}} for half in halves(call.arguments)]
        deltas += [{"tool_calls": [piece | {"index": index}]} for piece in pieces]
    chunk = head | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": [{"index": 0, "delta": d, "finish_reason": None if d else reason}]}
        for d in [*deltas, {}]
    ]
    if request.body.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": counts})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return head | {"object": "chat.completion", "choices": [choice], "usage": counts}, events
