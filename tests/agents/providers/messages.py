"""Anthropic's Messages."""

import json
import re

from tests.agents.providers.wire import Item, blocks_of, halves, joined, need, need_known, parsed


def check(body):
    from anthropic.types.beta.message_create_params import MessageCreateParamsBase

    need_known(body, MessageCreateParamsBase)
    need(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
    effort = body.get("output_config", {}).get("effort", "low")
    need(effort in ("low", "medium", "high", "xhigh", "max"), f"bad effort: {effort}")
    need(json.dumps(body).count('"cache_control": {') <= 4, "at most 4 blocks with cache_control")
    need(body["messages"][-1]["role"] == "user", "the conversation must end with a user message")
    for message in body["messages"]:
        need(message["role"] in ("user", "assistant"), f"bad role: {message['role']}")
        need(message["content"], "content may not be empty")
        for block in blocks_of(message):
            kind = block["type"]
            need(kind != "text" or block["text"].strip(), "text blocks must be non-empty")
            need(kind != "thinking" or "cache_control" not in block, "thinking cannot be cached")
            if kind == "tool_use":
                need(re.fullmatch(r"[\w-]+", block["id"], re.A), "bad tool_use id")
                need(isinstance(block["input"], dict), "input must be an object")


def units(body):
    said = [block for message in body["messages"] for block in blocks_of(message)]
    return [*body.get("tools", ()), *blocks_of(body, "system"), *said]


def items(body):
    for message in body["messages"]:
        for block in blocks_of(message):
            match block["type"]:
                case "text":
                    yield Item(message["role"], None, block["text"])
                case "thinking":
                    yield Item("thinking", block.get("signature"), block["thinking"])
                case "tool_use":
                    yield Item("call", block["id"], f"{block['name']} {json.dumps(block['input'])}")
                case "tool_result":
                    yield Item("result", block["tool_use_id"], joined(block))
            for each in (block, *blocks_of(block)):
                if each["type"] == "image":
                    yield Item("image", None, each["source"]["data"])


def reply(request, say, calls, signature, usage):
    reason = "max_tokens" if say.length else "tool_use" if calls else "end_turn"
    stop = {"stop_reason": say.reason or ("refusal" if say.refusal else reason)}
    if say.refusal:
        stop["stop_details"] = {"type": "refusal", "category": None, "explanation": say.refusal}
    counts = {
        "input_tokens": usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
    }
    blocks = []  # Each whole, as it starts, and its deltas.
    if say.thinking:
        deltas = [{"type": "thinking_delta", "thinking": half} for half in halves(say.thinking)]
        deltas.append({"type": "signature_delta", "signature": signature})
        block = {"type": "thinking", "thinking": say.thinking, "signature": signature}
        blocks.append((block, block | {"thinking": "", "signature": ""}, deltas))
    if say.text:
        deltas = [{"type": "text_delta", "text": half} for half in halves(say.text)]
        blocks.append(({"type": "text", "text": say.text}, {"type": "text", "text": ""}, deltas))
    for call in calls:
        deltas = [{"type": "input_json_delta", "partial_json": h} for h in halves(call.arguments)]
        start = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        blocks.append((start | {"input": parsed(call.arguments) or {}}, start, deltas))
    head = {"id": f"msg_{signature}", "type": "message", "role": "assistant"}
    head |= {"model": request.body["model"]}
    opening = head | {"content": [], "usage": counts | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, (_, start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    closing = {"delta": stop, "usage": {"output_tokens": usage.output_tokens}}
    events += [{"type": "message_delta"} | closing, {"type": "message_stop"}]
    content = [block for block, _, _ in blocks]
    return head | stop | {"content": content, "usage": counts}, events


def error(fail):
    kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
    kind = kinds.get(fail.status, "api_error" if fail.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": fail.message}}


stream_error = error
