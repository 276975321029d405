"""The real library and SDKs, against a mock that refuses what the providers refuse."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import pytest
import trio
import trio.testing

import callboard
import callboard.sync
from callboard import Agent, CallboardError, InvalidInputError
from callboard.models import (
    AgentInterruptedError,
    ContextTooLongError,
    KeyRefusedError,
    Message,
    ModelError,
    OpenAIModel,
    Prices,
    Prompt,
    RateLimitedError,
    ToolCall,
    TransientModelError,
    Usage,
    call,
)
from tests.agents.providers import KEY, KNOWN, SHAPES, Fail, Say
from tests.support import soon

EXAMPLES = Path(__file__).parents[3] / "examples"
FULL = callboard.Policy("full")


async def complete(model, *messages, **options):
    prompt = Prompt("test", "Be brief.", [], messages or [Message("user", "Hello.")], **options)
    return await model.complete(prompt, lambda text: None)


async def errors_of(model, times):
    errors = []
    for _ in range(times):
        with pytest.raises(ModelError) as caught:
            await complete(model)
        errors.append(caught.value)
        assert "\n" not in str(caught.value)
        assert KEY not in str(caught.value)
    await model.aclose()
    return errors


def extra_of(shape):
    return "anthropic" if shape == "anthropic" else "openai"


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


# Replies


async def test_text_streams_and_parallel_calls_are_answered(session, serve, shape):
    provider = serve([["Adding.", call("add", a=1, b=2), call("add", a=3, b=4)], "Ten, café 🎉"])
    seen = []
    agent = Agent(provider.model(shape), tools=[add], policy=FULL, observe=seen.append)
    assert await session.ask(agent, "Add.") == "Ten, café 🎉"
    assert [e.text for e in seen if e.kind == "text"] == ["Add", "ing.", "Ten, ", "café 🎉"]
    assert sorted(provider.requests[1].results) == ["3", "7"]


async def test_a_prompt_of_40k_with_38k_cached_counts_as_40k(session, serve, shape):
    usage = Usage(40_000, 50, cached_tokens=38_000, cache_write_tokens=1_000)
    provider = serve([Say("One.", usage=usage), Say("Two.", usage=usage)])
    agent = Agent(provider.model(shape, prices=Prices(10, 100, cached=1)))
    await session.ask(agent, "One.")
    assert (await session.agent_info()).usage == usage
    await session.ask(agent, "Two.")
    info = await session.agent_info()
    assert (info.usage, info.cost) == (usage + usage, pytest.approx(2 * 0.063))


async def test_a_server_may_leave_out_usage_indexes_and_ids(session, serve):
    provider = serve()
    agent = Agent(provider.model("openai"), tools=[add], policy=FULL)
    calls = [call("add", a=1, b=2), call("add", a=3, b=4)]
    for omit in [("usage",), ("index",), ("id",), ("index", "id")]:
        before = (await session.agent_info()).usage
        provider.script += [Say(calls=calls, omit=omit), Say("Done.", omit=omit)]
        assert await session.ask(agent, f"Without {omit}.") == "Done."
        assert [c.arguments for c in (await session.transcript())[-4].calls] == [
            c.arguments for c in calls
        ]
        assert (await session.agent_info()).usage.input_tokens > before.input_tokens + 100


async def test_a_server_that_does_not_stream_is_found_out(session, serve, shape):
    provider = serve(lambda request: Say("Whole.", omit=("stream",)))
    agent = Agent(provider.model(shape))
    assert [await session.ask(agent, "Go.") for _ in range(5)] == ["Whole."] * 5
    streamed = [bool(each.body.get("stream")) for each in provider.requests]
    assert streamed == [True, False] * 3 + [False] * 2


async def test_a_stream_that_ends_early_anywhere_is_transient(serve, shape):
    cuts = [(n, then) for n in range(1, 7) for then in ("end", "drop", "error")]
    provider = serve([Say("Text.", [call("add", a=1, b=2)], "Hm.", cut=n, then=t) for n, t in cuts])
    errors = await errors_of(provider.model(shape), len(cuts))
    assert {type(error) for error in errors} == {TransientModelError}
    assert "Overloaded" in str(errors[-1])
    assert len(provider.requests) == len(cuts)


async def test_a_cut_stream_and_an_empty_reply_leave_nothing_behind(session, serve, shape):
    cut = Say("Half.", [call("add", a=1, b=2)], cut=5, then="drop")
    provider = serve([cut, "", "Whole."])
    assert await session.ask(Agent(provider.model(shape), tools=[add]), "Go.") == "Whole."
    assert [message.text for message in await session.transcript()] == ["Go.", "Whole."]


async def test_an_empty_stream_now_and_then_does_not_end_streaming(session, serve):
    provider = serve([Say("Lost.", cut=0), "Whole.", "Whole."] * 4)
    agent = Agent(provider.model("openai"))
    assert [await session.ask(agent, "Go.") for _ in range(8)] == ["Whole."] * 8
    streamed = [bool(each.body.get("stream")) for each in provider.requests]
    assert streamed == [True, False, True] * 4


async def test_a_reply_cut_at_the_output_limit_is_continued(session, serve, shape):
    provider = serve([Say("First, ", length=True), "second."])
    assert await session.ask(Agent(provider.model(shape)), "Go.") == "First, second."


async def test_a_reply_that_never_ends_is_not_continued_for_ever(session, serve):
    provider = serve(lambda request: Say("and on ", length=True))
    with pytest.raises(CallboardError, match="max_output"):
        await session.ask(Agent(provider.model("openai")), "Go.")
    assert len(provider.requests) == 20


async def test_malformed_calls_are_answered_and_replay(session, serve, shape):
    broken = ['{"a": 1, "b"', "[1]", '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud800"}']
    calls = [ToolCall("same", "add", text) for text in broken] + [ToolCall("a.b:0", "no such!")]
    provider = serve([calls, "Sorry."])
    assert await session.ask(Agent(provider.model(shape), tools=[add]), "Go.") == "Sorry."
    _, said, *results, _ = await session.transcript()
    assert [c.arguments for c in said.calls[:5]] == broken
    assert [result.is_error for result in results] == [True] * 6
    assert "not valid JSON" in provider.requests[1].text


# The prefix, and reasoning


async def test_each_request_extends_the_last_and_its_latest_card_is_true(session, serve, shape):
    steps = [Say("Next.", [call("todo_create", todos=[{"title": t}])], t) for t in ("A1", "B2")]
    provider = serve([*steps, call("todo_list"), "Done.", "Done."], binds=True)
    await session.pin("Be careful.")
    await session.ask(Agent(provider.model(shape, KNOWN[shape])), "Go.")
    for earlier, later in pairwise(provider.requests):
        assert later.items[: len(earlier.items)] == earlier.items
    cards = [
        [i.text for i in each.items if "<context-card>" in i.text] for each in provider.requests
    ]
    assert list(map(len, cards)) == [1, 2, 3, 3, 3]
    assert cards[-1][-1] == await session.card()
    assert provider.refused == []


async def test_a_card_that_has_emptied_is_withdrawn(serve):
    provider = serve(["One.", "Two."])
    model, first = provider.model(), Message("user", "Go.")
    reply = (await complete(model, first, card="Be careful.")).message
    await complete(model, first, reply, Message("user", "Again."))
    await model.aclose()
    assert "no longer apply" in provider.requests[1].items[-1].text


async def test_reasoning_returns_only_to_the_model_that_made_it(session, serve, shape):
    provider = serve([Say("", [call("todo_list")], "Private."), "Done."])
    await session.ask(Agent(provider.model(shape, KNOWN[shape])), "Go.")
    assert [i.text for i in provider.requests[1].items if i.kind == "thinking"] == ["Private."]
    assert all("Private." not in message.text for message in await session.transcript())
    other = serve(lambda request: "Fine.")
    for each in SHAPES:
        assert await session.ask(Agent(other.model(each, KNOWN[each])), f"Now {each}.") == "Fine."
        assert "Private." not in other.requests[-1].text


async def test_effort_and_the_output_limit_reach_the_provider(session, serve):
    provider = serve(lambda request: "Fine.")
    names = KNOWN | {"openai": "mock"}
    for shape, effort in [("openai", "high"), ("responses", None), ("anthropic", None)]:
        model = provider.model(shape, names[shape], max_output=99)
        await session.ask(Agent(model, effort=effort), f"{shape} {effort}")
    chat, responses, anthropic = (request.body for request in provider.requests)
    assert [request.limit for request in provider.requests] == [99] * 3
    assert chat["reasoning_effort"] == responses["reasoning"]["effort"] == "high"
    assert anthropic["output_config"] == {"effort": "high"}
    assert responses["store"] is False


async def test_a_parameter_that_an_endpoint_refuses_is_not_sent_again(session, serve):
    def script(request):
        if "max_tokens" in request.body:
            return Fail(400, "Unsupported parameter. Use 'max_completion_tokens' instead.")
        return (
            Fail(422, "Extra input: stream_options") if "stream_options" in request.body else "Hi."
        )

    provider = serve(script)
    agent = Agent(provider.model("openai", max_output=99))
    assert [await session.ask(agent, prompt) for prompt in ("One.", "Two.")] == ["Hi.", "Hi."]
    assert len(provider.requests) == 4


# Cut off


@pytest.mark.parametrize("how", ["cancel", "interrupt"])
async def test_a_batch_stopped_at_any_position_resumes_whole(owner, serve, shape, how):
    started = []

    async def step(n: int, finishes: bool) -> str:
        """A step."""
        started.append(n)
        return "finished" if finishes else await trio.sleep_forever()

    async def stop_and_resume(session, finished):
        async def ask():
            with pytest.raises(AgentInterruptedError):
                await session.ask(agent, "Go.")

        async def is_in_position():
            return len(started) == 3 and len(await session.transcript()) == 2 + len(finished)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(ask)
            await soon(is_in_position)
            await session.interrupt() if how == "interrupt" else nursery.cancel_scope.cancel()
        return await session.ask(agent, "Go on." if how == "interrupt" else None)

    provider = serve()
    agent = Agent(provider.model(shape), tools=[step], policy=FULL)
    for number, finished in enumerate([(), (0,), (1,), (2,), (0, 1), (0, 2), (1, 2)]):
        started.clear()
        calls = [call("step", n=n, finishes=n in finished) for n in range(3)]
        provider.script += [Say("", calls, "Three at once."), "Resumed."]
        assert await stop_and_resume(await owner.session(f"s{number}"), finished) == "Resumed."
        items = provider.requests[-1].items
        results = {id: text for kind, id, text in items if kind == "result"}
        for n, id in enumerate(id for kind, id, _ in items if kind == "call"):
            assert ("finished" if n in finished else "outcome unknown") in results[id].lower()
        assert sorted(started) == [0, 1, 2]
    assert provider.refused == []


async def test_a_stream_cancelled_at_any_position_resumes_with_no_trace(owner, serve, shape):
    provider = serve()
    agent = Agent(provider.model(shape), tools=[add], policy=FULL)
    for cut in range(8):
        session, calls = await owner.session(f"s{cut}"), [call("add", a=n, b=n) for n in range(3)]
        provider.script += [Say("", calls, cut=cut, then="hang"), "Resumed."]
        async with trio.open_nursery() as nursery:
            nursery.start_soon(session.ask, agent, "Go.")
            await soon(lambda: len(provider.script) == 1)
            await trio.testing.wait_all_tasks_blocked(0.02)
            nursery.cancel_scope.cancel()
        assert await session.ask(agent) == "Resumed."
        assert provider.requests[-1].items == [("user", None, "Go.")]


# Refusals


async def test_a_rate_limit_says_when_it_resets(serve, shape):
    later = time.time() + 600
    date = datetime.fromtimestamp(later, UTC)
    tokens, requests = "x-ratelimit-{}-tokens".format, "x-ratelimit-{}-requests".format
    forms = [
        {"retry-after": "600"},
        {"retry-after-ms": "600000", "retry-after": "1"},
        {"retry-after": date.strftime("%a, %d %b %Y %H:%M:%S GMT")},
        {tokens("reset"): "9m60s", tokens("remaining"): "0", requests("reset"): "20ms"},
        {tokens("reset"): "10m", requests("reset"): "23h"},
        {"anthropic-ratelimit-tokens-reset": date.isoformat()},
        {"x-ratelimit-reset": int(later * 1000)},
        {"retry-after": "soon"},
    ]
    provider = serve([Fail(429, "Slow down.", headers=headers) for headers in forms])
    errors = await errors_of(provider.model(shape), len(forms))
    assert {type(error) for error in errors} == {RateLimitedError}
    assert [e.retry_after_s for e in errors] == [pytest.approx(600, abs=100)] * 7 + [None]


async def test_a_rate_limit_pauses_the_session_across_a_restart(store, serve, shape):
    limit = Fail(429, "Slow down.", headers={"retry-after": "3600"})
    provider = serve([call("todo_list"), limit])

    async def is_paused():
        return (await session.agent_info()).status == "paused"

    for _ in range(2):
        async with callboard.open_runtime(store) as rt, trio.open_nursery() as nursery:
            session = await rt.session("test")
            nursery.start_soon(session.ask, Agent(provider.model(shape)), "Go.")
            await soon(is_paused)
            assert "Slow down" in (await session.agent_info()).doing
            nursery.cancel_scope.cancel()
    assert len(provider.requests) == 2


async def test_after_a_rate_limit_the_same_request_is_made_again(session, serve, shape):
    provider = serve([call("todo_list"), Fail(429, headers={"retry-after-ms": "50"}), "Done."])
    assert await session.ask(Agent(provider.model(shape)), "Go.") == "Done."
    assert provider.requests[1].body == provider.requests[2].body


async def test_each_refusal_has_its_own_error(serve, shape):
    no_credit = {
        "openai": Fail(429, "You exceeded your current quota.", "insufficient_quota"),
        "anthropic": Fail(400, "Your credit balance is too low to access the Anthropic API."),
    }
    cases = [
        (no_credit[extra_of(shape)], KeyRefusedError),
        (Fail(429, "Request too large for mock on tokens per min"), ContextTooLongError),
        (Fail(529, "Overloaded"), TransientModelError),
        (Fail(500, f"Two\nlines \x1b[2J{KEY}"), TransientModelError),
        (Fail(404, "No such model."), ModelError),
    ]
    provider = serve([fail for fail, _ in cases])
    errors = await errors_of(provider.model(shape), len(cases))
    assert [type(error) for error in errors] == [kind for _, kind in cases]
    assert all(str(error).isprintable() for error in errors)
    assert re.fullmatch(r"mock at 127.0.0.1:\d+ answered 404: No such model\.", str(errors[-1]))


async def test_a_prompt_past_the_window_is_too_long(serve, shape):
    (error,) = await errors_of(serve(window=10).model(shape), 1)
    assert isinstance(error, ContextTooLongError)


async def test_a_wrong_key_asks_for_a_person_and_no_key_is_stored(store, serve, shape, monkeypatch):
    variable, wrong = f"{extra_of(shape).upper()}_API_KEY", "sk-wrong-0123456789"
    provider = serve([Say(f"It is {KEY}.", thinking=f"It is {KEY}.")])
    monkeypatch.setenv(variable.replace("API_KEY", "BASE_URL"), provider.url(shape))
    agent = Agent(provider.model(shape, api_key=None))
    monkeypatch.setenv(variable, wrong)
    async with callboard.open_runtime(store) as rt:
        session = await rt.session("test")
        with pytest.raises(KeyRefusedError, match=f"401.*Check {variable}") as caught:
            await session.ask(agent, "Go.")
        assert (await session.agent_info()).status == "needs_person"
        monkeypatch.setenv(variable, KEY)
        shown = f"{caught.value!r} {agent!r} {await session.ask(agent)}".encode()
    stored = b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert b"It is" in stored
    for key in (KEY, wrong):
        assert key.encode() not in stored + shown


async def test_only_the_provider_itself_needs_a_key(serve, shape):
    provider = serve(["Hi."], key=None)

    class AtHome(type(provider.model(shape))):
        HOME = provider.url(shape)  # So that even a fault sends nothing to the real provider.

    (error,) = await errors_of(AtHome("m"), 1)
    assert isinstance(error, KeyRefusedError)
    assert str(error) == f"There is no key for m. Set {extra_of(shape).upper()}_API_KEY."
    model = provider.model(shape)
    assert (await complete(model)).message.text == "Hi."
    await model.aclose()


async def test_an_endpoint_that_cannot_be_reached_is_one_line(serve, shape):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{deaf.getsockname()[1]}"
        (error,) = await errors_of(serve().model(shape, base_url=f"http://{host}"), 1)
    assert isinstance(error, TransientModelError)
    assert str(error).startswith(f"mock at {host} cannot be reached: ")


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://host", "http://", "http://host:port"])
def test_a_base_url_that_is_no_address_is_refused(url):
    with pytest.raises(InvalidInputError, match="base URL"):
        OpenAIModel("m", base_url=url)


def test_one_model_serves_one_runtime_after_another(serve, shape):
    agent = Agent(serve(["One.", "Two."]).model(shape))
    for answer in ("One.", "Two."):
        with callboard.sync.open_runtime(None) as rt:
            assert rt.session("test").ask(agent, "Go.") == answer


def test_the_mock_refuses_a_broken_transcript(serve):
    user, use = {"role": "user", "content": "Hi."}, {"type": "tool_use", "id": "a", "name": "f"}
    asks = {"role": "assistant", "content": [use | {"input": {}}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}
    forged = {"type": "thinking", "thinking": "Hm.", "signature": "x"}
    provider = serve(key=None)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for messages, reason in [
        ([user, asks, user], "no result"),
        ([user, result], "no such call"),
        ([user, asks, result, asks, result], "unique"),
        ([user | {"content": " "}], "non-empty"),
        ([user | {"role": "tool"}, user], "bad role"),
        ([user, asks | {"content": [forged]}, user], "signature"),
    ]:
        body = json.dumps({"model": "m", "max_tokens": 1, "messages": messages}).encode()
        with pytest.raises(urllib.error.HTTPError) as caught:
            direct.open(f"{provider.url('anthropic')}/v1/messages", body)
        caught.value.close()
        assert reason in provider.refused.pop()


# Your own loop


@pytest.mark.parametrize(
    ("name", "model", "agent"),
    [("own_loop_openai", "mock", "solver"), ("pydantic_ai_agent", "openai-chat:mock", "fixer")],
)
def test_an_example_loop_sleeps_on_a_wait_and_wakes_once(serve, name, model, agent):
    def script(request):
        if not request.results:
            return call("job_start", commands=["sleep 0.3; echo $((6 * 7))th; exit 3"])
        if len(request.results) == 1:
            return call("wait_create", ids=re.findall(r"job-\d+", request.results[0])[:1])
        return "It failed." if "42th" in request.text else "Waiting."

    provider, example = serve(script), EXAMPLES / f"{name}.py"
    done = subprocess.run(
        [sys.executable, example, model, "Run it."],
        env=os.environ | {"OPENAI_BASE_URL": provider.url(), "OPENAI_API_KEY": KEY},
        input="y\n",
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.stdout.endswith("[y/N] It failed.\n"), done.stderr
    assert (len(provider.requests), provider.refused) == (3, [])
    for earlier, later in pairwise(request.body["messages"] for request in provider.requests):
        assert later[: len(earlier)] == earlier  # As a cache needs.
    with callboard.sync.open_runtime() as rt:
        session = rt.session(f"examples/job-1/{agent}")
        assert session.transcript()[-1].text == "It failed."
        assert session.agent_info().usage.output_tokens == 30
