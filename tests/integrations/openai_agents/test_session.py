"""What a durable agent gains from its session."""

import asyncio
from pathlib import Path

import agents
import pytest
from agents import Agent, Runner, function_tool

import callboard
from callboard.integrations.openai_agents import durable
from callboard.models import AgentInterruptedError, BudgetError, Usage, call
from tests.agents.providers import Say
from tests.integrations.openai_agents.hosting import hosted, replayed

ALLOWED = callboard.Policy("full")


@function_tool
def read(size: int) -> str:
    return "word " * size


def helper(model_settings=None, **options):
    settings = model_settings or agents.ModelSettings()
    return durable(Agent("helper", model="mock", tools=[read], model_settings=settings), **options)


async def ask(agent, streams=False, **options):
    if not streams:
        return (await Runner.run(agent, "Go.", **options)).final_output
    result = Runner.run_streamed(agent, "Go.", **options)
    async for _ in result.stream_events():
        pass
    return result.final_output


@pytest.mark.parametrize("streams", [False, True])
def test_a_wait_takes_no_turn_and_outlasts_the_models_time_limit(provider, streams):
    async def run(_):
        agent = helper(agents.ModelSettings(timeout=2), tools=["jobs"], policy=ALLOWED)
        return await ask(agent, streams, max_turns=2)

    provider.script = [
        call("job_start", commands=["sleep 2.5; echo $((6 * 7))s"], wait_s=60),
        "Done.",
    ]
    assert replayed(run) == "Done."
    assert "42s" in provider.requests[1].text


@pytest.mark.parametrize("streams", [False, True])
def test_mail_that_comes_during_the_answer_is_answered_too(provider, streams):
    class Writer(agents.RunHooks):
        async def on_llm_start(self, context, *_):
            if not provider.requests:
                await asyncio.sleep(0.3)
                await self.session.send("And in French?")

    async def run(host):
        writer = Writer()
        writer.session = await host.runtime.session("desk")
        return await ask(helper(session="desk"), streams, hooks=writer)

    provider.script = lambda request: "Fini." if "French" in request.text else "Done."
    assert replayed(run) == "Fini."


def test_a_brief_replaces_the_history_and_a_replay_keeps_it_so(provider):
    def script(request):
        if not request.body.get("tools"):
            return "It has read a lot."
        turns.append(request)
        return Say(calls=[call("read", size=9)], usage=Usage(9500 if len(turns) == 2 else 50, 5))

    async def run(host):
        with pytest.raises(agents.MaxTurnsExceeded):
            await ask(helper(), max_turns=4, run_config=host.restarting_before(4))

    provider.script, turns = script, []
    hosted(run, window=10_000, policy="replace", asking="auto")
    assert [len(request.results) for request in turns] == [0, 1, 0, 1]
    assert "It has read a lot." in turns[2].text
    assert turns[3].items[: len(turns[2].items)] == turns[2].items


def test_a_prompt_that_is_refused_for_its_length_is_compacted(provider):
    async def run(_):
        return await ask(helper())

    provider.window = 6000
    provider.script = lambda it: call("read", size=6000) if it.text == "Go." else "Done."
    assert replayed(run) == "Done."
    assert provider.refused


def test_a_budget_stops_the_run(provider):
    async def run(_):
        with pytest.raises(BudgetError):
            await ask(helper(budget=callboard.Budget(tokens=1000)))

    provider.script = lambda _: Say(calls=[call("read", size=1)], usage=Usage(600, 5))
    hosted(run)
    assert len(provider.requests) == 2


def test_the_tokens_of_an_agent_that_is_a_tool_count_once_towards_the_budget(provider):
    async def run(host):
        tool = Agent("inner", model="mock").as_tool("ask", "Asks.")
        agent = Agent("helper", model="mock", tools=[tool])
        with pytest.raises(BudgetError):
            await ask(durable(agent, session="desk", budget=callboard.Budget(tokens=1000)))
        return (await (await host.runtime.session("desk")).agent_info()).usage

    asking = Say(calls=[call("ask", input="Hi.")], usage=Usage(10, 5))
    provider.script = [asking, Say("Hello.", usage=Usage(2000, 5))]
    assert replayed(run) == Usage(2010, 10)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("is_nested", [False, True])
