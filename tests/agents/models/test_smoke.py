"""Against a real endpoint, if one is named. It proves the wire, not the model's wit.

CALLBOARD_SMOKE_OPENAI=NAME and CALLBOARD_SMOKE_ANTHROPIC=NAME each name a model. The address and
the key come from the SDKs' usual variables.
"""

import os

import pytest

import callboard
from callboard.models import AnthropicModel, Message, OpenAIModel, Prompt, ToolCall


def case(kind):
    variable = f"CALLBOARD_SMOKE_{kind.provider.upper()}"
    unnamed = pytest.mark.skipif(not os.environ.get(variable), reason=f"{variable} names no model")
    return pytest.param((kind, os.environ.get(variable)), marks=unnamed, id=kind.provider)


@pytest.fixture(params=[case(OpenAIModel), case(AnthropicModel)])
async def model(request):
    kind, name = request.param
    model = kind(name, max_output=512)
    yield model
    await model.aclose()


async def test_an_agent_streams_an_answer_and_counts_its_tokens(owner, model):
    session, seen = await owner.session("smoke"), []
    agent = callboard.Agent(model, tools=[], observe=seen.append, max_steps=4)
    answer = await session.ask(agent, "What is the capital of France? Answer in one sentence.")
    assert "Paris" in answer
    assert "".join(each.text for each in seen if each.kind == "text") == answer
    usage = (await session.agent_info()).usage
    assert usage.input_tokens > 10
    assert usage.output_tokens > 0


async def test_calls_and_their_results_replay_even_with_broken_arguments(model):
    calls = (ToolCall("call_1", "todo_list"), ToolCall("call_2", "todo_list", '{"cut": '))
    messages = [
        Message("user", "List my todos."),
        Message("assistant", "", calls),
        Message("tool", "The arguments are not valid JSON.", call_id="call_2", is_error=True),
        Message("tool", "t1 pending: buy milk", call_id="call_1"),
    ]
    tools = [each.schema for each in callboard.Agent(model, tools=["todo_list"]).tools]
    prompt = Prompt(
        "smoke", "Be brief.", tools, messages, "<context-card>\n1 todo\n</context-card>"
    )
    reply = (await model.complete(prompt, lambda text: None)).message
    assert reply.text or reply.calls
