"""`create_agent` with `CallboardMiddleware`, against a provider on loopback."""

import asyncio
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelRetryMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessageChunk, ToolMessage
from langchain_core.tools import InjectedToolCallId
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import callboard
from callboard.integrations.langgraph import CallboardMiddleware, CallboardSaver
from callboard.models import call
from tests.agents.providers import KEY, Fail, Provider
from tests.integrations.test_langgraph_resuming import THREAD, through_restarts

GO = {"messages": ["Go."]}
ANYTHING = callboard.Policy(ask=lambda _: True)


def agent_of(provider, *tools, before=(), options=None, **settings):
    model = ChatOpenAI(
        model="gpt-4o",
        base_url=provider.url("openai"),
        api_key=KEY,
        max_retries=0,
        default_headers={"Connection": "close"},  # LangChain's clients are never closed.
    )
    middleware = [*before, CallboardMiddleware(**options or {})]
    settings = {"checkpointer": CallboardSaver()} | settings
    return create_agent(model, tools, middleware=middleware, **settings)


def noting(notes):
    def note(text: str) -> str:
        """Take a note."""
        notes.append(text)
        return f"noted {text}"

    return note


def texts(result):
    return [each.text for each in result["messages"]]


def transcript(session):
    with callboard.sync.open_runtime("store") as rt:
        return [each.text for each in rt.session(session).transcript()]


@pytest.mark.parametrize("saver", [CallboardSaver(), None])
@pytest.mark.parametrize("kind", ["async", "sync"])
def test_parallel_tools_run_together_and_a_replay_repeats_nothing(kind, saver):
    together, notes = threading.Barrier(2, timeout=30), []

    def meet(text: str) -> str:
        """Wait for the other."""
        together.wait()
        notes.append(text)
        return text

    async def on_a_loop(flow):
        result = await agent.ainvoke(GO, THREAD)
        await flow.receive("x")
        return texts(result)

    def in_a_thread(flow):
        result = agent.invoke(GO, THREAD)
        flow.receive("x")
        return texts(result)

    with Provider([[call("meet", text="a"), call("meet", text="b")], "Done."]) as provider:
        agent = agent_of(provider, meet, checkpointer=saver)
        result = through_restarts(on_a_loop if kind == "async" else in_a_thread, "x")
    assert result == ["Go.", "", "a", "b", "Done."]
    assert (sorted(notes), len(provider.requests)) == (["a", "b"], 2)
    assert sorted(transcript("shop/job-1/agent")) == sorted(result)


def test_it_starts_a_job_and_sleeps_with_no_model_call():
    script = [call("job_start", commands=["sleep 1"]), call("wait_create", ids=["job-2"]), "Ripe."]

    async def waiting(flow):
        return texts(await agent.ainvoke(GO, THREAD))[-1]

    with Provider(script) as provider:
        agent = agent_of(provider, options={"tools": ["jobs"], "policy": ANYTHING})
        assert through_restarts(waiting) == "Ripe."
    assert len(provider.requests) == 3
    assert "succeeded" in provider.requests[-1].text


def test_tokens_are_streamed():
    async def streaming(flow):
        chunks = agent.astream(GO, THREAD, stream_mode="messages")
        return [it.text async for it, _ in chunks if isinstance(it, AIMessageChunk) and it.text]

    with Provider([call("note", text="a"), "One two three four five six."]) as provider:
        agent = agent_of(provider, noting([]))
        chunks = through_restarts(streaming)
    assert len(chunks) > 1
    assert "".join(chunks) == "One two three four five six."


class Verdict(BaseModel):
    is_fixed: bool


@pytest.mark.parametrize("native", [False, True])
def test_structured_output_keeps_its_type(native):
    async def typed(flow):
        verdict = (await agent.ainvoke(GO, THREAD))["structured_response"]
        await flow.receive("x")
        return verdict

    with Provider(['{"is_fixed": true}' if native else call("Verdict", is_fixed=True)]) as provider:
        shape = Verdict if native else ToolStrategy(Verdict)
        agent = agent_of(provider, response_format=shape, options={"tools": ["jobs"]})
        assert through_restarts(typed, "x") == Verdict(is_fixed=True)


@pytest.mark.parametrize("asker", ["tool", "middleware"])
def test_an_interrupt_waits_through_a_restart(asker):
    notes = []

    def note(text: str) -> str:
        """Take a note."""
        notes.append(interrupt("May I?") if asker == "tool" else "YES")
        return "noted"

    async def asking(flow):
        assert (await agent.ainvoke(GO, THREAD))["__interrupt__"]
        answer = await flow.receive("yes")
        resume = answer if asker == "tool" else {"decisions": [{"type": "approve"}]}
        result = await agent.ainvoke(Command(resume=resume), THREAD)
        await flow.receive("end")
        return texts(result)

    before = [HumanInTheLoopMiddleware({"note": True})] * (asker == "middleware")
    with Provider([call("note", text="a"), "Done."]) as provider:
        agent = agent_of(provider, note, before=before)
        assert through_restarts(asking, "yes", "end") == ["Go.", "", "noted", "Done."]
    assert (notes, len(provider.requests)) == (["YES"], 2)
    assert transcript("shop/job-1/agent") == ["Go.", "", "noted", "Done."]


