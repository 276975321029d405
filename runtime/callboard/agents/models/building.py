"""Making the library's model for a name."""

import re
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider_class

from callboard.agents.models.model import KeyRefusedError
from callboard.kernel import extras
from callboard.kernel.errors import InvalidInputError

# These speak Chat Completions with habits of their own, which the library knows.
_PROVIDERS = {
    "api.deepseek.com": "deepseek",
    "api.moonshot.ai": "moonshotai",
    "api.z.ai": "zai",
    "openrouter.ai": "openrouter",
}


def known_model(given: Model | str) -> Model:
    try:
        return infer_model(given)
    except UserError as error:
        kind = KeyRefusedError if "environment variable" in str(error) else InvalidInputError
        raise kind(f"{given} cannot be used. {str(error).splitlines()[0]}") from None
    except ImportError as error:
        if not (extra := re.search(r"pydantic-ai-slim\[([\w,-]+)\]", str(error))):
            raise
        command = extras.sdk_command(extra[1])
        raise InvalidInputError(f"{given} needs its provider's SDK. Run: {command}") from None


def model_at(kind: str, name: str, url: str, key: str) -> Model:
    if kind == "openai-chat":
        kind = _PROVIDERS.get(host := urlsplit(url).hostname or "", kind)
    provider_class: Any = infer_provider_class(kind)
    provider = provider_class(base_url=url, api_key=key)
    if kind == "openai-chat" and host != "api.openai.com":
        from callboard.agents.models.compatible import compatible_model

        return compatible_model(name, provider)
    model_class: Any = type(infer_model(f"{kind}:{name}", lambda _: provider))
    # An effort that a person asks for is sent, even to a model that the library has not met.
    profile = {"supports_thinking": True}
    if kind == "anthropic" and "claude" not in name:
        profile |= {"anthropic_supports_adaptive_thinking": True, "anthropic_supports_effort": True}
    model: Model = model_class(name, provider=provider, profile=profile)
    return model
