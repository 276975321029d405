"""Chat completions, from OpenAI or any compatible endpoint."""

import json
from typing import Literal

from callboard.agents.conversations.values import Message, ToolCall, Usage
from callboard.agents.models import replay
from callboard.agents.models.endpoint import Assembly, EndpointModel, count
from callboard.agents.models.model import Completion, Prompt
from callboard.agents.models.refusals import RefusedError
from callboard.agents.models.replay import Json

_STOPS: dict[str, Literal["length", "refusal"]] = {"length": "length", "content_filter": "refusal"}


class OpenAIModel(EndpointModel):
    """A model behind OpenAI's chat completions API, or a compatible server.

    Args:
        name: As the provider spells it.
        base_url: By default OPENAI_BASE_URL, or else the provider's own.
        api_key: By default OPENAI_API_KEY. With a `base_url` of your own, none is needed.
        prices: Without them, costs are unknown.
        max_output: The most tokens in one reply.

    Raises:
        CallboardError: An argument is not valid, or the SDK is not installed.
    """

    provider = "openai"
    _HOME, _PATH, _CLIENT = "https://api.openai.com/v1", "/chat/completions", "AsyncOpenAI"
    _HTTP_CLIENT = "DefaultAsyncHttpx2Client"

    def _request(self, prompt: Prompt) -> Json:
        messages: list[Json] = (
            [{"role": "system", "content": prompt.system}] if prompt.system else []
        )
        messages += map(self._message, prompt.messages)
        if prompt.card:
            messages.append({"role": "user", "content": prompt.card})
        # Compatible servers all know the older name, and some ignore the newer without a word.
        newer = self._at_home or "max_completion_tokens" in self._learnt
        body: Json = {"model": self.name, "messages": messages, "stream": True}
        body["max_completion_tokens" if newer else "max_tokens"] = (
            prompt.max_output or self.max_output
        )
        if "stream_options" not in self._learnt:
            body["stream_options"] = {"include_usage": True}
        if prompt.tools:
            body["tools"] = [tool.as_openai() for tool in prompt.tools]
        if prompt.effort:
            body["reasoning_effort"] = prompt.effort
        return body

    def _message(self, message: Message) -> Json:
        sent: Json = {"role": message.role, "content": replay.text_of(message.text)}
        if message.role == "tool":
            sent["tool_call_id"] = self._id(message.call_id)
        kept = self._kept(message)
        if message.calls:
            extras = kept.get("calls") or [{}] * len(message.calls)
            sent["content"] = message.text or None
            sent["tool_calls"] = list(map(self._call, message.calls, extras))
        return sent | kept.get("fields", {})  # type: ignore[no-any-return]

    def _call(self, call: ToolCall, extra: Json) -> Json:
        arguments = json.dumps(replay.arguments_of(call), ensure_ascii=False)
        function = {"name": replay.name_of(call), "arguments": arguments}
        return {"id": self._id(call.id), "type": "function", "function": function, **extra}

    def _id(self, id: str | None) -> str | None:
        """Some compatible servers put meaning in their ids, and want them back as they were."""
        return replay.id_of(id) if self._at_home else id

    def _learn(self, refusal: str) -> None:
        self._learnt |= {w for w in ("max_completion_tokens", "stream_options") if w in refusal}

    def _assembly(self, prompt: Prompt) -> Assembly:
        return _Chunks()


class _Chunks:
    def __init__(self) -> None:
        self.ended = False
        self._stop: Literal["end", "length", "refusal"] = "end"
        self._text: list[str] = []
        self._calls: list[Json] = []
        self._reasoning: Json = {}
        self._usage: Json = {}

    def add(self, event: Json) -> str:
        self._usage = event.get("usage") or self._usage
        choice = (event.get("choices") or [{}])[0]
        delta, reason = choice.get("delta") or {}, choice.get("finish_reason")
        if reason == "error":
            raise RefusedError(choice.get("error"))
        if reason:
            self.ended, self._stop = True, _STOPS.get(reason, self._stop)
        if delta.get("refusal"):
            self._stop = "refusal"
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        for field in ("reasoning_content", "reasoning"):
            if isinstance(delta.get(field), str):
                self._reasoning[field] = self._reasoning.get(field, "") + delta[field]
        for detail in delta.get("reasoning_details") or ():
            self._add_to_details(detail)
        text = delta.get("content") or delta.get("refusal") or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        self._text.append(text)
        return text

    def add_whole(self, reply: Json) -> str:
        choice = reply["choices"][0]
        calls = [c | {"index": n} for n, c in enumerate(choice["message"].get("tool_calls") or ())]
        delta, reason = choice["message"] | {"tool_calls": calls}, choice.get("finish_reason")
        return self.add(reply | {"choices": [{"delta": delta, "finish_reason": reason or "stop"}]})

    def _add_to_call(self, piece: Json) -> None:
        function, index, id = piece.get("function") or {}, piece.get("index"), piece.get("id") or ""
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        # Some servers give no index, or 0 for each call: then a new id or name starts the next.
        alike = [call for call in self._calls if call["index"] == index or index is None]
        call = next((c for c in reversed(alike) if not id or c["id"] in (id, "")), None)
        named_again = call and call["name"] and name and (arguments or not id)
        unmarked = index is None and not id
        if call is None or (named_again and (unmarked or _is_json(call["arguments"]))):
            call = {"index": index, "id": "", "name": "", "arguments": "", "extra": {}}
            self._calls.append(call)
        call["id"], call["name"] = call["id"] or str(id), call["name"] or str(name)
        call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
        if piece.get("extra_content"):  # Gemini's thought signature.
            call["extra"] = {"extra_content": piece["extra_content"]}

    def _add_to_details(self, detail: Json) -> None:
        details = self._reasoning.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        if (
            "data" in detail
            or any(last.get(k) != detail.get(k) for k in ("type", "index"))
            or not last
        ):
            details.append(dict(detail))
            return
        for field, value in detail.items():
            if value:
                last[field] = (
                    (last.get(field) or "") + value if field in ("text", "summary") else value
                )

    def finish(self) -> tuple[Completion, Json]:
        calls = tuple(ToolCall(c["id"], c["name"], c["arguments"] or "{}") for c in self._calls)
        details = self._usage.get("prompt_tokens_details") or {}
        usage = Usage(
            count(self._usage.get("prompt_tokens")),
            count(self._usage.get("completion_tokens")),
            count(details.get("cached_tokens") or self._usage.get("prompt_cache_hit_tokens")),
            count(details.get("cache_write_tokens")),
        )
        kept: Json = {"fields": self._reasoning} if self._reasoning else {}
        if any(extras := [call["extra"] for call in self._calls]):
            kept["calls"] = extras
        return Completion(Message("assistant", "".join(self._text), calls), usage, self._stop), kept


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
