"""What keeps working under `CallboardDurability`. Each test also replays its workflow."""

import asyncio
import json
from pathlib import Path

import pytest
from fastmcp.server import FastMCP
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, FunctionToolset, ModelRetry, RunContext, Tool
from pydantic_ai import messages as m
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.external_events import wait_for_external_event
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.usage import RequestUsage, UsageLimits

import callboard
import callboard.aio
import callboard.sync
from callboard.integrations.pydantic_ai import CallboardDurability
from callboard.models import Usage
from tests.agents.scripting import FULL, assert_well_formed


def call(name, **arguments):
    return m.ToolCallPart(name, arguments)


def agent_of(script, name="fixer", tokens=10, durable=None, **options):
    """Each line is text, a call, a list of calls, or an error. It keeps what is `sent`."""
    script, sent = list(script), []

    async def reply(messages, info):
        if "You write the notes" in (info.instructions or ""):
            return m.ModelResponse([m.TextPart("The narrative.")])
        sent.append([str(getattr(p, "content", "")) for each in messages for p in each.parts])
        if isinstance(line := script.pop(0), Exception):
            raise line
        line = m.TextPart(line) if isinstance(line, str) else line
        usage = RequestUsage(input_tokens=tokens, output_tokens=1)
        return m.ModelResponse(line if isinstance(line, list) else [line], usage=usage)

    async def stream(messages, info):
        (part,) = (await reply(messages, info)).parts
        if isinstance(part, m.TextPart):
            for word in part.content.split(" "):
                yield f"{word} "
        else:
            yield {0: DeltaToolCall(part.tool_name, json.dumps(part.args))}

    model = FunctionModel(reply, stream_function=stream)
    agent = Agent(model, name=name, capabilities=[CallboardDurability(**durable or {})], **options)
    agent.sent = sent
    return agent


def finish(function, meanwhile=None, store="store", **handoff):
    """The workflow's result and its first agent's transcript."""
    workflow = callboard.workflow(function)

    async def main():
        async with callboard.aio.open_runtime(store, workflows=[workflow], serve=False) as rt:
            shop = await rt.session("shop")
            await shop.configure_handoff(**handoff)
            job = await shop.start(workflow)
            async with asyncio.timeout(60):
                await (meanwhile(job) if meanwhile else asyncio.sleep(0))
                result = await job.result()
                await job.retry()
                assert await job.result() == result
            agent = await rt.session(f"shop/{job.id}/fixer")
            assert (await agent.agent_info()).status == "finished"
            assert_well_formed(said := await agent.transcript())
            return result, said

    return asyncio.run(main())


def asking(agent, **options):
    async def fix(flow):
        return (await agent.run("Fix it.", **options)).output

    return fix


class Verdict(BaseModel):
    passed: bool


def test_a_typed_answer_waits_for_the_jobs_that_it_was_given_before():
    start = call("job_start", commands=["sleep 0.2; echo $((6 * 7))th"])
    early = [call("wait_create", ids=["job-2"]), call("final_result", passed=False)]
    script = start, early, call("final_result", passed=True)
    durable = {"tools": ["jobs"], "policy": FULL}
    agent = agent_of(script, output_type=Verdict, durable=durable, end_strategy="exhaustive")
    result, said = finish(asking(agent))
    assert (result, said[-1].text) == (Verdict(passed=True), '{"passed":true}')
    assert sum("42th" in each for each in agent.sent[-1]) == 1


def test_tools_of_any_toolset_run_once_and_in_parallel():
    ran, both, server = [], asyncio.Barrier(2), FastMCP("remote")

    async def meet(who: str) -> str:
        await both.wait()
        ran.append(who)
        return who

    def fussy() -> str:
        ran.append("fussy")
        raise ModelRetry("Not so.")

    @server.tool()
    def remote() -> str:
        ran.append("remote")
        return "from afar"

    script = [call("meet", who="a"), call("meet", who="b")], call("remote"), call("fussy"), "Done."
    agent = agent_of(script, toolsets=[FunctionToolset([meet]), MCPToolset(server)])
    _, said = finish(asking(agent, toolsets=[FunctionToolset([fussy])]))
    assert sorted(ran) == ["a", "b", "fussy", "remote"]
    results = [each for each in said if each.role == "tool"]
    assert results[2].text == "from afar" and "Not so." in results[3].text and results[3].is_error


def test_streaming_gives_events_as_they_come_and_only_once():
    pieces = []

    async def listen(ctx, events):
        async for event in events:
            if isinstance(event, m.PartDeltaEvent):
                pieces.append(event.delta.content_delta)

    durable = {"event_stream_handler": listen, "tools": ["todos"]}
    agent = agent_of([call("todo_list"), "All is well."], durable=durable)

    async def fix(flow):
        async with agent.run_stream("Fix it.") as streamed:
            return [text async for text in streamed.stream_text()][-1]

    assert finish(fix)[0] == "All is well. "
    assert pieces == ["is ", "well. "]


