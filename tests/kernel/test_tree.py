"""The rules of the tree, and a crash in each kind of actor that runs jobs."""

import contextvars
from pathlib import Path

import pytest
import trio
import trio.testing

import callboard
from callboard import CallboardError
from callboard.jobs.functions import runner
from callboard.kernel.actor import Actor, RestartBudget, open_root
from tests.client.work import echo
from tests.kernel.test_feature_actors import break_once
from tests.support import GATE, soon


class Doubler(Actor[int]):
    kind = "doubler"
    budget = RestartBudget(restarts=1)

    async def handle(self, message):
        await trio.sleep(1)
        if message < 0:
            raise CallboardError("too small")
        return 2 * message * (message // message)


@pytest.fixture
async def root(autojump_clock):
    crashes = []
    async with open_root(lambda actor, _, gave_up: crashes.append((actor, gave_up))) as root:
        root.crashes = crashes
        yield root


async def test_an_actor_starts_with_a_message_and_retires_when_idle(autojump_clock, root):
    actor = root.child(Doubler, "a")
    for n in (1, 2):
        assert not root.children
        assert await actor.ask(n) == 2 * n
        await trio.sleep(1)
    assert root.child(Doubler, "a") is actor


async def test_a_crash_costs_one_message_and_a_refusal_is_no_crash(autojump_clock, root):
    actor = root.child(Doubler, "a")
    child = root.supervisor.start("sleeper", trio.sleep_forever, under=actor)
    with pytest.raises(CallboardError, match="too small"):
        await actor.ask(-1)
    actor.tell(0)
    assert await actor.ask(2) == 4
    assert (root.crashes, actor.restarts) == ([("doubler a", False)], 1)
    with pytest.raises(CallboardError, match=r"hit a bug \(ZeroDivisionError\)"):
        await actor.ask(0)
    assert await actor.ask(3) == 6
    assert (root.crashes[-1], list(actor.children)) == (("doubler a", True), [child])


async def test_a_cancel_ends_the_subtree_and_answers_those_who_asked(autojump_clock, root):
    parent, sibling = root.child(Doubler, "parent"), root.child(Doubler, "sibling")
    child = parent.child(Doubler, "child")

    async def ask():
        with pytest.raises(CallboardError, match="stopped"):
            await child.ask(1)

    async with trio.open_nursery() as nursery:
        for _ in range(2):  # One is being handled, and one waits.
            nursery.start_soon(ask)
        await trio.sleep(0.5)
        parent.cancel()
    await ask()
    assert await sibling.ask(1) == await root.child(Doubler, "parent").ask(1) == 2


async def test_an_actor_has_its_starters_context_only_if_it_asks(autojump_clock, root):
    variable, seen = contextvars.ContextVar("variable", default="unset"), {}
    variable.set("caller")
    for name, context in (("plain", None), ("asking", contextvars.copy_context())):

        async def look(name=name):
            seen[name] = variable.get()

        root.supervisor.start("looker", look, context=context)
    await trio.sleep(1)
    assert seen == {"plain": "unset", "asking": "caller"}


def find(runtime, kind, name=None):
    def walk(node):
        yield node
        for child in getattr(node, "children", ()):
            yield from walk(child)

    nodes = walk(runtime._client.supervisor.root)
    return next((n for n in nodes if n.kind == kind and name in (None, n.name)), None)


def crash(node):
    """Raise an error in a node's own task, at the place where it waits."""

    async def bug():
        raise RuntimeError("on purpose")

    def walk(task):
        yield task
        for nursery in task.child_nurseries:
            for child in nursery.child_tasks:
                yield from walk(child)

    task = next(t for t in walk(trio.lowlevel.current_root_task()) if t.name == node.title)
    if task.child_nurseries[1:]:
        task.child_nurseries[-1].start_soon(bug)
    else:
        task._attempt_abort(lambda: bug().send(None))


async def first_crash(runtime):
    return await anext(runtime.events(0, type="actor.crashed"))


@pytest.mark.parametrize("kind", ["session", "runner", "reporter", "keeper", "alarms", "feed"])
async def test_an_actor_that_crashes_is_restarted_and_every_job_finishes_once(owner, store, kind):
    session, go, calls = await owner.session("work"), trio.Event(), []

    async def gated():
        calls.append(1)
        await go.wait()
        return "done"

    function, command = await session.spawn(gated), await session.run(f"{GATE}; echo x >> ran")
    await soon(lambda: calls and find(owner, "job", command.id))
    await trio.testing.wait_all_tasks_blocked()
    crash(actor := find(owner, kind))
    event = await first_crash(owner)
    assert (event["actor"], "on purpose" in event["traceback"]) == (actor.title, True)
    await soon(lambda: actor.restarts)
    async with callboard.connect(store) as attached:
        listed = await attached.actors()
    assert [each.kind for each in listed if each.restarts] == [kind]
    assert {each.name for each in listed if each.kind == "job"} == {function.id, command.id}

    go.set()
    Path("go").touch()
    assert await function.result() == "done"
    await command.result()
    assert await (await session.spawn(echo, 1)).result() == 1
    assert (await session.wait(callboard.timer(0.01))).ok
    assert (calls, Path("ran").read_text()) == ([1], "x\n")


async def test_a_crash_in_an_attached_process_is_recorded_by_the_owner(owner, store):
    async with callboard.connect(store) as attached:
        go = trio.Event()
        job = await (await attached.session("work")).spawn(go.wait)
        await soon(lambda: find(attached, "job"))
        await trio.testing.wait_all_tasks_blocked()
        crash(link := find(attached, "link"))
        assert (await first_crash(owner))["actor"] == link.title
        go.set()
        assert await job.result() is None


async def test_a_scanner_that_crashes_still_finds_its_line(owner):
    session = await owner.session("work")
    job = await session.run(f"{GATE}; echo ready")
    async with trio.open_nursery() as nursery:

        async def wait():
            assert (await session.wait(f"output:{job.id}:ready")).ok

        nursery.start_soon(wait)
        scanner = await soon(lambda: find(owner, "scanner"))
        await trio.testing.wait_all_tasks_blocked()
        crash(scanner)
        await soon(lambda: scanner.restarts)
        Path("go").touch()
    assert (await first_crash(owner))["actor"] == scanner.title


async def test_a_job_whose_task_crashes_fails_alone(owner):
    session, go = await owner.session("work"), trio.Event()
    victim, sibling = await session.spawn(go.wait), await session.spawn(go.wait)
    await soon(lambda: find(owner, "job", sibling.id))
    await trio.testing.wait_all_tasks_blocked()
    crash(find(owner, "job", victim.id))
    with pytest.raises(callboard.JobError, match="on purpose"):
        await victim.result()
    go.set()
    assert await sibling.result() is None


async def test_cancelling_a_sessions_actor_cancels_the_jobs_below_it_and_no_others(owner):
    inner, other, go = await owner.session("a/b"), await owner.session("c"), trio.Event()
    doomed = [await inner.spawn(trio.sleep_forever), await inner.run(GATE)]
    spared = await other.spawn(go.wait)
    await soon(lambda: all(find(owner, "job", job.id) for job in (*doomed, spared)))
    find(owner, "session", "a").cancel()
    await inner.wait(*doomed)
    assert [(await job.info()).status for job in doomed] == ["cancelled"] * 2
    go.set()
    assert await spared.result() is None
    assert await (await inner.spawn(echo, 1)).result() == 1


async def test_a_runner_that_crashes_halfway_through_its_orders_starts_every_job(
    owner, monkeypatch
):
    session = await owner.session("work")
    break_once(monkeypatch, runner, "RunningJob", lambda id, *_: id == "job-2")
    batch = await session.map(echo, range(3), after=[callboard.timer(0.05)])
    assert (await session.wait(batch, timeout=10)).ok
    assert await batch.results() == [0, 1, 2]
    assert (await first_crash(owner))["actor"].startswith("runner ")
