"""Both providers' APIs on loopback, refusing what the real ones refuse.

    with Provider([call("todo_list"), "Done."]) as provider:
        await session.ask(callboard.Agent(provider.model("anthropic")), "Go.")

A script is a list, with one line for each request that is accepted, or a function of the Request.
A line is text, a `call(...)`, a list of those, a Say or a Fail. Another process reaches it at
`provider.url(shape)`, with KEY.
"""

import hashlib
import itertools
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from callboard.models import AnthropicModel, OpenAIModel, ToolCall, Usage

KEY = "sk-test-0123456789abcdef"
SHAPES = ("openai", "anthropic")


@dataclass
class Say:
    text: str = ""
    calls: tuple = ()
    thinking: str = ""
    usage: Usage | None = None
    length: bool = False
    """It stopped at the output limit."""
    cut: int | None = None
    """Send only so many events, and then do as `then` says."""
    then: str = "end"
    """`end` the body, `drop` the connection, `hang`, or send an `error` event."""
    omit: tuple = ()
    """Any of `usage`, `index`, `id` and `stream`."""


@dataclass
class Fail(Exception):  # noqa: N818
    status: int
    message: str = "It failed."
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    shape: str
    body: dict
    headers: dict

    @property
    def items(self):
        """(kind, id, text) for each thing said: user, assistant, thinking, call or result."""
        return list((_openai_items if self.shape == "openai" else _anthropic_items)(self.body))

    @property
    def maker(self):
        return self.shape, self.body["model"]

    @property
    def results(self):
        return [text for kind, _, text in self.items if kind == "result"]

    @property
    def turn(self):
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def text(self):
        return "\n".join(text for _, _, text in self.items)

    @property
    def tokens(self):
        return len(json.dumps(self.body)) // 4


