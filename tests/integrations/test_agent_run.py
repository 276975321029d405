"""`AgentRun`, through a loop written by hand."""

import json
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import pytest
import trio

import callboard
from callboard.integrations import AgentRun, Options
from callboard.models import Message, ToolCall, Usage
from tests.agents.scripting import FULL, assert_well_formed, until
from tests.support import soon


def call(name, **arguments):
    return ToolCall("same-id", name, json.dumps(arguments))


class Loop:
    """Each line of its script is an answer, a call, or an async function that gives either."""

    def __init__(self, *script, tokens=10, **options):
        self.script, self.tokens, self.options = list(script), tokens, Options(**options)
        self.sent, self.notes = [], []

    async def complete(self, history):
        self.sent.append(list(history))
        line = await self.script[0]() if callable(self.script[0]) else self.script[0]
        del self.script[0]
        text, calls = (line, ()) if isinstance(line, str) else ("", (line,))
        return (text, calls), Message("assistant", text, calls), Usage(self.tokens, 1)

    async def note(self, text, hang=False):
        self.notes.append(text)
        await trio.sleep(60 if hang else 0)
        return "noted", "noted"

    async def summarise(self, system, text, most):
        return "The narrative.", Usage(5, 5)

    async def run(self, prompt, **more):
        history = [prompt]
        async with AgentRun("fixer", prompt, self.options, summarise=self.summarise, **more) as run:
            while True:
                turn = await run.next_turn()
                history = history * (not turn.replaces) + [each.text for each in turn.news]
                text, calls = await run.call_model(partial(self.complete, history))
                history += [text, *[await self.answer(run, each) for each in calls]]
                if not calls:
                    if (turn := await run.finish(text)) is None:
                        return text
                    history = history * (not turn.replaces) + [each.text for each in turn.news]

    async def answer(self, run, made):
        if self.options.has(made.name):
            return (await run.call(made.id, made.name, made.arguments)).text
        try:
            note = partial(self.note, **json.loads(made.arguments))
            return await run.call_tool(made.id, made.name, note)
        except callboard.OutcomeUnknownError as error:
            return str(error)

    @property
    def workflow(self):
        async def fix(flow, prompt):
            return await self.run(prompt)

        return callboard.workflow(fix)


@pytest.fixture
def deploy(store):
    @asynccontextmanager
    async def opened(workflow, prompt="Fix it.", **handoff):
        async with callboard.open_runtime(store, workflows=[workflow], serve=False) as rt:
            shop = await rt.session("shop")
            await shop.configure_handoff(**handoff)
            job = await shop.start(workflow, prompt, key="one")
            with trio.fail_after(30):
                yield rt, job, await rt.session(f"shop/{job.id}/fixer")

    return opened


async def seen(check):
    async def look():
        return check()

    await soon(look)


async def test_the_transcript_and_the_usage_are_saved_once_though_it_is_replayed(deploy):
    loop = Loop(call("note", text="a"), call("note", text="b"), "Done.")
    async with deploy(loop.workflow) as (_, job, agent):
        assert await job.result() == "Done."
        await job.retry()
        assert await job.result() == "Done."
        said = await agent.transcript()
        assert [each.text for each in said] == ["Fix it.", "", "noted", "", "noted", "Done."]
        info = await agent.agent_info()
        assert (info.usage, info.status) == (Usage(30, 3), "finished")
    assert (loop.notes, loop.sent[0], len(loop.sent)) == (["a", "b"], ["Fix it."], 3)


async def test_an_approval_and_a_free_wait_both_outlast_a_deploy(deploy):
    command = "until [ -e go ]; do sleep 0.02; done; echo $((6 * 7))th"
    script = call("job_start", commands=[command]), call("wait_create", ids=["job-2"]), "Done."
    loop = Loop(*script, tools=["jobs"])
    async with deploy(loop.workflow) as (_, _, agent):
        await soon(agent.approvals)
    async with deploy(loop.workflow) as (rt, _, agent):
        (asked,) = await agent.approvals()
        await rt.approve(asked.id)
        await seen(lambda: len(loop.sent) == 2)
        await until(agent, "waiting")
    async with deploy(loop.workflow) as (_, job, _):
        Path("go").touch()
        assert await job.result() == "Done."
    assert len(loop.sent) == 3
    assert "42th" in loop.sent[2][-2] and "no longer apply" in loop.sent[2][-1]
    assert loop.sent[2][: len(loop.sent[1])] == loop.sent[1]


