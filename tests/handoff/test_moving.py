import pytest
import trio

import callboard
from callboard.models import Message, ModelError, RateLimitedError, ToolCall, call
from tests.agents.scripting import agent_of, asking, assert_well_formed, until
from tests.handoff.working import Worker, blob, logged, text_of
from tests.support import script, soon

WAITING = callboard.Policy(wait=True)


def pushing():
    pushes = []

    async def push() -> str:
        """Push."""
        pushes.append(1)
        return "pushed"

    return pushes, callboard.tool(push, effect="command")


def family(parent, child):
    return lambda prompt: (child if "/" in prompt.session else parent)(prompt)


async def test_jobs_subagents_waits_and_mail_go_to_the_successor(virtual, autojump_clock):
    jobs = [await virtual.spawn(trio.sleep, 1e6) for _ in range(3)]
    starts = [call("subagent_start", prompt="work") for _ in range(2)]
    worker = Worker([starts, call("wait_create", ids=[job.id for job in jobs])])

    async def child(_):
        await trio.sleep_forever()

    agent = agent_of(family(worker, child))
    async with asking(virtual, agent) as end:
        await soon(lambda: virtual.waits())
        await virtual.send("unread", lane="quiet")
        head = await virtual.handoff()
        ids = [job.id for job in await virtual.jobs("running")]
        assert (len(ids), len(worker.prompts)) == (5, 2)
        brief, listed = await head.brief(), (await head.call("job_list")).text
        assert all(f"- {id} " in brief and id in listed for id in ids)
        assert (await virtual.waits())[0].id in brief
        for id in ids:
            assert not (await head.call("job_output", {"job_id": id})).is_error
        worker.replies.append(call("job_cancel", ids=ids))
        await virtual.send("stop them")
    assert end.answer == "done"
    assert "unread\nstop them" in text_of(worker.prompts[2])
    assert (await jobs[0].info()).status == "cancelled"
    assert await virtual.jobs("running") == []


@pytest.mark.parametrize("loop_is_gone", [False, True])
async def test_a_pending_approval_stays_pending_and_is_used_once(
    virtual_runtime, virtual, autojump_clock, loop_is_gone
):
    pushes, push = pushing()
    worker = Worker([[call("push"), call("blob", n=7)]], summary="push next\n## Pins\n- push")
    agent = worker.agent(tools=[push, blob], policy=WAITING)
    await virtual.pin("no push")

    async def hand_off_twice():
        with trio.fail_after(60):
            first = await virtual.handoff(summariser=agent.model)
            assert (await virtual.handoff()).id != first.id
        brief = await first.brief()
        assert "still bind\n- no push" in brief
        assert pending[0].id in brief
        assert brief.index("model-written") < brief.index("> push next\n> ## Pins")
        assert (await virtual.approvals(), pushes) == (pending, [])
        await virtual_runtime.approve(pending[0].id)

    async with asking(virtual, agent) as end:
        pending = await soon(virtual.approvals)
        await trio.sleep(1)
        end.cancel() if loop_is_gone else await hand_off_twice()
    if loop_is_gone:
        await hand_off_twice()
        end.answer = await virtual.ask(agent)
    assert (end.answer, pushes) == ("done", [1])
    assert all(each in text_of(worker.prompts[-1]) for each in ("pushed", "blob 7;"))
    for id in (await virtual.chain()).sessions:
        assert_well_formed(await virtual.transcript(id))


async def test_a_successor_with_less_permission_leaves_no_approval(virtual, autojump_clock):
    pushes, push = pushing()
    worker = Worker([call("push"), call("wait_create", ids=["signal:go"])])
    async with asking(virtual, worker.agent(tools=[push, "jobs"], policy=WAITING)):
        await soon(virtual.approvals)
        await virtual.handoff(permissions="read-only")
        await soon(virtual.waits)
        assert (await virtual.approvals(), pushes) == ([], [])
        await virtual.signal("go")


