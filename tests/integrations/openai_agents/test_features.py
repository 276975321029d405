"""What the SDK does keeps working, and a replay repeats none of it."""

import asyncio
import sys
from dataclasses import dataclass, field
from pathlib import Path

import agents
import openai
import pytest
from agents import Agent, GuardrailFunctionOutput, Runner, function_tool
from agents.mcp import MCPServerStdio
from pydantic import BaseModel

import callboard
from callboard.integrations.openai_agents import durable, durable_session
from callboard.models import call
from tests.agents.providers import KEY, Fail, Provider, Say
from tests.integrations.openai_agents.hosting import hosted, replayed
from tests.support import lines_of


def effect(text):
    with Path("effects").open("a") as file:
        print(text, file=file)


@function_tool
def note(text: str) -> str:
    effect(text)
    return f"noted {text}"


@function_tool(needs_approval=True)
def pay(amount: int) -> str:
    effect(amount)
    return "paid"


def helper(**fields):
    return Agent(**{"name": "helper", "model": "mock", "tools": [note]} | fields)


def answer_of(agent, **options):
    async def run(_):
        return (await Runner.run(durable(agent), "Go.", **options)).final_output

    return replayed(run)


@pytest.mark.parametrize("api", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
@pytest.mark.parametrize("streams", [False, True])
def test_a_run_goes_on_with_the_history_that_it_had(provider, api, streams):
    provider.script = [call("note", text="a"), ["Next.", call("note", text="b")], "Done."]
    shown = []

    async def run(host):
        agent, config = durable(helper(model=api("mock", host.client))), host.restarting_before(3)
        if not streams:
            result = await Runner.run(agent, "Go.", run_config=config)
        else:
            result = Runner.run_streamed(agent, "Go.", run_config=config)
            shown.append([])
            async for event in result.stream_events():
                if getattr(getattr(event, "data", None), "type", "").endswith("output_text.delta"):
                    shown[-1].append(event.data.delta)
        return result.final_output, result.context_wrapper.usage.output_tokens

    assert replayed(run) == ("Done.", 30)
    assert lines_of("effects") == ["a", "b"]
    assert [request.results for request in provider.requests] == [
        [],
        ["noted a"],
        ["noted a", "noted b"],
    ]
    if streams:
        assert shown[1][0] == "Next." and "".join(shown[1][1:]) == "Done." and len(shown[1]) > 2
        assert shown[2] == ["Next.", "Done."]


def test_a_typed_output_comes_back_as_its_type(provider):
    class Verdict(BaseModel):
        passed: bool

    provider.script = ['{"passed": true}']
    assert answer_of(helper(output_type=Verdict)) == Verdict(passed=True)


def test_tools_run_side_by_side(provider):
    both = asyncio.Barrier(2)

    @function_tool
    async def meet(who: str) -> dict:
        await both.wait()
        effect(who)
        return {"met": who}

    provider.script = [[call("meet", who="a"), call("meet", who="b")], "Done."]
    assert answer_of(helper(tools=[meet])) == "Done."
    assert sorted(lines_of("effects")) == ["a", "b"]
    assert provider.requests[1].results == ["{'met': 'a'}", "{'met': 'b'}"]


def test_a_result_that_cannot_be_stored_is_kept_as_its_text(provider):
    class Odd:
        def __str__(self):
            return "odd"

    provider.script = [call("odd"), "Done."]
    answer_of(helper(tools=[function_tool(lambda: Odd(), name_override="odd")]))
    assert provider.requests[1].results == ["odd"]


def test_what_a_tool_did_to_the_context_is_there_after_a_restart(provider):
    @dataclass
    class Cart:
        items: list = field(default_factory=list)
        lock: object = field(default_factory=asyncio.Lock)

    @function_tool
    def add(context: agents.RunContextWrapper[Cart], item: str) -> str:
        context.context.items.append(item)
        return " ".join(context.context.items)

    async def run(host):
        cart, config = Cart(), host.restarting_before(2)
        await Runner.run(durable(helper(tools=[add])), "Go.", context=cart, run_config=config)
        return cart.items

    provider.script = [call("add", item="tea"), call("add", item="jam"), "Done."]
    assert replayed(run) == ["tea", "jam"]
    assert provider.requests[2].results == ["tea", "tea jam"]


def test_handoffs_are_covered_round_a_cycle_and_the_agents_are_not_changed(provider):
    first, second = helper(), helper(name="second")
    first.handoffs, second.handoffs = [agents.handoff(second)], [first]
    before = [dict(vars(each)) for each in (first, second, note)]
    there, back = call("transfer_to_second"), call("transfer_to_helper")
    provider.script = [there, call("note", text="a"), back, there, call("note", text="b"), "Done."]

    async def run(host):
        result = await Runner.run(durable(first), "Go.", run_config=host.restarting_before(4))
        return result.last_agent.name, (await host.transcript())[-3:]

    assert replayed(run) == (
        "second",
        [("assistant", ""), ("tool", "noted b"), ("assistant", "Done.")],
    )
    assert lines_of("effects") == ["a", "b"]
    assert [vars(each) for each in (first, second, note)] == before
    assert type(first) is Agent


def test_a_handoffs_filter_still_hides_what_it_removes(provider):
    from agents.extensions.handoff_filters import remove_all_tools

    link = agents.handoff(helper(name="second"), input_filter=remove_all_tools)
    provider.script = [call("note", text="secret"), call("transfer_to_second"), "Done."]
    assert answer_of(helper(handoffs=[link])) == "Done."
    assert provider.requests[2].text == "Go."


def test_the_tool_of_an_mcp_server_is_called_once(provider):
    Path("server.py").write_text(
        "from mcp.server.mcpserver import MCPServer\n"
        "server = MCPServer('stamps')\n"
        "@server.tool()\n"
        "def stamp() -> str:\n"
        "    with open('effects', 'a') as file:\n"
        "        print('stamped', file=file)\n"
        "    return 'ok'\n"
        "server.run()\n"
    )

    async def run(_):
        command = {"command": sys.executable, "args": ["server.py"]}
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
            return (await Runner.run(durable(helper(mcp_servers=[server])), "Go.")).final_output

    provider.script = [call("stamp"), "Done."]
    assert replayed(run) == "Done."
    assert (lines_of("effects"), provider.requests[1].results) == (["stamped"], ["ok"])


def test_a_shell_and_an_editor_are_not_run_again(provider):
    from openai.types.responses import Response

    class Editor:
        create_file = update_file = delete_file = staticmethod(lambda it: effect(it.path))

    shell = {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}}
    patch = {"type": "apply_patch_call", "call_id": "p"}
    patch["operation"] = {"type": "delete_file", "path": "old"}
    text = {"type": "message", "role": "assistant"}
    text["content"] = [{"type": "output_text", "text": "Done.", "annotations": []}]
    script = [each | {"id": each["type"], "status": "completed"} for each in (shell, patch, text)]

    class Scripted(agents.Model):
        stream_response = None

        async def get_response(self, *_, **__):
            output = Response.model_construct(output=[script.pop(0)]).output
            return agents.ModelResponse(output, agents.Usage(), None)

    run_shell = agents.ShellTool(lambda it: effect(it.data.action.commands[0]) or "listed")
    tools = [run_shell, agents.ApplyPatchTool(Editor())]
    assert answer_of(helper(model=Scripted(), tools=tools)) == "Done."
    assert lines_of("effects") == ["ls", "old"]