class Provider:
    """With `binds`, a thinking block is good only after the very messages that led to it."""

    def __init__(self, script=(), *, key=KEY, window=None, binds=False):
        self.script = script if callable(script) else list(script)
        self.key, self.window, self.binds = key, window, binds
        self.requests, self.refused = [], []
        self.closing = threading.Event()
        self._ids, self._signed, self._thought_before = itertools.count(1), {}, {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.provider, self._server.request_queue_size = self, 256

    def __enter__(self):
        self._server.server_bind()
        self._server.server_activate()
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, shape="openai"):
        return f"http://127.0.0.1:{self._server.server_port}" + "/v1" * (shape == "openai")

    def model(self, shape="openai", name="mock", **options):
        kind = OpenAIModel if shape == "openai" else AnthropicModel
        return kind(name, **{"base_url": self.url(shape), "api_key": self.key} | options)

    def answer(self, request):
        try:
            self._check(request)
        except Fail as refusal:
            self.refused.append(refusal.message)
            raise
        self.requests.append(request)
        if callable(self.script):
            line = self.script(request)
        else:
            line = self.script.pop(0) if self.script else Fail(400, "The script has ended.")
        if isinstance(line, Fail):
            raise line
        if not isinstance(line, Say):
            parts = line if isinstance(line, list) else [line]
            text = "".join(part for part in parts if isinstance(part, str))
            line = Say(text, [part for part in parts if isinstance(part, ToolCall)])
        calls = [ToolCall(c.id or f"id_{next(self._ids)}", c.name, c.arguments) for c in line.calls]
        signature = f"sig_{next(self._ids)}"
        if line.thinking and line.cut is None:
            self._signed[signature] = (line.thinking, _digest(request.items))
            self._thought_before |= {(request.maker, call.id): line.thinking for call in calls}
        return line, calls, signature, line.usage or Usage(request.tokens, 10)

    def _check(self, request):
        body, headers, is_openai = request.body, request.headers, request.shape == "openai"
        given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            raise Fail(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
        _need(body.get("model") and body.get("messages"), "model and messages are required")
        _need(body.get("tools") != [], "tools may not be empty")
        (_check_openai if is_openai else _check_anthropic)(body)
        _check_calls(request.items)
        self._check_thinking(request)
        if self.window and request.tokens > self.window:
            if not is_openai:
                raise Fail(
                    400, f"prompt is too long: {request.tokens} tokens > {self.window} maximum"
                )
            said = (
                f"This model's maximum context length is {self.window} tokens. However, your "
                f"messages resulted in {request.tokens} tokens."
            )
            raise Fail(400, said, "context_length_exceeded")

    def _check_thinking(self, request):
        items, thought = request.items, None
        thinking = request.body.get("thinking", {})
        drops = "block_binding" in thinking
        _need(
            not drops or "thinking-binding" in request.headers.get("anthropic-beta", ""), "no beta"
        )
        for place, (kind, id, text) in enumerate(items):
            if kind == "thinking":
                thought = text
                if request.shape == "anthropic":
                    said, before = self._signed.get(id, (None, None))
                    _need(said == text, "Invalid `signature` in `thinking` block")
                    fits = not self.binds or drops or before == _digest(items[:place])
                    _need(fits, "The block is bound to a different conversation")
            elif kind == "call" and thinking.get("type") != "disabled":
                wanted = self._thought_before.get((request.maker, id))
                _need(wanted in (None, thought), "thinking must be passed back with its calls")


def _digest(items):
    return hashlib.sha256(json.dumps(items).encode()).digest()


def _need(condition, message):
    if not condition:
        raise Fail(400, message)


def _check_calls(items):
    seen, waiting, answering = set(), set(), False
    for kind, id, _ in items:
        if kind == "result":
            _need(id in waiting, f"the result for {id} follows no such call")
            waiting.remove(id)
        else:
            _need(not waiting or not (answering or kind == "user"), f"no result for {waiting}")
        if kind == "call":
            _need(id and id not in seen, f"call ids must be unique: {id}")
            seen.add(id)
            waiting.add(id)
        answering = kind == "result"
    _need(not waiting, f"no result for {waiting}")


def _check_openai(body):
    _need(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
    for message in body["messages"]:
        role = message.get("role")
        _need(role in ("system", "developer", "user", "assistant", "tool"), f"bad role: {role}")
        _need(message.get("content") or message.get("tool_calls"), "content may not be empty")
        _need(message.get("tool_calls") != [], "tool_calls may not be empty")
        for call in message.get("tool_calls") or ():
            _need(re.fullmatch(r"[\w-]+", call["function"]["name"], re.A), "bad function name")
            _need(
                isinstance(_parsed(call["function"]["arguments"]), dict), "arguments are not JSON"
            )


def _check_anthropic(body):
    _need(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
    effort = body.get("output_config", {}).get("effort", "low")
    _need(effort in ("low", "medium", "high", "xhigh", "max"), f"bad effort: {effort}")
    _need(json.dumps(body).count('"cache_control": {') <= 4, "at most 4 blocks with cache_control")
    _need(body["messages"][-1]["role"] == "user", "the conversation must end with a user message")
    for message in body["messages"]:
        _need(message["role"] in ("user", "assistant"), f"bad role: {message['role']}")
        _need(message["content"], "content may not be empty")
        for block in _blocks(message):
            kind = block["type"]
            _need(kind != "text" or block["text"].strip(), "text blocks must be non-empty")
            _need(kind != "thinking" or "cache_control" not in block, "thinking cannot be cached")
            if kind == "tool_use":
                _need(re.fullmatch(r"[\w-]+", block["id"], re.A), "bad tool_use id")
                _need(isinstance(block["input"], dict), "input must be an object")


def _parsed(text):
    with suppress(ValueError):
        return json.loads(text)


def _blocks(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _joined(message):
    return "".join(block["text"] for block in _blocks(message))


def _openai_items(body):
    for message in body["messages"]:
        if message.get("reasoning_content"):
            yield "thinking", None, message["reasoning_content"]
        if message["role"] == "tool":
            yield "result", message.get("tool_call_id"), _joined(message)
        elif message["role"] in ("user", "assistant") and message.get("content"):
            yield message["role"], None, _joined(message)
        for call in message.get("tool_calls") or ():
            yield "call", call["id"], f"{call['function']['name']} {call['function']['arguments']}"


def _anthropic_items(body):
    for message in body["messages"]:
        for block in _blocks(message):
            if block["type"] == "text":
                yield message["role"], None, block["text"]
            elif block["type"] == "thinking":
                yield "thinking", block.get("signature"), block["thinking"]
            elif block["type"] == "tool_use":
                yield "call", block["id"], f"{block['name']} {json.dumps(block['input'])}"
            else:
                yield "result", block["tool_use_id"], _joined(block)


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _openai_reply(request, say, calls, signature, usage):
    """The whole reply, and its events."""
    head = {"id": "chatcmpl-1", "created": 1, "model": request.body["model"]}
    reason = "length" if say.length else "tool_calls" if calls else "stop"
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total,
        "prompt_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
    }
    message = {"role": "assistant", "content": say.text or None}
    message |= {"reasoning_content": say.thinking} if say.thinking else {}
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": half} for half in _halves(say.thinking)]
    deltas += [{"content": half} for half in _halves(say.text)]
    for index, call in enumerate(calls):
        start = {"id": call.id, "type": "function"}
        function = {"name": call.name, "arguments": call.arguments}
        message.setdefault("tool_calls", []).append(start | {"function": function})
        pieces = [start | {"function": function | {"arguments": ""}}]
        pieces += [{"function": {"arguments": half}} for half in _halves(call.arguments)]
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


def _anthropic_reply(request, say, calls, signature, usage):
    reason = "max_tokens" if say.length else "tool_use" if calls else "end_turn"
    counts = {
        "input_tokens": usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
    }
    blocks = []  # Each whole, as it starts, and its deltas.
    if say.thinking:
        deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(say.thinking)]
        deltas.append({"type": "signature_delta", "signature": signature})
        block = {"type": "thinking", "thinking": say.thinking, "signature": signature}
        blocks.append((block, block | {"thinking": "", "signature": ""}, deltas))
    if say.text:
        deltas = [{"type": "text_delta", "text": half} for half in _halves(say.text)]
        blocks.append(({"type": "text", "text": say.text}, {"type": "text", "text": ""}, deltas))
    for call in calls:
        deltas = [{"type": "input_json_delta", "partial_json": h} for h in _halves(call.arguments)]
        start = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        blocks.append((start | {"input": _parsed(call.arguments) or {}}, start, deltas))
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": request.body["model"]}
    opening = head | {"content": [], "usage": counts | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, (_, start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    closing = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": usage.output_tokens}}
    events += [{"type": "message_delta"} | closing, {"type": "message_stop"}]
    content = [block for block, _, _ in blocks]
    return head | {"content": content, "stop_reason": reason, "usage": counts}, events


def _error(shape, fail):
    kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
    if shape == "anthropic":
        kind = kinds.get(
            fail.status, "api_error" if fail.status >= 500 else "invalid_request_error"
        )
        return {"type": "error", "error": {"type": kind, "message": fail.message}}
    kind = "server_error" if fail.status >= 500 else "invalid_request_error"
    return {"error": {"message": fail.message, "type": kind, "param": None, "code": fail.code}}


def _without(value, names):
    if isinstance(value, dict):
        return {
            k: v if k == "input" else _without(v, names) for k, v in value.items() if k not in names
        }
    return [_without(each, names) for each in value] if isinstance(value, list) else value


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        size = int(self.headers["content-length"])
        if len(data := self.rfile.read(size)) < size:
            return
        paths = {"/v1/chat/completions": "openai", "/v1/messages": "anthropic"}
        if not (shape := paths.get(self.path.partition("?")[0])):
            self._send(404, _error("openai", Fail(404, f"Unknown path {self.path}.")))
            return
        request = Request(shape, json.loads(data), {k.lower(): v for k, v in self.headers.items()})
        try:
            say, *rest = self.server.provider.answer(request)
        except Fail as fail:
            self._send(fail.status, _error(shape, fail), fail.headers)
            return
        build = _openai_reply if shape == "openai" else _anthropic_reply
        whole, events = (_without(each, say.omit) for each in build(request, say, *rest))
        if request.body.get("stream") and "stream" not in say.omit:
            self._stream(shape, say, events)
        else:
            self._send(200, whole)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, status, body, headers=None):
        data = json.dumps(body).encode()
        own = {"content-type": "application/json", "content-length": len(data)}
        self._start(status, own | (headers or {}))
        self.wfile.write(data)

    def _stream(self, shape, say, events):
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        events = events[: say.cut]
        if say.then == "error":
            events.append(_error(shape, Fail(529, "Overloaded")))
        frames = [
            (f"event: {e['type']}\n" if shape == "anthropic" else "") + f"data: {json.dumps(e)}\n\n"
            for e in events
        ]
        if shape == "openai" and say.cut is None:
            frames.append("data: [DONE]\n\n")
        for frame in frames:
            self.wfile.write(f"{len(frame):x}\r\n{frame}\r\n".encode())
        if say.then == "hang":
            self.server.provider.closing.wait()
        if say.then in ("hang", "drop"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")
