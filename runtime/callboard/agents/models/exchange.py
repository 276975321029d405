"""One call through the library: its settings, the requests that it takes, and its reply."""

import json
import re
from collections.abc import Collection
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic_ai import direct, exceptions, messages
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ThinkingEffort
from pydantic_ai.tools import ToolDefinition

from callboard.agents.conversations.values import Message, ToolCall, Usage
from callboard.agents.models import addresses, habits, native, refusals
from callboard.agents.models.facts import Facts
from callboard.agents.models.habits import Habit
from callboard.agents.models.model import (
    Completion,
    EffortRefusedError,
    Prompt,
    TransientModelError,
    size_of,
    size_of_tools,
)
from callboard.agents.models.replay import Replay, new_card
from callboard.agents.models.thread import Listener

_CHARS_A_TOKEN = 4
_USUAL_OUTPUT, _LEAST_OUTPUT = 16384, 512
_MOST_EMPTY_STREAMS = 3
"""After so many calls in a row, the server is taken to be one that cannot stream."""
_ABOUT_OUTPUT = re.compile(
    r"max_(completion_|output_|new_)?tokens|\b[1-9]\d* (in the (completion|output)|output tokens)"
)
# By the library's word for why a reply ended, or where it has none, by the provider's.
_STOPS: dict[str | None, Literal["end", "length", "refusal"]] = {
    **dict.fromkeys((None, "stop", "tool_call", "eos", "eos_token", "end_turn"), "end"),
    **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
    **dict.fromkeys(("content_filter", "sensitive"), "refusal"),
}
_DROP_STALE = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


