from callboard.agents.models.model import Model


def model_named(name: str, base_url: str | None = None) -> Model:
    """The model for a name. No request is made.

    Args:
        name: `anthropic:NAME` is Anthropic's API. Any other is for an OpenAI-compatible endpoint.
        base_url: The endpoint, if it is not the provider's own.

    Raises:
        CallboardError: The name is blank, the address is not valid, or the SDK is not installed.
    """
    if name.startswith("anthropic:"):
        from callboard.agents.models.anthropic import AnthropicModel

        return AnthropicModel(name.removeprefix("anthropic:"), base_url=base_url)
    from callboard.agents.models.openai import OpenAIModel

    return OpenAIModel(name.removeprefix("openai:"), base_url=base_url)