def test_later_prompts_on_a_thread_share_its_session():
    async def chatting(flow):
        await agent.ainvoke(GO, THREAD)
        return texts(await agent.ainvoke({"messages": [await flow.receive("more")]}, THREAD))

    with Provider(["One.", "Two."]) as provider:
        agent = agent_of(provider)
        assert through_restarts(chatting, "more") == ["Go.", "One.", "MORE", "Two."]
    assert transcript("shop/job-1/agent") == ["Go.", "One.", "MORE", "Two."]


def test_agents_as_subgraphs_get_a_session_each():
    async def gate(state):
        await callboard.current_flow().receive("x")

    async def both(flow):
        return texts(await graph.ainvoke(GO, THREAD))

    with Provider([call("note", text="a"), "One.", "Two."]) as provider:
        agent = agent_of(provider, noting(notes := []), checkpointer=None)
        builder = StateGraph(MessagesState).add_sequence([("a", agent), gate, ("b", agent)])
        graph = builder.add_edge(START, "a").compile(checkpointer=CallboardSaver())
        assert through_restarts(both, "x") == ["Go.", "", "noted a", "One.", "Two."]
    assert notes == ["a"]
    assert transcript("shop/job-1/agent")[-1] == "One."


def test_a_tool_can_run_another_agent_and_update_the_state():
    async def delegate(id: Annotated[str, InjectedToolCallId]) -> Command:
        """Ask the other agent."""
        answer = texts(await inner.ainvoke(GO))[-1]
        return Command(update={"messages": [ToolMessage(answer, tool_call_id=id)]})

    async def nested(flow):
        return texts(await outer.ainvoke(GO, THREAD))

    with Provider([call("delegate"), "Inner.", "Outer."]) as provider:
        inner, outer = agent_of(provider, checkpointer=None), agent_of(provider, delegate)
        assert through_restarts(nested) == ["Go.", "", "Inner.", "Outer."]
    assert transcript("shop/job-1/agent") == ["Go.", "", "Inner.", "Outer."]


def test_other_middleware_can_retry_a_model_call():
    async def retrying(flow):
        return texts(await agent.ainvoke(GO, THREAD))

    with Provider([Fail(500), "Done."]) as provider:
        agent = agent_of(provider, before=[ModelRetryMiddleware(initial_delay=0)])
        assert through_restarts(retrying) == ["Go.", "Done."]


def test_a_prompt_that_is_too_long_is_replaced_by_a_brief():
    async def long(flow):
        return texts(await agent.ainvoke(GO, THREAD))

    full = Fail(400, "The prompt is too long.")
    with Provider(
        [call("note", text="x" * 20_000), full, "The story so far.", "Done."]
    ) as provider:
        agent = agent_of(provider, noting([]))
        brief, *_, answer = through_restarts(long)
    assert "The story so far." in brief
    assert answer == "Done."


def test_outside_a_workflow_it_runs_plainly_unless_it_has_our_tools():
    with Provider([call("note", text="a"), "Done."]) as provider:
        plain = agent_of(provider, noting([]), checkpointer=None)
        assert texts(asyncio.run(plain.ainvoke(GO))) == ["Go.", "", "noted a", "Done."]
        with pytest.raises(callboard.InvalidInputError, match=r"@callboard\.workflow"):
            agent_of(provider, checkpointer=None, options={"tools": ["jobs"]}).invoke(GO)


def test_a_blocking_run_in_an_async_workflow_is_refused():
    async def blocking(flow):
        agent.invoke(GO, THREAD)

    with Provider([]) as provider:
        agent = agent_of(provider)
        with pytest.raises(callboard.JobError, match=r"ainvoke\(\)"):
            through_restarts(blocking)


def test_another_checkpointer_is_refused_before_the_model_is_asked():
    async def mixed(flow):
        await agent.ainvoke(GO, THREAD)

    with Provider([]) as provider:
        agent = agent_of(provider, checkpointer=InMemorySaver())
        with pytest.raises(callboard.JobError, match=r"InMemorySaver.*CallboardSaver"):
            through_restarts(mixed)
    assert provider.requests == []


def test_a_tool_with_the_name_of_one_of_ours_is_refused():
    def pin(text: str) -> str:
        """Put a pin on the map."""
        return text

    async def clashing(flow):
        await agent.ainvoke(GO, THREAD)

    with Provider([call("pin", text="Oslo"), "Done."]) as provider:
        agent = agent_of(provider, pin, options={"tools": ["todos"]})
        with pytest.raises(callboard.JobError, match="has a tool named 'pin'"):
            through_restarts(clashing)
    assert provider.requests == []


def test_the_example_runs_a_command_that_is_approved(launch):
    example = Path(__file__).parents[2] / "examples/langgraph_agent.py"
    with Provider([call("job_start", commands=["touch made"], wait_s=30), "Made."]) as provider:
        settings = {"OPENAI_BASE_URL": provider.url("openai"), "OPENAI_API_KEY": KEY}
        argv = [sys.executable, example, "openai:gpt-4o", "Make it."]
        program = launch(argv, env=os.environ | settings, stdin=subprocess.PIPE)
        assert program.communicate("y\n", timeout=60)[0].endswith("Made.\n")
    assert Path("made").exists()
