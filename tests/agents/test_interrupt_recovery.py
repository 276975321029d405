"""An interrupt or a cancel that comes while an agent has no process holds when one is back."""

import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trio

import callboard
from callboard.integrations import AgentRun
from callboard.models import AgentInterruptedError, Message, ScriptedModel, call
from tests.acp.scripted import Scripted
from tests.support import soon

pytestmark = pytest.mark.slow
PATH = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])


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


async def work_for_ever(store, name):
    async with deploy(store, callboard.workflow(globals()[name])):
        await trio.sleep_forever()


async def kill_at_work(store, function, while_frozen=trio.lowlevel.checkpoint):
    outside = Scripted(Path.cwd(), [{"touch": "begun"}, {"until": "never"}])
    Path("outside").write_text(outside.name)
    code = f"import sys, trio, {__name__} as m; trio.run(m.work_for_ever, *sys.argv[1:])"
    argv = [sys.executable, "-c", code, store, function.__name__]
    process = await trio.lowlevel.open_process(argv, env=os.environ | {"PYTHONPATH": PATH})
    try:
        await soon(has_begun)
        process.send_signal(signal.SIGSTOP)
        await while_frozen()
    finally:
        process.kill()
        await process.wait()
    Path("begun").unlink()
    Path("go").touch()
    return callboard.workflow(function)


async def leave_at_work(store, function):
    async with deploy(store, workflow := callboard.workflow(function)):
        await soon(has_begun)
    Path("begun").unlink()
    Path("go").touch()
    return workflow


async def stop_the_deepest(store, how="interrupt"):
    async with callboard.open_runtime(store, serve=False) as rt:
        name = max((each.name for each in await rt.sessions()), key=len)
        await getattr(await rt.session(name), how)()


async def check_that_only_a_retry_goes_on(store, workflow, reason):
    async with deploy(store, workflow) as job:
        with pytest.raises(callboard.JobError, match=reason):
            await job.result()
        assert not await has_begun()
        await job.retry()
        assert await job.result() == "Done."


WAYS = [with_our_loop, with_an_outside_agent, with_subagents, with_a_framework]
REASONS = {"interrupt": "interrupted by a person", "cancel": "session '.*' was cancelled"}


@pytest.mark.parametrize("how", REASONS)
@pytest.mark.parametrize("function", WAYS)
async def test_a_recovered_workflow_is_stopped_and_a_retry_goes_on(store, function, how):
    workflow = await kill_at_work(store, function)
    await stop_the_deepest(store, how)
    await check_that_only_a_retry_goes_on(store, workflow, REASONS[how])


@pytest.mark.parametrize("how", REASONS)
async def test_a_subagent_that_a_deploy_has_cut_off_can_still_be_stopped(store, how):
    workflow = await leave_at_work(store, with_subagents)
    await stop_the_deepest(store, how)
    await check_that_only_a_retry_goes_on(store, workflow, REASONS[how])


async def test_a_stop_holds_though_it_comes_before_the_crash_is_noticed(owner, store):
    workflow = await kill_at_work(store, with_subagents, lambda: stop_the_deepest(store))
    await check_that_only_a_retry_goes_on(store, workflow, REASONS["interrupt"])


async def test_the_cancel_of_subagents_at_a_deploy_is_no_interrupt(store):
    async with deploy(store, await leave_at_work(store, with_subagents)) as job:
        assert await job.result() == "Done."


async def test_a_subagent_whose_job_is_cancelled_stays_so(store):
    workflow = await kill_at_work(store, with_subagents)
    async with callboard.open_runtime(store, serve=False) as rt:
        await (await rt.job("job-2")).cancel()
    await check_that_only_a_retry_goes_on(store, workflow, "cancelled")


async def test_a_subagent_that_is_cancelled_before_its_turn_never_begins(store):
    async def script(_):
        Path("begun").touch()
        await go.wait()
        return "Done."

    async def both():
        return [each.name for each in await rt.sessions() if "/" in each.name][1:]

    go = trio.Event()
    agent = callboard.Agent(ScriptedModel(script), budget=callboard.Budget(concurrency=1))
    async with callboard.open_runtime(store, serve=False) as rt:
        shop = await rt.session("shop")
        first = await shop.ask_each(agent, ["One."])
        await soon(has_begun)
        second = await shop.ask_each(agent, ["Two."])
        await soon(both)
        await (await rt.session("shop/job-2")).cancel()
        go.set()
        assert await first.results() == ["Done."]
        with pytest.raises(callboard.JobError, match=REASONS["cancel"]):
            await second.results()


async def insist(flow):
    with pytest.raises(AgentInterruptedError):
        await with_our_loop(flow)
    return await flow.ask(callboard.Agent(ScriptedModel(["Again."])), "Once more.")


async def test_a_workflow_that_catches_the_interrupt_can_ask_again(store):
    workflow = await kill_at_work(store, insist)
    await stop_the_deepest(store)
    async with deploy(store, workflow) as job:
        assert await job.result() == "Again."


async def delegate(flow):
    async def script(prompt):
        if prompt.session.endswith("/scout-of-the-lead"):
            return await held()
        if len(prompt.messages) == 1:
            return call("subagent_start", prompt="Dig.", name="scout-of-the-lead")
        return prompt.messages[-1].text

    return await flow.ask(callboard.Agent(ScriptedModel(script), tools=["agents"]), "Go.")


@pytest.mark.parametrize("how", REASONS)
async def test_a_subagent_stays_stopped_when_its_parent_is_resumed(store, how):
    workflow = await kill_at_work(store, delegate)
    await stop_the_deepest(store, how)
    async with deploy(store, workflow) as job:
        await job.result()
    assert not await has_begun()