async def test_a_running_call_is_not_cut_off_for_a_handoff(virtual, autojump_clock):
    async def slow() -> str:
        """Slow."""
        await trio.sleep(100)
        return "slow result"

    _, push = pushing()
    agent = Worker([[call("push"), call("slow")]]).agent(tools=[push, slow], policy=WAITING)
    async with asking(virtual, agent) as end:
        await soon(virtual.approvals)
        await virtual.handoff()
        assert (await virtual.transcript())[-1].text == "slow result"
        end.cancel()


async def test_your_own_call_and_turn_go_on_through_a_handoff(
    virtual_runtime, virtual, autojump_clock
):
    pushes, push = pushing()
    await virtual.record(Message("assistant", calls=(ToolCall("a", "push"),)))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: virtual.call("push", tools=[push], policy=WAITING))
        (pending,) = await soon(virtual.approvals)
        assert pending.id in (await virtual.call("handoff")).text
        await virtual_runtime.approve(pending.id)
    await virtual.record(Message("tool", "pushed", call_id="a"))
    assert pushes == [1]


async def test_a_paused_agent_hands_off_without_a_model_call(virtual, autojump_clock):
    worker = Worker([call("blob", n=1), RateLimitedError("slow down", 500)])
    async with asking(virtual, worker.agent()) as end:
        await until(virtual, "paused")
        await virtual.handoff(plan_first=False)
        await trio.sleep(400)
        assert (len(worker.prompts), worker.summaries) == (2, [])
    assert end.answer == "done"
    assert "blob 1;" in text_of(worker.prompts[-1])
    assert "your plan" not in text_of(worker.prompts[-1])


async def test_a_subagent_that_hands_off_asleep_needs_a_slot_again(virtual_runtime, autojump_clock):
    session, at_work = await virtual_runtime.session("top"), []

    async def child(prompt):
        if prompt.purpose == "summary":
            return ModelError("down")
        if len(prompt.messages) == 1:
            return call("wait_create", ids=["timer:50"])
        at_work.append(1)
        await trio.sleep(10)
        return f"alone: {at_work.pop() == 1 and not at_work}"

    parent = Worker([[call("subagent_start", prompt="work", name=name) for name in "ab"]])
    agent = agent_of(family(parent, child), budget=callboard.Budget(10**6, concurrency=1))
    async with asking(session, agent):
        await trio.sleep(5)
        for name in "ab":
            await (await session.child(name)).handoff()
    assert text_of(parent.prompts[-1]).count("alone: True") == 2


async def test_limits_hold_for_a_tree_that_keeps_handing_off(virtual, autojump_clock):
    def spawning(prompt):
        return (
            ""
            if prompt.purpose == "summary"
            else [call("subagent_start", prompt="x"), call("handoff")]
        )

    budget = callboard.Budget(tokens=25_000, depth=2, subagents=4)
    with pytest.raises(callboard.CallboardError, match="budget"):
        await virtual.ask(agent_of(spawning, budget=budget), "go")
    assert (await virtual.agent_info()).tree_usage.total <= 25_000
    children = await virtual.jobs()
    assert len(children) == 4
    assert max(job.session.count("/") for job in children) <= 1
    assert len((await virtual.chain()).links) > 1


async def test_requests_from_two_processes_make_one_successor_with_all_they_ask(owner, launch):
    session = await owner.session("test")
    await session.record(Message("assistant", "working"))
    others = []

    async def summary():
        other = launch(script("print((await session.handoff(effort='low')).id)"))
        others.append((await trio.to_thread.run_sync(other.stdout.read)).strip())
        return "notes"

    worker = Worker(summary=summary)
    head = await session.handoff(summariser=worker.agent().model, tools="todos")
    assert others == [head.id] == (await session.chain()).sessions[1:]
    await session.ask(worker.agent(tools=["jobs", "todos"]), "go")
    assert worker.prompts[0].effort == "low"
    assert {tool.name[:3] for tool in worker.prompts[0].tools} == {"tod", "pin"}