class Exchange:
    def __init__(self, inner: Model) -> None:
        self.inner, self.facts = inner, Facts(inner)
        host = urlsplit(inner.base_url or "").netloc.rpartition("@")[2]
        classes = {each.__name__ for each in type(inner).__mro__}  # Their SDKs may be missing.
        self._is_chat = "OpenAIChatModel" in classes
        self._who = f"{inner.model_name} at {host or inner.system}"
        self._maker = f"{inner.system} {host} {inner.model_name}"
        self._any_id = self._is_chat and host != "api.openai.com"
        self._habits = habits.expected_of(self._maker) if self._is_chat else set()
        if not inner.profile.get("supports_image_input", True):
            self._habits.add(Habit.NO_IMAGES)
        if inner.profile.get("anthropic_binds_thinking_blocks"):
            self._habits.add(Habit.BINDS_THINKING)
        self._empty_streams = 0
        self._withheld = addresses.withheld_headers(getattr(inner.provider, "client", None))
        # The loop retries, and durably.
        retries = "max_retries" not in inner.unsupported_settings
        self._usual: dict[str, Any] = {"max_retries": 0} if retries else {}
        self._caching: dict[str, Any] = {"cache": True}
        if "OpenAIResponsesModel" in classes:
            self._maker += " responses"
            self._usual["openai_store"] = False
        if "AnthropicModel" in classes:  # Gateways know marks on blocks, but not all know `cache`.
            self._caching = {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}

    async def complete(
        self, prompt: Prompt, limit: int | None, tell: Listener, secrets: Collection[str]
    ) -> Completion:
        if prompt.effort == "none" and self.inner.profile.get("thinking_always_enabled"):
            raise EffortRefusedError(f"{self._who} always reasons.")
        trying, changed, was_empty = set(self._habits), set[Habit](), False
        while True:
            try:
                response = await self._request(prompt, limit, trying, tell)
            except (exceptions.ModelEmptyResponseError, NotImplementedError) as error:
                failure: Exception = error
                shown, is_too_much = {Habit.NO_STREAM} - trying, False
                was_empty = True
            except Exception as error:  # An SDK raises anything at a reply of the wrong shape.
                failure, said = error, refusals.rejection(error)
                shown, is_too_much = habits.shown_by(said), bool(_ABOUT_OUTPUT.search(said))
                # One that was only guessed from a name may be just what is refused.
                shown -= trying - {Habit.REASONS_ALWAYS}
                if not any(message.images for message in prompt.messages):
                    shown.discard(Habit.NO_IMAGES)
            else:
                # One bad picture must not keep all later ones from the model.
                self._habits = trying - (changed & {Habit.NO_IMAGES})
                self._empty_streams = self._empty_streams + 1 if was_empty else 0
                if 0 < self._empty_streams < _MOST_EMPTY_STREAMS:
                    self._habits.discard(Habit.NO_STREAM)
                return self._completion(prompt, response, secrets)
            if new := shown - changed:
                trying, changed = trying ^ new, changed | new
            elif is_too_much and (limit or _USUAL_OUTPUT) > _LEAST_OUTPUT:
                limit = (limit or _USUAL_OUTPUT) // 2
            else:
                raise refusals.meaning(failure, self._who, prompt.effort, secrets) from None

    async def _request(
        self, prompt: Prompt, limit: int | None, habits: set[Habit], tell: Listener
    ) -> messages.ModelResponse:
        maker = "" if prompt.effort == "none" else self._maker
        history = Replay(maker, self.inner.system, habits, self._any_id).of(prompt)
        parameters = ModelRequestParameters(
            function_tools=[
                ToolDefinition(
                    name=tool.name,
                    description=tool.description,
                    parameters_json_schema=tool.parameters,
                    strict=False,
                )
                for tool in prompt.tools
            ],
            instruction_parts=[messages.InstructionPart(prompt.system)] if prompt.system else [],
        )
        settings = self._settings(prompt, limit, habits)
        options: Any = {"model_settings": settings, "model_request_parameters": parameters}
        if Habit.NO_STREAM in habits:
            response = await direct.model_request(self.inner, history, **options)
            tell(_text_of(response))
            return response
        async with direct.model_request_stream(self.inner, history, **options) as stream:
            async for event in stream:
                match event:
                    case (
                        messages.PartStartEvent(part=messages.TextPart(content=text))
                        | messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text))
                    ):
                        tell(_whole(text))
        return stream.get()

    def _settings(self, prompt: Prompt, limit: int | None, habits: set[Habit]) -> dict[str, Any]:
        own = self.inner.settings or {}
        # Writing to a cache costs more than plain input, and no later call reads a summary's.
        caches = prompt.purpose == "turn" and not any("cache" in name for name in own)
        settings: dict[str, Any] = self._usual | (self._caching if caches else {}) | dict(own)
        if self._withheld:
            settings["extra_headers"] = self._withheld | settings.get("extra_headers", {})
        if limit and Habit.NEWER_LIMIT in habits:
            settings["extra_body"] = {"max_completion_tokens": limit}
        elif limit:
            settings["max_tokens"] = limit
        if prompt.effort == "none":
            settings["thinking"] = False
        elif prompt.effort in get_args(ThinkingEffort):
            settings["thinking"] = prompt.effort
        elif prompt.effort:
            settings["openai_reasoning_effort"] = settings["anthropic_effort"] = prompt.effort
        if Habit.BINDS_THINKING in habits and prompt.effort != "none":
            settings.setdefault("anthropic_thinking", _DROP_STALE)
        return settings

    def _completion(
        self, prompt: Prompt, response: messages.ModelResponse, secrets: Collection[str]
    ) -> Completion:
        details = response.provider_details or {}
        if response.state != "complete":
            raise TransientModelError(f"{self._who} broke off before the end of its reply.")
        if (reason := response.finish_reason or details.get("finish_reason")) not in _STOPS:
            why = refusals.line(str(details.get("finish_reason", reason)), secrets)
            raise TransientModelError(f"{self._who} stopped before the end of its reply: {why}.")
        text = _text_of(response)
        if _STOPS[reason] == "refusal":
            text = details.get("refusal") or details.get("refusal_category") or text
        calls = tuple(
            ToolCall(part.tool_call_id, part.tool_name, _whole(_arguments_of(part)))
            for part in response.tool_calls
        )
        kept = native.write(response, self._maker)
        message = Message("assistant", text, calls, native=kept, card=new_card(prompt))
        return Completion(message, _usage(prompt, response, message), _STOPS[reason])


def _usage(prompt: Prompt, response: messages.ModelResponse, reply: Message) -> Usage:
    used = response.usage
    output, reasoning = used.output_tokens, used.details.get("reasoning_tokens", 0)
    output += reasoning if reasoning > output else 0  # Then it cannot be a part of that.
    counts = (used.input_tokens, output, used.cache_read_tokens, used.cache_write_tokens)
    if (usage := Usage(*(max(0, count) for count in counts))).total:
        return usage
    # An estimate, or no budget would ever stop this endpoint.
    sent = len(prompt.system) + len(reply.card) + sum(map(size_of, prompt.messages))
    sent += size_of_tools(prompt)
    return Usage(sent // _CHARS_A_TOKEN, (size_of(reply) - len(reply.card)) // _CHARS_A_TOKEN)


def _text_of(response: messages.ModelResponse) -> str:
    return _whole("".join(p.content for p in response.parts if isinstance(p, messages.TextPart)))


def _arguments_of(call: messages.ToolCallPart) -> str:
    return call.args if isinstance(call.args, str) and call.args else json.dumps(call.args or {})


def _whole(text: str) -> str:
    """JSON escapes can split a character between two events, or leave half of one."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
