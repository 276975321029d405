"""An agent of each framework, in a workflow on asyncio. Their provider is a mock on loopback."""

import asyncio
import os
import re
from contextlib import asynccontextmanager
from itertools import pairwise
from uuid import uuid4

import agents
import openai.resources.chat
import openai.resources.responses
import pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import callboard.aio
from callboard.integrations.langgraph import CallboardMiddleware, CallboardSaver
from callboard.integrations.openai_agents import durable
from callboard.integrations.pydantic_ai import CallboardDurability
from callboard.models import ToolCall, call
from tests.agents.providers import KEY, Provider
from tests.campaign.audit import TWICE, one_agent, ran_commands
from tests.campaign.ledger import acknowledged, note
from tests.campaign.loads import script
from tests.campaign.plan import Setup
from tests.campaign.workflows import one_job, revive

OPTIONS = {"tools": ["jobs"], "policy": callboard.Policy("full")}
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}


async def stamp(item: str, turn: int) -> str:
    """Do something that is not safe to repeat."""
    note("stamped", item=item, turn=turn)
    await asyncio.sleep(0.05)
    return f"stamped {turn}"


def next_move(request):
    """From the request alone: stamp, start a command, wait for it, and answer."""
    item, results = re.search(r"Do (\w+)\.", request.text)[1], "\n".join(request.results)
    note("asked", item=item, turn=request.turn)
    if not re.search(r"stamped \d", results):
        return call("stamp", item=item, turn=request.turn)
    if not (started := re.findall(r"job-\d+", results)):
        return call("job_start", commands=[script(item, "sleep 0.03")], key=item)
    if not re.search(r"wait-\d+", results):
        return call("wait_create", ids=started[:1])
    return f"Finished {item}."


def reply(request):
    """The mock's own ids begin again in each life, and a conversation outlasts that."""
    move = next_move(request)
    return move if isinstance(move, str) else ToolCall(uuid4().hex, move.name, move.arguments)


def workflows_for(url):
    client = openai.AsyncOpenAI(base_url=url, api_key=KEY, max_retries=0)
    of_pydantic = pydantic_ai.Agent(
        OpenAIChatModel("mock", provider=OpenAIProvider(openai_client=client)),
        name="fixer",
        tools=[stamp],
        capabilities=[CallboardDurability(**OPTIONS)],
    )
    of_openai = agents.Agent(
        name="fixer",
        model=agents.OpenAIResponsesModel("mock", client),
        tools=[agents.function_tool(stamp)],
    )
    graph = create_agent(
        ChatOpenAI(model="mock", base_url=url, api_key=KEY, max_retries=0),
        [stamp],
        name="fixer",
        middleware=[CallboardMiddleware(**OPTIONS)],
        checkpointer=CallboardSaver(),
    )

    @callboard.workflow(name="pydantic_ai")
    async def with_pydantic(flow, prompt):
        return (await of_pydantic.run(prompt)).output

    @callboard.workflow(name="openai_agents")
    async def with_openai(flow, prompt):
        return (await agents.Runner.run(durable(of_openai, **OPTIONS), prompt)).final_output

    @callboard.workflow(name="langgraph")
    async def with_langgraph(flow, prompt):
        state = await graph.ainvoke(
            {"messages": [prompt]}, {"configurable": {"thread_id": flow.id}}
        )
        return state["messages"][-1].text

    return [with_pydantic, with_openai, with_langgraph]


async def framework(rt, item, n, dice):
    job = await (await rt.session(item)).start(item.rpartition("_")[0], f"Do {item}.", key=item)
    acknowledged(item, "job.queued", job.id)
    await revive(job, item)
    note("answered", item=item, text=await job.result())


def frameworks(seen):
    items = seen.items(*Frameworks.loads)
    yield from ran_commands(seen, items)
    for item in items:
        yield from one_job(seen, item)
        yield from one_agent(seen, item)
        for ask, next_ask in pairwise(seen.noted("asked", item)):
            if (next_ask.turn, next_ask.life) <= (ask.turn, ask.life):
                yield TWICE, f"the model of {item} was asked again for turn {next_ask.turn}"


class Frameworks(Setup):
    loads = dict.fromkeys(("pydantic_ai", "openai_agents", "langgraph"), framework)
    checks = (frameworks,)
    spread_s = 0.6
    backend = "asyncio"

    @asynccontextmanager
    async def open(self):
        os.environ.update(QUIET)
        with Provider(reply) as provider:
            workflows = workflows_for(provider.url())
            async with callboard.aio.open_runtime("store", workflows=workflows) as rt:
                yield rt

    def scars(self, seen):
        asks = [(each.item, each.turn) for each in seen.ledger.all("asked")]
        return {
            "workflows recovered": len(seen.events("workflow.recovered")),
            "model calls cut off and made again": len(asks) - len(set(asks)),
        }


SETUP = Frameworks()
