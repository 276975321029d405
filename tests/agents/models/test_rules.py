"""What particular providers insist on, and what a loop must not waste."""

import pytest
import trio

import callboard
from callboard import Agent, Budget
from callboard.models import BudgetError, Image, Message, ModelError, Prices, ToolCall, Usage, call
from tests.agents.providers import KNOWN, Fail, Say
from tests.support import soon

FULL = callboard.Policy("full")
PICTURE = Image.from_bytes(b"\x89PNG\r\n\x1a\n" + bytes(40))


def read_page(number: int) -> str:
    """Read one page."""
    return f"This is page {number}. " + "lorem ipsum " * 100


def reading(pages):
    return [*(call("read_page", number=n) for n in range(pages)), "Done."]


async def test_the_output_limit_is_the_models_own(session, serve, shape):
    provider = serve(["Fine."])
    await session.ask(Agent(provider.model(shape, KNOWN[shape])), "Go.")
    assert provider.requests[0].limit == (128_000 if shape == "anthropic" else None)


@pytest.mark.parametrize(
    ("cut", "told"),
    [
        (Say("", [ToolCall("", "read_page", '{"number": 1')], length=True), "call to read_page"),
        (Say("", [ToolCall("", "read_page", "")], length=True), "call to read_page"),
        (Say(thinking="Let me see", length=True), "while you were thinking"),
    ],
)
async def test_a_lost_reply_is_explained_and_stops_after_three(session, serve, shape, cut, told):
    provider = serve([cut] * 3 + ["Done."])
    agent = Agent(provider.model(shape), tools=[read_page], policy=FULL)
    with pytest.raises(BudgetError, match="cut off 3 replies"):
        await session.ask(agent, "Go.")
    assert (len(provider.requests), provider.requests[-1].results) == (3, [])
    assert told in provider.requests[1].items[-1].text
    assert (await session.agent_info()).usage.output_tokens == 30
    assert await session.ask(agent) == "Done."


@pytest.mark.parametrize(
    ("shape", "name", "cache"),
    [
        *((shape, name, "breakpoints") for shape, name in KNOWN.items()),
        ("responses", "mock", "breakpoints"),
        ("anthropic", "mock", "breakpoints"),
        ("openai", "deepseek-v4-pro", "prefix"),
    ],
)
async def test_forty_turns_with_a_pin_are_nine_tenths_cached(session, serve, shape, name, cache):
    provider, prices = serve(reading(39), cache=cache), Prices(2, 10, 0.1, 2.5)
    model = provider.model(shape, name, prices=None if name in KNOWN.values() else prices)
    await session.pin("Never push to main.")
    await session.ask(Agent(model, tools=["jobs", "todos", read_page], policy=FULL), "Read.")
    info = await session.agent_info()
    assert info.usage.cached_tokens >= 0.9 * info.usage.input_tokens
    assert info.cost == pytest.approx(prices.of(info.usage))
    assert all("Never push to main." in request.text for request in provider.requests)


async def test_a_long_prompt_costs_the_higher_rate(session, serve):
    provider = serve([Say("Fine.", usage=Usage(300_000, 1000))])
    await session.ask(Agent(provider.model("responses", "gpt-6.2-sol")), "Go.")
    assert (await session.agent_info()).cost == pytest.approx(0.3 * 4 + 0.001 * 15)


@pytest.mark.parametrize(("name", "refusals"), [("mistral-large-latest", 0), ("mock", 1)])
async def test_mistral_gets_no_user_message_after_a_tools(session, serve, name, refusals):
    steps = [call("todo_create", todos=[{"title": title}]) for title in ("A1", "B2")]
    provider = serve([*steps, "Done.", "Done."], like="mistral")
    await session.pin("Be careful.")
    assert await session.ask(Agent(provider.model("openai", name)), "Go.") == "Done."
    assert provider.requests[2].items[-1].text == await session.card()
    assert len(provider.refused) == refusals


@pytest.mark.parametrize(("name", "refusals"), [("deepseek-v4-pro", 0), ("mock", 1)])
async def test_deepseek_gets_reasoning_back_whoever_replied(session, serve, name, refusals):
    other = serve([Say("", [call("todo_list")], "Theirs."), "Done."])
    await session.ask(Agent(other.model("anthropic")), "One.")
    steps = [Say("", [call("todo_list")], "Ours."), call("todo_list"), "Done."]
    provider = serve(steps, like="deepseek")
    assert await session.ask(Agent(provider.model("openai", name)), "Two.") == "Done."
    assert [i.text for i in provider.requests[-1].items if i.kind == "thinking"] == ["Ours."]
    assert len(provider.refused) == refusals


