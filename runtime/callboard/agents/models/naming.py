import sys
from pkgutil import resolve_name

from callboard.agents.models.addressed import AnthropicModel, OpenAIModel, is_redirected
from callboard.agents.models.library import LibraryModel
from callboard.agents.models.model import Model
from callboard.features import FEATURES
from callboard.kernel import extras
from callboard.kernel.errors import InvalidInputError

_SERVED = {prefix: each.path(path) for each in FEATURES for prefix, path in each.models.items()}


def model_named(name: str, base_url: str | None = None) -> Model:
    """The model for a name. No request is made.

    Args:
        name: A plain name is OpenAI's, or with another `base_url`, for Chat Completions there.
            `openai:NAME` is the Responses API and `anthropic:NAME` the Messages API, at any
            address. With no `base_url`, it may be any `provider:NAME` that Pydantic AI knows.
            `acp:NAME` is a coding agent, such as `acp:claude`, or `acp:` and its command line.
        base_url: The endpoint, if it is not the provider's own.

    Raises:
        CallboardError: The name is blank, the address is not valid, or the SDK is not installed.
    """
    match name.partition(":"):
        case prefix, ":", _ if prefix in _SERVED:
            if base_url:
                raise InvalidInputError(f"{name} chooses its own endpoint. Leave out the base URL.")
            served: Model = resolve_name(_SERVED[prefix])(name)
            return served
        case "anthropic", ":", bare:
            return AnthropicModel(bare, base_url=base_url)
        case "openai" | "openai-responses", ":", bare:
            return OpenAIModel(bare, base_url=base_url, api="responses")
        case "openai-chat", ":", bare:
            return OpenAIModel(bare, base_url=base_url, api="chat")
        # OpenAI's fine-tuned models begin with `ft:`, and a local server's tags have a colon too.
        case provider, ":", _ if provider != "ft" and not (base_url or is_redirected()):
            extras.require_provider(provider)
            return LibraryModel(name)
    return OpenAIModel(name, base_url=base_url)


def as_model(given: object) -> Model:
    if isinstance(given, str):
        return model_named(given)
    if isinstance(given, Model):
        return given
    library = sys.modules.get("pydantic_ai.models")  # Whoever has one of its objects has loaded it.
    if library and isinstance(given, library.Model):
        return LibraryModel(given)
    raise InvalidInputError(
        "A model is a name, a callboard.models.Model or one of Pydantic AI's models, "
        f"not a {type(given).__name__}."
    )
