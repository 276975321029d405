"""An agent's process, or its store's owner, is killed with `kill -9`."""

import time
from contextlib import suppress
from pathlib import Path

import pytest
import trio

import callboard
from callboard.models import RateLimitedError, call
from tests.agents.scripting import agent_of, asking, assert_well_formed, texts, turn, until
from tests.support import GATE, lines_of, script, soon

PRELUDE = """
from callboard.models import *
def agent_of(script, *tools, **options):
    return callboard.Agent(
        ScriptedModel(script), tools=["jobs", *tools], policy=callboard.Policy("full"), **options
    )
"""


async def crash(launch, body):
    process = launch(script(body, prelude=PRELUDE))
    assert await trio.to_thread.run_sync(process.wait) == -9


async def test_a_parked_agent_is_woken_once_with_the_true_results(launch, store):
    await crash(
        launch,
        f"""
        start = call("job_start", commands=["{GATE}; echo ran >> log; echo oops; exit 7", "true"])
        agent = agent_of(
            [start, call("wait_create", ids=["job-1", "job-2"])],
            observe=lambda happening: happening.kind == "asleep" and crash(),
        )
        await session.ask(agent, "go")
        """,
    )
    Path("go").touch()
    await soon(lambda: lines_of("log"))
    async with callboard.open_runtime(store) as runtime:
        session, agent = await runtime.session("test"), agent_of(lambda p: p.messages[-1].text)
        digest = await session.ask(agent, "go")
        assert texts(await session.transcript()) == ["go"]
    assert (agent.model.calls, lines_of("log")) == (1, ["ran"])
    assert "job-1 failed (exit code 7)" in digest
    assert "> oops" in digest


@pytest.mark.parametrize("repeatable", [False, True])
async def test_a_cut_off_call_runs_again_only_if_that_is_safe(launch, store, repeatable):
    await crash(
        launch,
        """
        def append() -> None:
            print("line", file=open("log", "a"), flush=True)
            crash()
        await session.ask(agent_of([call("append")], append), "go")
        """,
    )

    def append() -> str:
        with open("log", "a") as log:
            print("line", file=log)
        return "appended"

    agent = agent_of(lambda p: p.messages[-1].text, callboard.tool(append, repeatable=repeatable))
    async with callboard.open_runtime(store) as runtime:
        answer = await (await runtime.session("test")).ask(agent)
    assert answer.startswith("appended" if repeatable else "Outcome unknown")
    assert len(lines_of("log")) == 1 + repeatable


async def test_a_yes_covers_a_repeatable_call_that_is_run_again(launch, store):
    await crash(
        launch,
        """
        deploy = callboard.tool(lambda: crash(), name="deploy", effect="command")
        policy = callboard.Policy(ask=lambda _: True)
        agent = callboard.Agent(ScriptedModel([call("deploy")]), tools=[deploy], policy=policy)
        await session.ask(agent, "go")
        """,
    )
    deploy = callboard.tool(lambda: "deployed", name="deploy", effect="command", repeatable=True)
    agent = agent_of(lambda p: p.messages[-1].text, deploy, policy=callboard.Policy("ask"))
    async with callboard.open_runtime(store) as runtime:
        assert await (await runtime.session("test")).ask(agent) == "deployed"


async def test_a_no_holds_for_a_call_that_is_resumed_with_full_permissions(store):
    ran = []
    deploy = callboard.tool(lambda: ran.append(1), name="deploy", effect="command")
    agent = agent_of([call("deploy")], deploy, policy=callboard.Policy(wait=True))
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        async with asking(session, agent) as end:
            (approval,) = await soon(session.approvals)
            end.cancel()
        await runtime.approve(approval.id, False, reason="not today")
        answer = await session.ask(agent_of(lambda p: p.messages[-1].text, deploy))
    assert (answer, ran) == ("deploy was not approved, and did not run: not today.", [])


@pytest.mark.parametrize("permissions", ["ask", "full"])
async def test_a_spent_yes_does_not_run_a_call_again_that_now_waits_behind_another(
    launch, store, permissions
):
    await crash(
        launch,
        """
        look = callboard.tool(trio.sleep_forever, name="look")
        deploy = callboard.tool(lambda: crash(), name="deploy", effect="command")
        model = ScriptedModel([[call("look"), call("deploy")]])
        policy = callboard.Policy(ask=lambda _: True)
        await session.ask(callboard.Agent(model, tools=[look, deploy], policy=policy), "go")
        """,
    )
    look = callboard.tool(lambda: "seen", name="look", effect="command")
    deploy = callboard.tool(lambda: "deployed again", name="deploy", effect="command")
    policy = callboard.Policy(permissions)
    agent = agent_of(lambda p: p.messages[-1].text, look, deploy, policy=policy)
    async with callboard.open_runtime(store) as runtime:
        assert "Outcome unknown" in await (await runtime.session("test")).ask(agent)


