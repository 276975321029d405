import pytest

from tests.agents.providers import KEY, Provider


@pytest.fixture
def provider(monkeypatch):
    """The SDK's default provider leads to it."""
    import agents

    agents.set_tracing_disabled(True)
    with Provider() as provider:
        monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url())
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield provider
        assert provider.refused == [] or provider.window