@pytest.mark.parametrize("durable", [None, False])
def test_a_nested_agent_is_not_asked_again(durable):
    inner = agent_of(["Forty-two."], name="inner")

    async def delegate() -> str:
        return (await inner.run("Count.")).output

    outer = agent_of([call("delegate"), "Done."], tools=[Tool(delegate, durable=durable)])
    assert [each.text for each in finish(asking(outer))[1][2:]] == ["Forty-two.", "Done."]


def test_nested_agents_count_in_the_account_and_in_the_usage_of_a_replay():
    inner = agent_of(["One.", "Two."], name="inner", tokens=300)

    async def delegate(ctx: RunContext) -> str:
        return (await inner.run("Count.", usage=ctx.usage)).output

    outer = agent_of([[call("delegate"), call("delegate")], "Done."], tools=[delegate])

    async def fix(flow):
        usage = (await outer.run("Fix it.")).usage
        return [usage.input_tokens, usage.requests]

    assert finish(fix)[0] == [620, 4]
    with callboard.sync.open_runtime("store") as rt:
        assert rt.session("shop/job-1/fixer").agent_info().usage == Usage(620, 4)


def test_a_deferred_tool_runs_once_it_is_approved_in_the_same_session():
    paid = []

    def pay() -> str:
        paid.append(1)
        return "paid"

    tools, output = [Tool(pay, requires_approval=True)], [str, DeferredToolRequests]
    agent = agent_of([call("pay"), "Done."], tools=tools, output_type=output)

    async def fix(flow):
        first = await agent.run("Fix it.")
        results = first.output.build_results(approve_all=await flow.receive("approved"))
        history = first.all_messages()
        return (await agent.run(message_history=history, deferred_tool_results=results)).output

    result, said = finish(fix, lambda job: job.signal("approved", True))
    assert (result, paid, said[2].text) == ("Done.", [1], "paid")


def test_an_external_event_is_a_signal():
    tokens = asyncio.Queue()

    async def confirm() -> str:
        return await wait_for_external_event("confirm", ask=tokens.put)

    async def answer(job):
        await job.signal(await tokens.get(), "confirmed")

    agent = agent_of([call("confirm"), "Done."], tools=[Tool(confirm, durable=False)])
    assert finish(asking(agent), answer)[1][2].text == "confirmed"


@pytest.mark.parametrize("is_sync", [False, True])
def test_a_handoff_keeps_the_system_prompt_and_replaces_the_rest(is_sync):
    script = [call("todo_list"), call("todo_list")], "My plan.", "Done."
    agent = agent_of(script, tokens=9000, system_prompt="Be kind.", durable={"tools": ["todos"]})

    def fix(flow):
        output = agent.run_sync("Fix it.").output
        asyncio.get_event_loop().close()
        asyncio.set_event_loop(None)
        return output

    settings = {"window": 10_000, "policy": "replace", "asking": "auto"}
    with_plan = asking(agent) if not is_sync else fix
    agent.model.function = answering_small_after_the_first(agent.model.function)
    assert finish(with_plan, **settings)[0] == "Done."
    system, brief, *_ = agent.sent[1]
    assert system == "Be kind." and "The narrative." in brief and "Fix it." in brief
    assert agent.sent[2][len(agent.sent[1]) :][0] == "My plan."


def answering_small_after_the_first(function):
    async def reply(messages, info):
        response = await function(messages, info)
        response.usage = response.usage if response.tool_calls else RequestUsage(input_tokens=10)
        return response

    return reply


def test_a_prompt_that_is_too_long_is_compacted_and_sent_again():
    def read() -> str:
        return "word " * 40_000

    refusal = ModelHTTPError(400, "mock", {"message": "prompt is too long"})
    agent = agent_of(
        [call("read"), refusal, call("todo_list"), "Done."],
        tools=[read],
        durable={"tools": ["todos"]},
    )
    assert finish(asking(agent), policy="native")[0] == "Done."
    assert len("".join(agent.sent[2])) < len("".join(agent.sent[1])) / 2
    assert agent.sent[3][: len(agent.sent[2])] == agent.sent[2]


def test_outside_a_workflow_it_runs_plainly_or_says_what_is_missing():
    assert asyncio.run(agent_of(["Done."]).run("Go.")).output == "Done."
    with pytest.raises(callboard.InvalidInputError, match=r"@callboard\.workflow"):
        asyncio.run(agent_of([], durable={"tools": ["jobs"]}).run("Go."))


def test_the_store_grows_in_step_with_the_turns():
    async def echo(n: int) -> str:
        return f"{n:0200}"

    def size_after(turns):
        agent = agent_of([*(call("echo", n=n) for n in range(turns)), "Done."], tools=[echo])
        finish(asking(agent, usage_limits=UsageLimits(request_limit=None)), store=f"of-{turns}")
        return sum(each.stat().st_size for each in Path(f"of-{turns}").rglob("*") if each.is_file())

    assert size_after(200) < 2.2 * size_after(100)