async def test_overrides_never_give_more_than_the_agent_has(virtual, autojump_clock, tmp_path):
    (tmp_path / "there").mkdir()
    await virtual.handoff(model="other", cwd="there", permissions="full", tools=["files", "jobs"])
    other = Worker([call("file_write", path="a", content="")])
    options = {"policy": callboard.Policy("read-only"), "models": {"other": other.agent().model}}
    await virtual.ask(Worker().agent(tools=["files"], **options), "go")
    assert str(tmp_path / "there") in other.prompts[0].system
    assert "read-only" in other.prompts[1].messages[-1].text
    assert all(tool.name.startswith("file_") for tool in other.prompts[0].tools)


async def test_draining_has_a_deadline_and_ends_nobody(virtual, autojump_clock):
    def child(prompt):
        if "deaf" in prompt.session or "about to hand off" not in text_of(prompt):
            return call("wait_create", ids=["signal:never"])
        return "wrapped up" if "Open waits" not in prompt.card else call("wait_cancel")

    await virtual.configure_handoff(drain_s=30)
    starts = [call("subagent_start", prompt="work", name=name) for name in ("quick", "deaf")]
    parent = Worker([starts, call("handoff"), "waiting"])
    async with asking(virtual, agent_of(family(parent, child))):
        await trio.sleep(20)
        assert (await logged(virtual))[-1] == "draining"
        await trio.sleep(20)
        assert sorted(job.status for job in await virtual.jobs()) == ["running", "succeeded"]
        await (await virtual.child("deaf")).cancel()
    assert "moved" in await logged(virtual)
    assert "wrapped up" in text_of(parent.prompts[-1])


async def test_the_old_transcript_stays_whole_and_searchable(store):
    async with callboard.open_runtime(store) as runtime:
        old = await runtime.session("test")
        await old.record(*(Message("user", f"Needle {n}; {'é' * 200}") for n in range(60)))
        await old.record(Message("assistant", "ok"))
        before, head = await old.transcript(), await old.handoff()
        await runtime.prune()
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        assert (session.id, await session.transcript(old.id)) == (head.id, before)
        (link,) = (await session.chain()).links
        assert (link.predecessor, link.session) == (old.id, head.id)
        found = (await session.call("transcript_read", {"grep": "needle", "session": old.id})).text
        assert f"{old.id} #1 [user] Needle 1;" in found
        assert found.endswith('grep="needle"]')
        stranger = await runtime.session("stranger")
        assert (await stranger.call("transcript_read", {"session": old.id})).is_error


async def test_a_sleeping_agents_brief_is_saved_when_the_handoff_returns(owner):
    session = await owner.session("test")
    async with asking(session, agent_of(Worker([call("wait_create", ids=["signal:go"])]))):
        await soon(session.waits)
        for _ in range(3):
            await session.handoff()
            assert (await session.chain()).links[-1].path
        await session.signal("go")


async def test_tools_that_the_agent_lacks_are_refused(virtual, autojump_clock):
    await virtual.ask(Worker().agent(tools=[blob, "todos"]), "go")
    with pytest.raises(callboard.CallboardError, match=r"'typo'.*has: todos, blob"):
        await virtual.handoff(tools=["todos", "typo"])
    with pytest.raises(callboard.CallboardError, match="has no tools"):
        await virtual.configure_handoff(successor={"tools": ["files"]})
    assert not (await virtual.chain()).wanted
    await virtual.handoff(tools=["todos"])
    await virtual.handoff(tools=["blob"])


async def test_a_name_that_could_not_be_checked_stops_the_agent(virtual, autojump_clock):
    await virtual.handoff(tools=["typo"])
    with pytest.raises(callboard.CallboardError, match="typo, and the agent has none"):
        await virtual.ask(Worker().agent(), "go")
    await virtual.handoff(tools=["blob"])
    assert await virtual.ask(Worker().agent()) == "done"


async def test_a_plan_is_not_taken_for_the_answer(virtual, autojump_clock):
    worker = Worker([call("handoff"), "My plan.", "The answer.", "Another."])
    agent = worker.agent(tools=["agents"])
    assert await virtual.ask(agent, "go") == "The answer."
    await virtual.handoff()
    assert await virtual.ask(agent, "again") == "Another."
