"""OpenAI's Responses, with nothing stored between requests."""

import re

from tests.agents.providers.wire import (
    Item,
    blocks_of,
    halves,
    joined,
    need,
    need_known,
    openai_error,
)

error = openai_error


def check(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsBase

    need_known(body, ResponseCreateParamsBase)
    need(body.get("max_output_tokens", 16) >= 16, "the limit is below the minimum of 16")
    need("previous_response_id" not in body, "Previous response not found.")
    for tool in body.get("tools", ()):
        need(tool["type"] != "function" or "name" in tool, "Missing parameter: 'tools[0].name'.")
    entries = _entries(body)
    for entry, following in zip(entries, [*entries[1:], {}], strict=True):
        if entry.get("type") == "reasoning":
            need(entry.get("encrypted_content"), "Items are not persisted when `store` is false.")
            is_followed = following.get("type") in ("reasoning", "function_call")
            need(is_followed or following.get("role") == "assistant", "reasoning needs its item")
        elif entry.get("type") == "function_call":
            need(re.fullmatch(r"[\w-]+", entry["name"], re.A), "bad function name")
            need(len(entry["call_id"]) <= 64, "call_id is too long")
        elif "role" in entry and not isinstance(entry["content"], str):
            prefix = ("output_", "refusal") if entry["role"] == "assistant" else "input_"
            need(all(b["type"].startswith(prefix) for b in entry["content"]), "bad content type")


def _entries(body):
    given = body["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def units(body):
    return [body.get("tools"), body.get("instructions"), *_entries(body)]


def items(body):
    for entry in _entries(body):
        match entry.get("type"):
            case "reasoning":
                yield Item("thinking", entry["encrypted_content"], joined(entry, "summary"))
            case "function_call":
                yield Item("call", entry["call_id"], f"{entry['name']} {entry['arguments']}")
            case "function_call_output":
                yield Item("result", entry["call_id"], joined(entry, "output"))
            case _ if entry["role"] in ("user", "assistant"):
                texts = [block["text"] for block in blocks_of(entry) if "text" in block]
                yield from (Item(entry["role"], None, text) for text in texts)
        for block in (*blocks_of(entry), *blocks_of(entry, "output")):
            if block["type"] == "input_image":
                yield Item("image", None, block["image_url"].partition(",")[2])


def reply(request, say, calls, signature, usage):
    """The whole reply, and its events."""
    head = {"id": f"resp_{signature}", "object": "response", "created_at": 1, "output": []}
    head |= {"model": request.body["model"], "parallel_tool_calls": True}
    head |= {"tool_choice": "auto", "tools": []}
    events, output = [_event("created", response=head | {"status": "in_progress"})], []
    for index, (item, empty, pieces) in enumerate(_output(request, say, calls, signature)):
        events.append(_event("output_item.added", output_index=index, item=item | empty))
        events += [each | {"output_index": index, "item_id": item["id"]} for each in pieces]
        events.append(_event("output_item.done", output_index=index, item=item))
        output.append(item)
    reason = say.reason or (say.length and "max_output_tokens")
    cached = {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens}
    whole = head | {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "output": output,
        "usage": {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": cached,
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.total,
        },
    }
    events.append(_event(whole["status"], response=whole))
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def _output(request, say, calls, signature):
    """Each item whole, what it lacks as it starts, and its events."""
    if say.thinking:
        part = {"type": "summary_text", "text": say.thinking}
        item = {"type": "reasoning", "id": f"rs_{signature}", "summary": [part]}
        pieces = [_event("reasoning_summary_part.added", part=part | {"text": ""}, summary_index=0)]
        pieces += _deltas("reasoning_summary_text", say.thinking, summary_index=0)
        empty = {"summary": [], "encrypted_content": None}
        yield item | {"encrypted_content": signature}, empty, pieces
    if say.text or say.refusal:
        part = {"type": "output_text", "text": say.text, "annotations": []}
        part = {"type": "refusal", "refusal": say.refusal} if say.refusal else part
        item = {"type": "message", "id": f"msg_{signature}", "role": "assistant"}
        pieces = _deltas(part["type"], say.refusal or say.text, content_index=0, logprobs=[])
        yield item | {"status": "completed", "content": [part]}, {"content": []}, pieces
    for n, call in enumerate(calls):
        item = {"type": "function_call", "id": f"fc_{signature}_{n}", "call_id": call.id}
        item |= _named(request, call.name) | {"arguments": call.arguments}
        yield item, {"arguments": ""}, _deltas("function_call_arguments", call.arguments)


def _named(request, name):
    """A script calls a tool in a namespace as NAMESPACE__NAME."""
    for tool in request.body.get("tools", ()):
        if tool["type"] == "namespace" and name.startswith(prefix := f"{tool['name']}__"):
            return {"namespace": tool["name"], "name": name.removeprefix(prefix)}
    return {"name": name}


def _deltas(kind, text, **fields):
    return [_event(f"{kind}.delta", delta=half, **fields) for half in halves(text)]


def _event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def stream_error(fail):
    return {"type": "error", "code": "server_error", "message": fail.message, "param": None}