async def test_a_resumed_call_that_ends_as_it_is_cancelled_keeps_its_result(session):
    async def deploy() -> str:
        end.cancel()
        with suppress(trio.Cancelled):
            await trio.sleep_forever()
        return "deployed"

    tool = callboard.tool(deploy, effect="command")
    agent = agent_of([call("deploy")], tool, policy=callboard.Policy(wait=True))
    async with asking(session, agent) as end:
        await soon(session.approvals)
        end.cancel()
    async with asking(session, agent_of([], tool), None) as end:
        pass
    assert await session.ask(agent_of(lambda p: p.messages[-1].text, tool)) == "deployed"


async def test_a_cut_off_call_may_have_run_though_its_tool_has_since_gone(launch, store):
    await crash(
        launch,
        """
        deploy = callboard.tool(lambda: crash(), name="deploy")
        await session.ask(agent_of([call("deploy")], deploy), "go")
        """,
    )
    async with callboard.open_runtime(store) as runtime:
        answer = await (await runtime.session("test")).ask(agent_of(lambda p: p.messages[-1].text))
    assert answer.startswith("Outcome unknown")


async def test_ask_each_goes_on_from_each_transcript(launch, store):
    await crash(
        launch,
        """
        def script(prompt):
            n = prompt.messages[0].text
            if len(prompt.messages) == 1:
                return call("job_list")
            return crash() if n == "3" else n
        prompts = list("012345")
        group = await session.ask_each(agent_of(script), prompts, output=int, key="k", limit=1)
        await group.results()
        """,
    )
    agent = agent_of(lambda prompt: f"{turn(prompt) + 1}0{prompt.messages[0].text}", tools=["jobs"])
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        group = await session.ask_each(agent, list("012345"), output=int, key="k", limit=1)
        assert await group.results() == [0, 1, 2, 203, 104, 105]
        assert (await session.agent_info()).subagents == 6


async def test_a_childs_pause_lasts_through_a_restart(store):
    times = []

    def script(prompt):
        if prompt.session == "test":
            first = [call("subagent_start", prompt="help", name="kid")]
            steps = [first, call("wait_create", ids=["job-1"]), prompt.messages[-1].text]
            return steps[turn(prompt)]
        times.append(time.time())
        return "42" if times[1:] else RateLimitedError("slow down", 1.5)

    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        async with asking(session, agent_of(script)) as end:
            async for event in runtime.events(after=0):
                if event["type"] == "conversation.paused":
                    break
            end.cancel()
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        assert "> 42" in await session.ask(agent_of(script))
        assert len(await (await session.child("kid")).transcript()) == 2
    assert times[1] - times[0] >= 1.5


async def test_an_attached_agent_outlives_the_owner(launch, store):
    owner = launch(script("print('open', flush=True)\nawait trio.sleep_forever()"))
    await trio.to_thread.run_sync(owner.stdout.readline)
    start = call("job_start", commands=[f"{GATE}; exit 5"])
    agent = agent_of([start, call("wait_create", ids=["job-1"]), "done"])
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        async with asking(session, agent) as end:
            await until(session, "waiting")
            owner.kill()
            await trio.to_thread.run_sync(owner.wait)
            Path("go").touch()
        assert_well_formed(messages := await session.transcript())
    assert (end.answer, end.error, agent.model.calls) == ("done", None, 3)
    (digest,) = texts(messages, sender="runtime")
    assert "exit code 5" in digest


@pytest.mark.slow
async def test_a_thousand_turns_grow_the_store_linearly_and_can_be_pruned(store):
    def size():
        return sum(each.stat().st_size for each in store.rglob("*") if each.is_file())

    def script(prompt):
        return "done" if turn(prompt) % 500 == 499 else ["x" * 1000, call("wait_list")]

    sizes = []
    for _ in range(2):
        async with callboard.open_runtime(store) as runtime:
            await (await runtime.session("test")).ask(agent_of(script), "go")
        sizes.append(size())
    assert sizes[1] < 2.2 * sizes[0]
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        await runtime.prune()
        assert len(await session.transcript()) == 2000
        await runtime.prune(everything=True)
        with pytest.raises(callboard.InvalidInputError, match="nothing to resume"):
            await session.ask(agent_of(["stale"]))
    assert size() < sizes[1] / 2
