"""Checks each request as a provider would, and answers it from the script."""

import hashlib
import itertools
import json
import threading
from http.server import ThreadingHTTPServer

from callboard.models import AnthropicModel, OpenAIModel, ToolCall, Usage
from tests.agents.providers.caches import Cache
from tests.agents.providers.request import APIS
from tests.agents.providers.script import Fail, Say
from tests.agents.providers.server import Handler
from tests.agents.providers.wire import need

KEY = "sk-test-0123456789abcdef"
_IDS = itertools.count(1000)  # Shared, since a session may move between providers.
SHAPES = tuple(APIS)
KNOWN = {"openai": "gpt-6.2-sol", "responses": "gpt-6.2-sol", "anthropic": "claude-sonnet-5-6"}
"""For each shape, a model whose profile, window and prices the library knows."""


class Provider:
    """Has the `requests` that it accepted, and why it `refused` the others.

    Args:
        key: Any other is refused. So is none at all, with `needs_key`.
        window: Tokens of prompt. With `shares_window`, and of the output that is asked for.
        binds: A thinking block is good only after the very messages that led to it.
        like: `openai`, `mistral` or `deepseek`, for that provider's rules of Chat Completions.
        cache: `breakpoints` or `prefix`, for usage that counts a cache of that kind.
    """

    def __init__(
        self,
        script=(),
        *,
        key=KEY,
        needs_key=False,
        window=None,
        shares_window=False,
        binds=False,
        like=None,
        cache=None,
    ):
        self.script = script if callable(script) else list(script)
        self.key, self.window, self.binds = key, window, binds
        self.needs_key, self.shares_window, self.like = needs_key, shares_window, like
        self._cache = cache and Cache(by_prefix=cache == "prefix")
        self.requests, self.refused = [], []
        self.closing = threading.Event()
        self._signed, self._thought_before = {}, {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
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
        return f"http://127.0.0.1:{self._server.server_port}" + "/v1" * (shape != "anthropic")

    def model(self, shape="openai", name="mock", **options):
        kind = AnthropicModel if shape == "anthropic" else OpenAIModel
        options |= {"api": "responses"} if shape == "responses" else {}
        return kind(name, **{"base_url": self.url(shape), "api_key": self.key} | options)

    def answer(self, request):
        try:
            self.check_request(request)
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
        calls = [ToolCall(c.id or f"id_{next(_IDS)}", c.name, c.arguments) for c in line.calls]
        signature = f"sig_{next(_IDS)}"
        if line.thinking and line.cut is None:
            self._signed[signature] = (line.thinking, _digest(request.items))
            self._thought_before |= {(request.maker, call.id): line.thinking for call in calls}
        usage = self._cache.usage(request) if self._cache else Usage(request.tokens, 10)
        return line, calls, signature, line.usage or usage

    def check_request(self, request):
        body, has_none = request.body, request.key in ("", "none")
        if self.key and request.key != self.key and (self.needs_key or not has_none):
            raise Fail(401, f"Incorrect API key provided: {request.key}.", "invalid_api_key")
        need(body.get("model"), "model is required")
        need(body.get("messages") or body.get("input"), "messages are required")
        need(body.get("tools") != [] or request.shape == "responses", "tools may not be empty")
        APIS[request.shape].check(body)
        if self.like and request.shape == "openai":
            getattr(APIS["openai"], f"check_as_{self.like}")(body)
        _check_calls([item for item in request.items if item.kind != "image"])
        self._check_thinking(request)
        if self.window:
            self._check_window(request, request.tokens, self.window)

    def _check_window(self, request, tokens, window):
        output = (self.shares_window and request.limit) or 0
        said = f"This model's maximum context length is {window} tokens. However, "
        if request.shape == "anthropic":
            need(tokens <= window, f"prompt is too long: {tokens} tokens > {window} maximum")
        elif tokens > window:
            said += f"your messages resulted in {tokens} tokens."
            raise Fail(400, said, "context_length_exceeded")
        said += f"you requested {tokens} in the messages, {output} in the completion."
        need(tokens + output <= window, said)

    def _keeps_thinking(self, request):
        """Responses gives reasoning that can come back only to those who ask for it."""
        return request.shape != "responses" or request.body.get("include")

    def _check_thinking(self, request):
        items, thought = request.items, None
        thinking = request.body.get("thinking", {})
        drops = "block_binding" in thinking
        need(
            not drops or "thinking-binding" in request.headers.get("anthropic-beta", ""), "no beta"
        )
        for place, (kind, id, text) in enumerate(items):
            if kind == "thinking":
                thought = text
                if request.shape != "openai":
                    said, before = self._signed.get(id, (None, None))
                    need(said == text, "Invalid `signature` in `thinking` block")
                    fits = not self.binds or drops or before == _digest(items[:place])
                    need(fits, "The block is bound to a different conversation")
            elif (
                kind == "call"
                and thinking.get("type") != "disabled"
                and self._keeps_thinking(request)
            ):
                wanted = self._thought_before.get((request.maker, id))
                need(wanted in (None, thought), "thinking must be passed back with its calls")


def _digest(items):
    return hashlib.sha256(json.dumps(items).encode()).digest()


def _check_calls(items):
    seen, waiting, answering = set(), set(), False
    for kind, id, _ in items:
        if kind == "result":
            need(id in waiting, f"the result for {id} follows no such call")
            waiting.remove(id)
        else:
            need(not waiting or not (answering or kind == "user"), f"no result for {waiting}")
        if kind == "call":
            need(id and id not in seen, f"call ids must be unique: {id}")
            seen.add(id)
            waiting.add(id)
        answering = kind == "result"
    need(not waiting, f"no result for {waiting}")
