from callboard.agents.models.model import Model


def model_named(name: str, base_url: str | None = None) -> Model:
    """`anthropic:NAME` is Anthropic's API. Any other name is for an OpenAI-compatible endpoint."""
    if name.startswith("anthropic:"):
        from callboard.agents.models.anthropic import AnthropicModel

        return AnthropicModel(name.removeprefix("anthropic:"), base_url=base_url)
    from callboard.agents.models.openai import OpenAIModel

    return OpenAIModel(name.removeprefix("openai:"), base_url=base_url)
