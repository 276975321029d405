"""A model call as a span of OpenTelemetry's GenAI conventions. It has none of the call's text.

It sets none of the conventions' opt-in attributes for messages, instructions or tools, which may
hold secrets. The count of input tokens includes cached ones.
"""

from collections.abc import Callable
from urllib.parse import urlsplit

from opentelemetry.trace import SpanKind

from callboard.agents.models.library import LibraryModel
from callboard.agents.models.model import Completion, Model, Prompt
from callboard.kernel import spans

# Where Pydantic AI's name for a provider is not the conventions'.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "google": "gcp.gemini",
    "google-cloud": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_FINISH_REASONS = {"end": "stop", "length": "length", "refusal": "content_filter"}


async def complete(model: Model, prompt: Prompt, stream: Callable[[str], None]) -> Completion:
    """As `model.complete`, for a model that has loaded."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model.name,
        "gen_ai.request.max_tokens": prompt.max_output or model.max_output,
        "gen_ai.conversation.id": prompt.session,
        **_provider(model),
    }
    name = f"chat {attributes['gen_ai.request.model']}"
    with spans.around(spans.begin(name, attributes, kind=SpanKind.CLIENT)) as span:
        completion = await model.complete(prompt, stream)
        spans.describe(span, _outcome(completion))
    return completion


def _provider(model: Model) -> spans.Attributes:
    if not isinstance(model, LibraryModel):
        return {"gen_ai.provider.name": type(model).__name__}
    inner = model._inner
    address = urlsplit(inner.base_url or "")  # Its other parts may hold a password.
    usual_port = {"http": 80, "https": 443}.get(address.scheme)
    return {
        "gen_ai.provider.name": _PROVIDERS.get(inner.system, inner.system),
        "gen_ai.request.model": inner.model_name,
        "gen_ai.request.stream": True,
        "server.address": address.hostname,
        "server.port": address.port or usual_port,
    }


def _outcome(completion: Completion) -> spans.Attributes:
    calls_tools = completion.stop == "end" and completion.message.calls
    reason = "tool_call" if calls_tools else _FINISH_REASONS[completion.stop]
    usage = completion.usage
    tokens = {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
    }
    return {"gen_ai.response.finish_reasons": [reason], **(tokens if usage.total else {})}