@pytest.mark.parametrize("wrap", [lambda agent: agent, durable])
def test_an_agent_as_a_tool_is_asked_once_and_its_usage_counts(provider, wrap):
    async def run(_):
        tool = wrap(helper(name="inner")).as_tool("ask", "Asks.")
        result = await Runner.run(durable(helper(tools=[tool])), "Go.")
        return result.context_wrapper.usage.requests

    provider.script = [call("ask", input="Note it."), call("note", text="a"), "Noted.", "Done."]
    assert replayed(run) == 4
    assert (lines_of("effects"), provider.requests[3].results) == (["a"], ["Noted."])


def test_guardrails_judge_once(provider):
    @agents.input_guardrail
    async def polite(context, agent, given):
        verdict = (await Runner.run(helper(name="judge"), given)).final_output
        return GuardrailFunctionOutput(verdict, verdict == "rude")

    @agents.output_guardrail
    def short(context, agent, output):
        effect("output")
        return GuardrailFunctionOutput(None, False)

    @agents.tool_input_guardrail
    def never(data):
        effect("tool")
        return agents.ToolGuardrailFunctionOutput.reject_content("Not now.")

    tool = function_tool(lambda: "ran", name_override="act", tool_input_guardrails=[never])
    agent = durable(helper(tools=[tool], input_guardrails=[polite], output_guardrails=[short]))

    async def run(_):
        with pytest.raises(agents.InputGuardrailTripwireTriggered) as tripped:
            await Runner.run(agent, "Oi.")
        answer = (await Runner.run(agent, "Please.")).final_output
        return tripped.value.guardrail_result.output.output_info, answer

    provider.script = ["rude", "fine", call("act"), "Done."]
    assert replayed(run) == ("rude", "Done.")
    assert (lines_of("effects"), provider.requests[3].results) == (["tool", "output"], ["Not now."])


