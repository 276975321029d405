"""The actors of features: when they live, and what a crash of one costs."""

import pytest
import trio
import trio.testing

import callboard
from callboard.client.client import TrioClient
from callboard.jobs.functions import runner
from callboard.tasks import following
from callboard.teams import waking
from callboard.writeback import applying
from tests.teams.members import Crew, settle, worker
from tests.writeback.repos import Repo, isolate


def break_once(monkeypatch, module, name, when):
    """Returns a list that gets an item when the bug has been met."""
    whole, met = getattr(module, name), []

    def broken(*args, **kwargs):
        if not met and when(*args):
            met.append(args)
            raise RuntimeError("on purpose")
        return whole(*args, **kwargs)

    monkeypatch.setattr(module, name, broken)
    return met


async def first_crash(runtime):
    async for crash in runtime.events(0, type="actor.crashed"):
        return crash["actor"]
    raise AssertionError("The events ended with no crash.")


async def live(runtime, kind):
    return [each.name for each in await runtime.actors() if each.kind == kind]


async def test_a_team_has_an_actor_only_while_it_has_work(virtual_runtime, virtual, autojump_clock):
    team = await virtual.create_team("t")
    await settle()
    assert await live(virtual_runtime, "team") == []
    added = await team.add("paint")
    await settle()
    assert await live(virtual_runtime, "team") == ["t"]
    ticket = await team.claim(added)
    await settle()
    assert await live(virtual_runtime, "team") == ["t"]
    await team.complete(ticket)
    await settle()
    assert await live(virtual_runtime, "team") == []


async def test_a_crashed_team_actor_still_hands_out_its_ticket(
    virtual_runtime, monkeypatch, autojump_clock
):
    teams = []
    for name in ("red", "blue"):
        lead = await virtual_runtime.session(name)
        teams.append(team := await lead.create_team(name))
        await lead.host(Crew(worker).agent())
        await team.start("ann", "begin")
    await settle()
    break_once(monkeypatch, waking, "offer", lambda core, team, tickets: team.name == "red")
    for team in teams:
        await team.add("paint")
    await settle()
    assert [(await team.info()).counts["done"] for team in teams] == [1, 1]
    assert await first_crash(virtual_runtime) == "team red"


async def test_a_crashed_task_actor_records_its_save_and_serves_its_waits(owner, monkeypatch):
    session = await owner.session("a")
    port, report = [await session.create_task(name, "Go.") for name in ("port", "report")]
    waits = [await session.create_wait(task) for task in (port, report)]

    def is_the_save(core, path, files, note):
        return path.name == "port" and files.meta.version == 2

    break_once(monkeypatch, following, "record", is_the_save)
    with pytest.raises(callboard.CallboardError, match="hit a bug"):
        await port.save("Halfway.")
    await report.complete()
    assert (await waits[1].outcome()).ok
    async for saved in owner.events(0, type="task.saved"):
        assert saved["version"] == 2
        break
    await port.complete()
    assert (await waits[0].outcome()).ok
    assert (await first_crash(owner)).endswith("/port")


async def test_a_crashed_repository_actor_commits_its_plan_once(owner, monkeypatch):
    isolate(monkeypatch)
    crashing, sibling = Repo.make("crashing"), Repo.make("sibling")
    before, whole = crashing.head, applying.apply

    def crash_after_the_commit(proposal, **options):
        receipt = whole(proposal, **options)
        if proposal.root.endswith("crashing"):
            raise RuntimeError("on purpose")
        return receipt

    monkeypatch.setattr(applying, "apply", crash_after_the_commit)
    receipts = {}

    async def apply(repo):
        receipts[repo] = await repo.apply(owner)

    async with trio.open_nursery() as nursery:
        for repo in (crashing, sibling):
            nursery.start_soon(apply, repo)
    assert [receipts[repo].commit for repo in (crashing, sibling)] == [crashing.head, sibling.head]
    assert crashing.sh("git rev-parse HEAD^").strip() == before
    assert await first_crash(owner) == f"repository {crashing.root.resolve()}"


async def test_a_bug_in_orders_that_overtook_their_start_costs_no_job(
    virtual_runtime, virtual, monkeypatch, autojump_clock
):
    call = TrioClient.call

    async def overtaken(client, request, shield=None):
        reply = await call(client, request, shield=shield)
        if request.op == "job.spawn":
            await trio.testing.wait_all_tasks_blocked()
        return reply

    async def double(number):
        return 2 * number

    monkeypatch.setattr(TrioClient, "call", overtaken)
    break_once(monkeypatch, runner, "RunningJob", lambda id, *_: id == "job-2")
    with trio.fail_after(60):
        group = await virtual.map(double, range(3))
        assert await group.results() == [0, 2, 4]
    assert await first_crash(virtual_runtime) == "runner run-1"
