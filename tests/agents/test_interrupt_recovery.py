"""An interrupt that comes while an agent has no process still holds when one comes back."""

from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trio

import callboard
from callboard.integrations import AgentRun
from callboard.models import AgentInterruptedError, Message, ScriptedModel
from tests.acp.scripted import Scripted
from tests.support import soon


async def held(_=None):
    Path("begun").touch()
    if not Path("go").exists():
        await trio.sleep_forever()
    return "Done."


async def has_begun():
    return Path("begun").exists()


async def with_our_loop(flow):
    return await flow.ask(callboard.Agent(ScriptedModel(held)), "Go.")


async def with_an_outside_agent(flow):
    return await flow.ask(callboard.Agent(Path("outside").read_text()), "Go.")


async def with_subagents(flow):
    group = await flow.session.ask_each(callboard.Agent(ScriptedModel(held)), ["Go."])
    return (await group.results())[0]


async def with_a_framework(flow):
    async def complete():
        return (text := await held()), Message("assistant", text), None

    async with AgentRun("fixer", "Go.") as run:
        await run.next_turn()
        await run.finish(answer := await run.call_model(complete))
        return answer


@asynccontextmanager
async def deploy(store, workflow):
    async with callboard.open_runtime(store, workflows=[workflow], serve=False) as rt:
        shop = await rt.session("shop")
        with trio.fail_after(30):
            yield await shop.start(workflow, key="one")


async def leave_at_work(store, function):
    outside = Scripted(Path.cwd(), [{"touch": "begun"}, {"until": "never"}])
    Path("outside").write_text(outside.name)
    async with deploy(store, workflow := callboard.workflow(function)):
        await soon(has_begun)
    Path("begun").unlink()
    Path("go").touch()
    return workflow


async def interrupt_the_deepest(store):
    async with callboard.open_runtime(store, serve=False) as rt:
        name = max((each.name for each in await rt.sessions()), key=len)
        assert await (await rt.session(name)).interrupt()


WAYS = [with_our_loop, with_an_outside_agent, with_subagents, with_a_framework]


@pytest.mark.parametrize("function", WAYS)
async def test_a_recovered_workflow_is_stopped_and_a_retry_goes_on(store, function):
    workflow = await leave_at_work(store, function)
    await interrupt_the_deepest(store)
    async with deploy(store, workflow) as job:
        with pytest.raises(callboard.JobError, match="interrupted by a person"):
            await job.result()
        assert not await has_begun()
        await job.retry()
        assert await job.result() == "Done."


@pytest.mark.parametrize("function", WAYS)
async def test_with_no_interrupt_a_recovered_workflow_goes_on(store, function):
    async with deploy(store, await leave_at_work(store, function)) as job:
        assert await job.result() == "Done."


@pytest.mark.parametrize("prompt", [None, "Something else."])
async def test_a_workflow_that_catches_the_interrupt_can_ask_again(store, prompt):
    async def insist(flow):
        with pytest.raises(AgentInterruptedError):
            await with_our_loop(flow)
        return await flow.ask(callboard.Agent(ScriptedModel(["Again."])), prompt)

    workflow = await leave_at_work(store, insist)
    await interrupt_the_deepest(store)
    async with deploy(store, workflow) as job:
        assert await job.result() == "Again."