async def test_an_unknown_reason_for_stopping_is_no_success(session, serve, shape):
    provider = serve([Say("Half an", reason="insufficient_system_resource"), "Whole."])
    seen = []
    assert await session.ask(Agent(provider.model(shape), observe=seen.append), "Go.") == "Whole."
    assert any("insufficient_system_resource" in each.text for each in seen)


async def test_an_overload_that_says_how_long_is_a_pause(session, serve, shape):
    provider = serve([Fail(529, "Overloaded", headers={"retry-after": "30"})])

    async def is_paused():
        return (await session.agent_info()).status == "paused"

    async with trio.open_nursery() as nursery:
        nursery.start_soon(session.ask, Agent(provider.model(shape)), "Go.")
        await soon(is_paused)
        assert "30 s" in (await session.agent_info()).doing
        nursery.cancel_scope.cancel()


@pytest.mark.parametrize(
    "said",
    [
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        "Invalid request: Your request exceeded model token limit: 262144 (requested: 265424)",
        "Range of input length should be [1, 129024]",
        "Input is too long for requested model.",
        "Prompt exceeds max length",
        "the request exceeds the available context size, try increasing it",
    ],
)
async def test_an_overflow_in_any_wording_compacts(session, serve, said):
    steps = [*reading(4)[:-1], Fail(400, said), "Done."]
    provider = serve(lambda request: steps.pop(0) if "tools" in request.body else "A summary.")
    agent = Agent(provider.model(), tools=[read_page], policy=FULL)
    assert await session.ask(agent, "Read.") == "Done."
    assert (await session.health()).compactions == 1


async def test_a_small_window_is_asked_for_less_output(session, serve, shape):
    provider = serve(["Fine."], window=8192, shares_window=True)
    agent = Agent(provider.model(shape), budget=Budget(tokens=1_000_000))
    assert await session.ask(agent, "Go.") == "Fine."
    assert (provider.requests[0].limit, (await session.health()).compactions) == (4096, 0)


@pytest.mark.parametrize("hidden", [7000, 5])
async def test_reasoning_outside_the_completion_is_counted(session, serve, hidden):
    provider = serve([Say("Fine.", usage=Usage(100, 20), hidden_reasoning=hidden)])
    await session.ask(Agent(provider.model()), "Go.")
    assert (await session.agent_info()).usage == Usage(100, 20 + hidden)


async def test_a_refused_effort_is_explained_and_does_not_stick(session, serve):
    no = Fail(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
    model = serve(lambda request: no if "reasoning_effort" in request.body else "Fine.").model()
    with pytest.raises(ModelError, match=r"effort 'none' was refused.*another effort"):
        await session.ask(Agent(model, effort="none"), "Go.")
    assert await session.ask(Agent(model)) == "Fine."


async def test_a_model_that_always_reasons_says_so(session, serve):
    model = serve(["Fine."]).model("anthropic", "claude-fable-5-2")
    with pytest.raises(ModelError, match="always reasons"):
        await session.ask(Agent(model, effort="none"), "Go.")
    assert await session.ask(Agent(model, effort="low")) == "Fine."


async def test_a_refusal_gives_its_reason_and_resumes(session, serve, shape):
    agent = Agent(serve([Say(refusal="It is about locks."), "Fine."]).model(shape))
    with pytest.raises(ModelError, match=r"refused to answer\. It is about locks"):
        await session.ask(agent, "Go.")
    assert await session.ask(agent, "They are mine.") == "Fine."


async def show_pictures(session):
    await session.record(
        Message("user", "Look.", images=(PICTURE,)),
        Message("assistant", calls=(ToolCall("c1", "todo_list"),)),
        Message("tool", "A chart.", call_id="c1", images=(PICTURE,)),
    )


@pytest.mark.parametrize("like", [None, "mistral"])
async def test_images_of_people_and_of_tools_are_sent(session, serve, shape, like):
    provider = serve(["Seen."], like=like)
    await show_pictures(session)
    assert await session.ask(Agent(provider.model(shape)), "And?") == "Seen."
    images = [item.text for item in provider.requests[0].items if item.kind == "image"]
    assert images == [PICTURE.data] * 2


async def test_a_model_that_takes_no_images_is_told_of_them(session, serve):
    no = Fail(400, "unknown variant `image_url`, expected `text`")
    provider = serve(lambda request: no if PICTURE.data in request.text else "Unseen.")
    await show_pictures(session)
    assert await session.ask(Agent(provider.model()), "And?") == "Unseen."
    assert provider.requests[-1].text.count("An image was left out") == 2
