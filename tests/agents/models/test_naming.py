"""Which API a name means, where a key goes, and what the library knows."""

import asyncio
import subprocess
import sys

import pytest

from callboard import Agent, CallboardError
from callboard.models import AnthropicModel, KeyRefusedError, call, model_named
from tests.agents.providers import KEY, KNOWN


@pytest.mark.parametrize(
    ("name", "shape", "sent"),
    [
        ("qwen3", "openai", "qwen3"),
        ("mistral:7b", "openai", "mistral:7b"),
        ("openai-chat:m", "openai", "m"),
        ("openai:m", "responses", "m"),
        ("anthropic:m", "anthropic", "m"),
    ],
)
async def test_a_name_at_another_address(session, serve, monkeypatch, name, shape, sent):
    provider = serve(["One.", "Two."])
    await session.ask(Agent(model_named(name, provider.url(shape))), "One.")
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url("anthropic"))
    await session.ask(Agent(name), "Two.")
    assert [request.maker for request in provider.requests] == [(shape, sent)] * 2


def test_at_openais_own_address_a_plain_name_means_responses(serve):
    for name in ("gpt-6.2-sol", "ft:gpt-6-luna:mine"):
        home = "https://api.openai.com/v1"
        assert model_named(name).api == model_named(name, home).api == "responses"


def test_the_library_gives_what_the_user_does_not(serve):
    model = model_named("anthropic:claude-sonnet-5-6")
    assert (model.window, model.max_output, model.prices.cached) == (1_000_000, 128_000, 0.1)
    given = AnthropicModel("claude-sonnet-5-6", window=50_000, max_output=99)
    assert (given.window, given.max_output) == (50_000, 99)
    unknown = model_named("qwen3", serve().url())
    assert (unknown.window, unknown.max_output, unknown.prices) == (None, None, None)


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("deepseek-v4-pro", "https://api.deepseek.com"),
        ("kimi-k2.5", "https://api.moonshot.ai/v1"),
        ("glm-5", "https://api.z.ai/api/paas/v4"),
        ("anthropic/claude-sonnet-4.6", "https://openrouter.ai/api/v1"),
    ],
)
def test_a_model_is_known_by_its_providers_address(serve, name, url):
    assert model_named(name, url).prices.input > 0


def test_naming_a_model_loads_no_library():
    program = (
        "import sys, callboard; [callboard.Agent(n) for n in ('m', 'anthropic:m', 'groq:m')]; "
        "print({'pydantic_ai', 'openai', 'anthropic'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "set()\n", done.stderr


async def test_any_provider_that_the_library_knows(session, serve, monkeypatch):
    provider = serve([call("todo_list"), "Done."], key=None)
    monkeypatch.setenv("OLLAMA_BASE_URL", provider.url())
    assert await session.ask(Agent("ollama:qwen3:8b"), "Go.") == "Done."
    assert provider.requests[-1].maker == ("openai", "qwen3:8b")


async def test_a_provider_that_cannot_be_used_says_why(session, serve, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY", raising=False)
    monkeypatch.setitem(sys.modules, "groq", None)
    for name, why in [
        ("deepseek:deepseek-flash", "DEEPSEEK_API_KEY"),
        ("groq:m", r"Run: .* install 'pydantic-ai-slim\[groq\]>=2"),
        ("nobody:m", "Unknown model"),
    ]:
        with pytest.raises(CallboardError, match=why):
            await session.ask(Agent(name), "Go.")


async def test_a_model_object_of_the_library_and_its_key(session, serve):
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = serve([call("todo_list"), f"It is {KEY}."], needs_key=True)
    model = OpenAIResponsesModel("gpt-6.2-sol", provider=OpenAIProvider(provider.url(), KEY))
    assert await session.ask(Agent(model), "Go.") == "It is [redacted]."


async def test_a_model_that_needs_asyncio_runs_under_trio(session):
    from pydantic_ai.models.function import FunctionModel

    async def reply(messages, info):
        yield await asyncio.create_task(asyncio.sleep(0, "Slept."))

    assert await session.ask(Agent(FunctionModel(stream_function=reply)), "Go.") == "Slept."


async def test_a_providers_key_goes_only_where_the_user_sends_it(
    session, serve, shape, monkeypatch
):
    provider = serve(lambda request: "Fine.", key=None)
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    await session.ask(Agent(provider.model(shape)), "One.")
    assert KEY not in str(provider.requests[0].headers)

    strict = serve(["Fine."], needs_key=True)
    with pytest.raises(KeyRefusedError, match=r"No key was sent.*_BASE_URL"):
        await session.ask(Agent(strict.model(shape, api_key=None)), "Two.")
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, strict.url(shape))
    assert await session.ask(Agent(strict.model(shape, api_key=None))) == "Fine."


async def test_headers_from_the_environment_go_only_where_its_key_does(
    session, serve, shape, monkeypatch
):
    provider = serve(lambda request: "Fine.")
    for maker in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", "X-Gate: pass-1\nauthorization: pass-2")
    await session.ask(Agent(provider.model(shape)), "One.")
    assert "pass-" not in str(provider.requests[0].headers)
    assert provider.requests[0].key == KEY
    for maker in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", "X-Gate: pass-1")
        monkeypatch.setenv(f"{maker}_BASE_URL", provider.url(shape))
    await session.ask(Agent(provider.model(shape)), "Two.")
    assert provider.requests[1].headers["x-gate"] == "pass-1"


async def test_no_other_provider_gets_what_the_environment_has_for_openai(
    session, serve, monkeypatch
):
    provider = serve(lambda request: "Fine.", key=None)
    for name in ("ORG_ID", "PROJECT_ID", "API_KEY", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", f"pass-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: pass-1\nAuthorization: pass-2")
    monkeypatch.setenv("OLLAMA_BASE_URL", provider.url())
    for model in ("ollama:m", model_named("m", provider.url())):
        await session.ask(Agent(model), "Go.")
        assert "pass-" not in str(provider.requests[-1].headers)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url())
    await session.ask(Agent("m"), "Go.")
    assert provider.requests[-1].headers["openai-organization"] == "pass-ORG_ID"


async def test_context_health_needs_no_settings(session, serve, shape):
    provider = serve(lambda request: "Fine.")
    agent = Agent(provider.model(shape, KNOWN[shape]))
    await session.ask(agent, "One.")
    health = await session.health()
    assert (health.level, health.window) == ("ok", agent.model.window)
    assert health.window >= 1_000_000
    await session.configure_handoff(policy="replace")
    await session.ask(Agent(provider.model(shape, window=50_000)), "Two.")
    assert (await session.health()).window == 50_000
    await session.configure_handoff(window=20_000)
    assert (await session.health()).window == 20_000


async def test_openais_models_take_tools_through_responses_alone(session, serve):
    provider = serve([call("todo_list"), "Done."], like="openai")
    with pytest.raises(CallboardError, match="Use /v1/responses"):
        await session.ask(Agent(model_named("gpt-6.2-sol", provider.url())), "Go.")
    assert await session.ask(Agent(model_named("openai:gpt-6.2-sol", provider.url()))) == "Done."