def test_a_session_of_the_sdks_gets_each_item_once(provider):
    memory = agents.SQLiteSession("chat", "chat.db")

    async def run(host):
        for prompt, config in (("One.", None), ("Two.", host.restarting_before(2))):
            await Runner.run(durable(helper()), prompt, session=memory, run_config=config)
        return len(await durable_session(memory).get_items()), len(await memory.get_items())

    provider.script = ["First.", call("note", text="a"), "Second."]
    assert replayed(run) == (6, 6)
    assert provider.requests[2].text == 'One.\nFirst.\nTwo.\nnote {"text": "a"}\nnoted a'
    memory.close()


@pytest.mark.parametrize("saves", [False, True])
def test_an_approval_of_the_sdks_pauses_and_resumes_one_run(provider, saves):
    async def run(host):
        agent = durable(helper(handoffs=[agents.handoff(helper(name="cashier", tools=[pay]))]))
        state = (await Runner.run(agent, "Go.")).to_state()
        await host.restart()
        if saves:
            state = await agents.RunState.from_string(agent, state.to_string())
        state.approve(state.get_interruptions()[0])
        await Runner.run(agent, state)
        return (await host.transcript())[-2:]

    provider.script = [call("transfer_to_cashier"), call("pay", amount=5), "Done."]
    assert replayed(run) == [("tool", "paid"), ("assistant", "Done.")]
    assert lines_of("effects") == ["5"]


def test_a_durable_agent_as_a_tool_can_pause_for_an_approval(provider):
    async def run(host):
        tool = durable(helper(name="cashier", tools=[pay])).as_tool("ask", "Asks.")
        agent = durable(helper(tools=[tool]))
        state = (await Runner.run(agent, "Go.")).to_state()
        await host.restart()
        state.approve(state.get_interruptions()[0])
        return (await Runner.run(agent, state)).final_output

    provider.script = [call("ask", input="Pay."), call("pay", amount=5), "Paid.", "Done."]
    assert replayed(run) == "Done."
    assert lines_of("effects") == ["5"]


def test_an_approval_rule_is_not_fooled_by_an_argument_that_is_converted(provider):
    async def is_large(context, arguments, call_id):
        return arguments["amount"] == 1000

    @function_tool(needs_approval=is_large)
    def send(amount: int) -> str:
        return "sent"

    async def run(_):
        return len((await Runner.run(durable(helper(tools=[send])), "Go.")).interruptions)

    provider.script = [call("send", amount="1000")]
    assert hosted(run) == 1


def test_a_tools_result_may_be_the_answer(provider):
    async def run(host):
        await Runner.run(durable(helper(tool_use_behavior="stop_on_first_tool")), "Go.")
        return (await host.transcript())[-1]

    provider.script = [call("note", text="a")]
    assert replayed(run) == ("assistant", "noted a")


def test_the_sdk_retries_a_model_call_and_an_error_is_the_same_at_a_replay(provider):
    retry = agents.ModelRetrySettings(
        max_retries=1,
        backoff={"initial_delay": 0},
        policy=agents.retry_policies.http_status([500]),
    )

    async def run(_):
        agent = durable(helper(model_settings=agents.ModelSettings(retry=retry)))
        with pytest.raises(openai.BadRequestError) as refused:
            await Runner.run(agent, "Go.")
        return refused.value.status_code

    provider.script = [Fail(500), call("note", text="a"), Fail(400)]
    assert replayed(run) == 400
    assert len(provider.requests) == 3


def test_a_stream_that_breaks_off_fails_the_same_at_a_replay(provider):
    async def run(_):
        with pytest.raises(agents.ModelBehaviorError):
            async for _ in Runner.run_streamed(durable(helper()), "Go.").stream_events():
                pass
        return "failed"

    provider.script = [Say("Half", length=True)]
    assert replayed(run) == "failed"


def test_outside_a_workflow_it_runs_plainly_unless_it_has_our_tools(provider):
    async def main():
        async with openai.AsyncOpenAI() as client:
            agent = helper(model=agents.OpenAIResponsesModel("mock", client))
            with pytest.raises(callboard.InvalidInputError, match=r"@callboard\.workflow"):
                await Runner.run(durable(agent, tools=["jobs"]), "Go.")
            return (await Runner.run(durable(agent), "Go.")).final_output

    provider.script = [call("note", text="a"), "Done."]
    assert asyncio.run(main()) == "Done."