@pytest.mark.parametrize("waker", ["job", "mail", "interrupt"])
async def test_a_sleeping_loop_parks_its_workflow_and_is_woken(deploy, waker):
    command = "until [ -e go ]; do sleep 0.02; done; echo $((6 * 7))th"
    script = call("job_start", commands=[command]), call("wait_create", ids=["job-2"])
    loop, left = Loop(*script, "Done.", "Done.", tools=["jobs"], policy=FULL), trio.Event()

    async def fix(flow, prompt):
        try:
            return await loop.run(prompt, parks=True)
        finally:
            left.set()

    async with deploy(callboard.workflow(fix)) as (_, job, agent):
        await left.wait()
        await soon(lambda: is_parked(job))
        assert ((await agent.agent_info()).status, len(loop.sent)) == ("waiting", 2)
        if waker == "mail":
            await agent.send("Hurry.", lane="steer")
            await seen(lambda: len(loop.sent) == 3)
            assert "Hurry." in loop.sent[2]
        elif waker == "interrupt":
            await agent.interrupt()
            with pytest.raises(callboard.JobError, match="AgentInterruptedError"):
                await job.result()
            assert ((await agent.agent_info()).status, len(loop.sent)) == ("interrupted", 2)
            await job.retry()
        Path("go").touch()
        assert await job.result() == "Done."
    assert "".join(loop.sent[-1]).count("42th") == 1


async def is_parked(job):
    return "its agent's news" in str(await job.info())


@pytest.mark.parametrize(("policy", "sessions"), [("replace", 3), ("native", 1)])
async def test_a_full_context_is_replaced_by_a_brief(deploy, policy, sessions):
    start = call("job_start", commands=["sleep 60"])
    script = start, call("note", text="a"), *["Done."] * 2
    loop = Loop(*script, tokens=90_000, tools=["jobs"], policy=FULL)
    earlier = [Message("user", "Never touch vendor/."), Message("assistant", "I will not.")]

    async def fix(flow, prompt):
        return await loop.run(prompt, earlier=earlier, window=100_000)

    settings = {"policy": policy, "asking": "auto", "plan_first": False}
    async with deploy(callboard.workflow(fix), **settings) as (_, job, agent):
        assert await job.result() == "Done."
        assert (await agent.agent_info()).usage == Usage(270_010, 13)
        assert len((await agent.chain()).links) == sessions - 1
        await agent.cancel()
    for sent in loop.sent[1:]:
        assert "The narrative." in sent[0] and "Fix it." in sent[0]
        assert "Never touch vendor/." in sent[0] and "job-2" in sent[-1]


async def test_steering_comes_at_the_next_turn_and_queued_mail_after_the_answer(deploy):
    async def write():
        await agent.send("Later.")
        await agent.send("Now.", lane="steer")
        return call("note", text="a")

    loop = Loop(write, "Done.", "Done too.")
    async with deploy(loop.workflow) as (_, job, agent):
        assert await job.result() == "Done too."
    assert loop.sent[-1] == ["Fix it.", "", "noted", "Now.", "Done.", "Later."]


@pytest.mark.parametrize("line", [trio.sleep_forever, call("note", text="a", hang=True)])
async def test_an_interrupt_stops_a_model_call_or_a_tool_and_a_retry_goes_on(deploy, line):
    loop = Loop(line, "Done.")
    async with deploy(loop.workflow) as (_, job, agent):
        await seen(lambda: loop.sent if callable(line) else loop.notes)
        await agent.interrupt()
        with pytest.raises(callboard.JobError, match="AgentInterruptedError"):
            await job.result()
        loop.script = ["Done."]
        await job.retry()
        assert await job.result() == "Done."
        assert_well_formed(await agent.transcript())
    assert loop.notes == ([] if callable(line) else ["a"])


