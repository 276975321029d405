"""Chat Completions at an address of which the library knows nothing."""

from collections.abc import AsyncIterator
from typing import Any

from openai.types.chat import ChatCompletionChunk
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile

_PROFILE = OpenAIModelProfile(
    supports_thinking=True,
    openai_chat_supports_max_reasoning_effort=True,
    openai_chat_function_tools_require_reasoning_off=False,  # A gateway may translate.
    # All know the older name of the limit, and some ignore the newer without a word.
    openai_chat_supports_max_completion_tokens=False,
    openai_chat_streaming_requires_finish_reason=True,
    openai_chat_streaming_repeats_usage_totals=True,
    openai_chat_completion_tokens_omit_reasoning=True,
)


class _Stream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        async for chunk in super().validate_chunks():
            if usage := chunk.usage:  # Some leave reasoning out of all but the total.
                rest = (usage.total_tokens or 0) - max(0, usage.prompt_tokens or 0)
                usage.completion_tokens = max(usage.completion_tokens or 0, rest, 0)
            yield chunk


class _Model(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream


def compatible_model(name: str, provider: Any) -> OpenAIChatModel:
    return _Model(name, provider=provider, profile=_PROFILE)