def test_an_interrupt_stops_a_tool_and_the_run(provider, streams, is_nested):
    async def run(host):
        @function_tool
        async def hang() -> str:
            await (await host.runtime.session("desk")).interrupt()
            await asyncio.Future()

        nested = Agent("inner", model="mock", tools=[hang]).as_tool("ask", "Asks.")
        tool = nested if is_nested else hang
        agent = durable(Agent("helper", model="mock", tools=[tool]), session="desk")
        with pytest.raises(AgentInterruptedError):
            await ask(agent, streams)
        return len(provider.requests)

    def call_its_tool(request):
        offered = request.body["tools"][0]["name"]
        return call(offered, **({"input": "Hi."} if offered == "ask" else {}))

    provider.script = call_its_tool
    assert replayed(run) == 1 + is_nested


def test_a_named_session_has_its_seat_in_a_team(provider):
    async def run(host):
        @function_tool
        async def join() -> str:
            team = await (await host.runtime.session("lead")).create_team("site")
            await (await host.runtime.session("writer")).join("site")
            await team.send("Take the index page.", to="writer")
            return "Joined."

        agent = Agent("helper", model="mock", tools=[join])
        return await ask(durable(agent, session="writer", tools=["team"]))

    async def heard(host):
        return [(it.sender, it.text) for it in await (await host.runtime.session("lead")).inbox()]

    telling = call("team", action="send", text="I have begun.", member="lead")
    provider.script = [call("join"), telling, "Done."]
    assert replayed(run, after=heard) == [("writer", "I have begun.")]
    assert provider.requests[2].text.count("Take the index page.") == 1


def test_a_command_waits_for_a_person_through_a_restart(provider):
    async def approve(host):
        desk = await host.runtime.session("desk")
        while not (asked := await desk.approvals()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        assert not Path("made").exists()
        await host.restart()
        await host.runtime.approve(asked[0].id)

    async def run(host):
        agent = helper(tools=["jobs"], session="desk")
        return (await asyncio.gather(ask(agent), approve(host)))[0]

    provider.script = [call("job_start", commands=["touch made"], wait_s=60), "Done."]
    assert hosted(run) == "Done."
    assert Path("made").exists()


def test_a_named_session_is_free_again_after_a_run_has_failed(provider):
    async def run(_):
        with pytest.raises(agents.MaxTurnsExceeded):
            await ask(helper(session="desk"), max_turns=1)
        return await ask(helper(session="desk"))

    provider.script = [call("read", size=1), "Done."]
    assert replayed(run) == "Done."


def test_runs_that_share_an_agent_keep_apart(provider):
    agent = helper()

    async def run(_):
        results = await asyncio.gather(*(Runner.run(agent, str(n)) for n in range(1, 6)))
        return [result.final_output.count("word") for result in results]

    provider.script = lambda it: it.results[0] if it.results else call("read", size=int(it.text))
    assert replayed(run) == [1, 2, 3, 4, 5]
    assert len(provider.requests) == 10


def test_a_server_that_keeps_the_history_gets_only_what_is_new_until_a_brief(provider):
    sent = []

    class Keeping(agents.OpenAIResponsesModel):
        async def get_response(self, **request):
            if not request["tools"]:
                return await super().get_response(**request)
            sent.append((bool(request["previous_response_id"]), len(request["input"])))
            whole = {"input": "Go.", "previous_response_id": None}  # The mock keeps nothing.
            return await super().get_response(**request | whole)

    async def run(host):
        agent = durable(Agent("helper", model=Keeping("mock", host.client), tools=[read]))
        return await ask(agent, auto_previous_response_id=True)

    small, full = (Say(calls=[call("read", size=1)], usage=Usage(n, 5)) for n in (50, 9500))
    provider.script = [small, full, "It has read.", small, "Done."]
    assert replayed(run, window=10_000, policy="replace", asking="auto") == "Done."
    assert [follows for follows, _ in sent] == [False, True, False, False]
    assert (sent[1][1], sent[3][1] - sent[2][1]) == (1, 2)