async def test_a_budget_stops_it_before_the_next_call(deploy):
    loop = Loop(call("note", text="a"), "Done.", tokens=500, budget=callboard.Budget(tokens=400))
    async with deploy(loop.workflow) as (_, job, _):
        with pytest.raises(callboard.JobError, match="budget of 400"):
            await job.result()
    assert len(loop.sent) == 1


async def test_runs_share_a_session_only_within_a_conversation(deploy):
    loop = Loop(*"abcd")

    async def fix(flow, _):
        await loop.run("One", conversation="thread")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(loop.run, "Two")
        await loop.run("Three", conversation="thread")

    async with deploy(callboard.workflow(fix)) as (rt, job, agent):
        await job.result()
        assert [each.text for each in await agent.transcript()] == ["One", "a", "Three", "c"]
        assert sum("/fixer" in each.name for each in await rt.sessions()) == 2
    assert loop.sent == [["One"], ["Two"], ["Three"]]


async def test_a_prompt_that_differs_at_each_replay_repeats_nothing(deploy):
    loop, stamps = Loop(call("note", text="a"), "Done."), iter(range(9))

    async def fix(flow, _):
        return await loop.run(f"It is {next(stamps)} o'clock.")

    async with deploy(callboard.workflow(fix)) as (_, job, _):
        assert await job.result() == "Done."
        await job.retry()
        assert await job.result() == "Done."
    assert (len(loop.sent), loop.notes) == (2, ["a"])


async def test_it_starts_a_subagent_and_sleeps_until_that_answers(deploy):
    model = callboard.models.ScriptedModel(["Forty-two."])
    script = call("subagent_start", prompt="Count."), "Waiting.", "Done."
    loop = Loop(*script, tools=["agents"], subagent_model=model)
    async with deploy(loop.workflow) as (_, job, _):
        await job.result()
    assert "Forty-two." in "".join(loop.sent[-1])


async def test_a_named_session_takes_one_agent_at_a_time(deploy):
    loop = Loop(trio.sleep_forever, session="desk")
    async with deploy(workflow := loop.workflow) as (rt, first, _):
        await seen(lambda: loop.sent)
        second = await (await rt.session("shop")).start(workflow, "Me too.")
        with pytest.raises(callboard.JobError, match="already at work in desk"):
            await second.result()
        assert [each.text for each in await (await rt.session("desk")).transcript()] == ["Fix it."]
        await first.cancel()


async def test_a_named_session_has_its_seat_in_a_team(deploy):
    async def once_seated():
        await seated.wait()
        return call("team", action="send", text="I have begun.", member="lead")

    seated = trio.Event()
    loop = Loop(once_seated, *["Done."] * 3, session="ann", tools=["team", "ticket"])
    async with deploy(loop.workflow) as (rt, job, _):
        team = await (lead := await rt.session("lead")).create_team("site")
        await (await rt.session("ann")).join("site")
        await team.send("Take the index page.", to="ann")
        seated.set()
        await job.result()
        heard = [(each.sender, each.text) for each in await lead.inbox()]
    assert heard == [("ann", "I have begun.")]
    assert "Take the index page." in "".join(loop.sent[-1])


async def test_the_store_grows_in_step_with_a_thousand_turns():
    async def size_after(turns):
        script = (call("note", text=f"{n:0200}") for n in range(turns))
        workflow, store = Loop(*script, "Done.").workflow, Path(f"of-{turns}")
        async with callboard.open_runtime(store, workflows=[workflow], serve=False) as rt:
            job = await (await rt.session("shop")).start(workflow, "Fix it.")
            assert await job.result() == "Done."
        return bytes_in(store)

    assert await size_after(1000) < 5.5 * await size_after(200)


def bytes_in(folder):
    return sum(each.stat().st_size for each in folder.rglob("*") if each.is_file())


async def test_mistakes_are_named():
    with pytest.raises(callboard.CallboardError, match=r"@callboard\.workflow"):
        await AgentRun("fixer", "Go.").open()
    for wrong in ({"tools": ["job"]}, {"repeatable": [print]}, {"session": 3}, {"policy": "full"}):
        with pytest.raises(callboard.InvalidInputError):
            Options(**wrong)