@pytest.mark.parametrize("form", [agents.RunConfig, dict])
@pytest.mark.parametrize("in_workflow", [True, False])
def test_no_prompt_goes_to_the_default_provider_when_the_run_has_its_own(
    provider, form, in_workflow
):
    async def run(_):
        async with openai.AsyncOpenAI(base_url=own.url(), api_key=KEY) as client:
            config = form(model_provider=agents.MultiProvider(openai_client=client))
            tools = [durable(helper(name="inner")).as_tool("ask", "Asks.")]
            agent = durable(helper(handoffs=[helper(name="second", tools=tools)]))
            return (await Runner.run(agent, "Go.", run_config=config)).final_output

    with Provider([call("transfer_to_second"), call("ask", input="Hi."), "Hello.", "Done."]) as own:
        assert (replayed(run) if in_workflow else asyncio.run(run(None))) == "Done."
    assert (len(own.requests), provider.requests) == (4, [])


@pytest.mark.parametrize("wrap", [lambda agent: agent, durable])
def test_the_model_of_the_run_takes_the_place_of_each_agents_and_of_its_defaults(provider, wrap):
    async def run(_):
        tool = wrap(helper(name="inner")).as_tool("ask", "Asks.")
        agent = durable(helper(model="gpt-5", tools=[tool]))
        await Runner.run(agent, "Go.", run_config=agents.RunConfig(model="other"))
        await Runner.run(agent, "Again.")

    provider.script = [call("ask", input="Hi."), "Hello.", "Done.", "Done."]
    replayed(run)
    sent = [(each.body["model"], "reasoning" in each.body) for each in provider.requests]
    assert sent == [("other", False)] * 3 + [("gpt-5", True)]


def test_hooks_and_the_runs_guardrails_run_once_and_their_changes_are_kept(provider):
    class OfAgent(agents.AgentHooks):
        async def on_start(self, context, agent):
            context.context["user"] = "known"
            effect("start")

        async def on_end(self, context, agent, output):
            effect("end")

    class OfRun(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            effect(result)

        async def on_handoff(self, context, from_agent, to_agent):
            effect(to_agent.name)

    @agents.output_guardrail
    def short(context, agent, output):
        effect("judged")
        return GuardrailFunctionOutput(None, False)

    async def run(_):
        context, config = {}, agents.RunConfig(output_guardrails=[short])
        agent = durable(helper(handoffs=[helper(name="second", hooks=OfAgent())]))
        await Runner.run(agent, "Go.", context=context, hooks=OfRun(), run_config=config)
        return context

    provider.script = [call("note", text="a"), call("transfer_to_second"), "Done."]
    assert replayed(run) == {"user": "known"}
    assert sorted(lines_of("effects")) == ["a", "end", "judged", "noted a", "second", "start"]


def test_a_session_that_chooses_by_the_context_is_given_it(provider):
    class ByUser(agents.SessionABC):
        session_id = "chat"

        async def get_items(self, limit=None, *, wrapper=None):
            return [{"role": "user", "content": f"I am {wrapper.context}."}]

        async def add_items(self, items, *, wrapper=None):
            effect(wrapper.context)

        pop_item = clear_session = get_items

    provider.script = ["Done."]
    answer_of(helper(), session=ByUser(), context="first")
    assert provider.requests[0].text == "I am first.\nGo."
    assert set(lines_of("effects")) == {"first"}


def test_what_would_go_unrecorded_is_refused_before_anything_is_sent(provider):
    async def run(_):
        memory = agents.SQLiteSession("chat")
        for said, session in (
            ("conversation_id", agents.OpenAIConversationsSession()),
            ("compacts", agents.OpenAIResponsesCompactionSession("chat", memory)),
        ):
            with pytest.raises(callboard.InvalidInputError, match=said):
                await Runner.run(durable(helper()), "Go.", session=session)
        memory.close()
        agent = durable(helper())
        agents.run.set_default_agent_runner(None)
        with pytest.raises(callboard.CallboardError, match="default runner"):
            await Runner.run(agent, "Go.")

    hosted(run)
    assert provider.requests == []
    with pytest.raises(callboard.InvalidInputError, match=r"takes an `agents\.Agent`"):
        durable("helper")
    with pytest.raises(callboard.InvalidInputError, match="durable already"):
        durable(durable(helper()))
