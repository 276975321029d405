"""What the runtime derives for the page."""

import enum
from collections import Counter, namedtuple
from dataclasses import dataclass
from datetime import date

import pydantic
import pytest
import trio

import callboard
from callboard.features import FEATURES
from callboard.jobs.state import Job
from callboard.jobs.view.groups import view_group
from callboard.jobs.view.jobs import list_rows, view_job
from callboard.kernel import values
from callboard.kernel.actor import RestartBudget
from callboard.kernel.events import Entity
from callboard.kernel.owner import open_owner
from callboard.kernel.store import Store
from callboard.page.crashes import view_crash
from callboard.page.nodes import skim
from callboard.page.search import search_store
from callboard.sessions.view.overview import get_overview, next_tick
from callboard.waits.ops import await_wait
from callboard.waits.state import Wait
from callboard.waits.view import view_wait
from tests.page.asking import reply_to, result_of
from tests.support import soon


@pytest.fixture
def ask(virtual_runtime):
    return virtual_runtime._client.call


async def fail(*_):
    raise ValueError("bad magic")


async def give(value):
    return value


def concerns(overview):
    return [(each.node.id, each.severity) for each in overview.attention]


async def test_a_dismissed_failure_comes_back_when_it_fails_again(virtual, ask, autojump_clock):
    failed, late = await virtual.spawn(fail), await virtual.spawn(trio.sleep, 9, timeout=1)
    await (await virtual.spawn(trio.sleep, 9)).cancel()
    await virtual.wait(failed, late)
    seen = await ask(get_overview())
    assert concerns(seen) == [(late.id, "error"), (failed.id, "error")]
    assert "bad magic" in seen.attention[1].reason

    dismissed = get_overview(dismissed=[seen.attention[1].key])
    assert concerns(await ask(dismissed)) == [(late.id, "error")]
    assert (await ask(get_overview(dismissed_upto=seen.seq))).attention_total == 0
    await failed.retry()
    await virtual.wait(failed)
    assert (await ask(dismissed)).attention_total == 2
    assert concerns(await ask(get_overview(dismissed_upto=seen.seq))) == [(failed.id, "error")]


async def test_a_job_is_a_warning_once_it_has_been_silent_for_long(virtual, ask, autojump_clock):
    silent = await virtual.spawn(trio.sleep, 1000)
    await virtual.map(trio.sleep, [1000] * 2, limit=1)
    await trio.sleep(299)
    assert (await ask(get_overview())).attention == []
    await trio.sleep(62)
    seen = await ask(get_overview())
    assert sorted(concerns(seen)) == [(silent.id, "warning"), ("job-2", "warning")]  # Not job-3.
    assert seen.attention[0].reason == "no output or progress for 6 minutes"
    await trio.sleep(60)
    assert not (await ask(get_overview(dismissed=[c.key for c in seen.attention]))).attention


async def test_an_actor_that_stays_down_comes_before_one_that_was_restarted(autojump_clock):
    with Store.own(None) as store:
        async with open_owner(store, FEATURES) as owner:
            (await owner.core()).supervisor.start("toy", fail, budget=RestartBudget(1))
            await trio.sleep(60)
            seen = await owner.call(get_overview())
            assert concerns(seen) == [("crash-2", "error"), ("crash-1", "warning")]
            assert "bad magic" in (await owner.call(view_crash(id="crash-2"))).traceback


async def test_since_counts_all_that_changed_after_a_seq(virtual_runtime, ask, autojump_clock):
    session = await virtual_runtime.session("test")
    await (await session.spawn(give, 1)).result()
    slow = await session.spawn(trio.sleep, 5)
    await trio.sleep(1)
    visit = (await ask(get_overview())).seq
    await session.wait(slow, await session.map(fail, range(300)))

    seen = await ask(get_overview(since=visit))
    jobs = {each.status: each.count for each in seen.since if each.kind == "job"}
    assert (jobs, seen.since_pruned) == ({"failed": 300, "succeeded": 1}, False)
    assert (seen.attention_total, len(seen.attention)) == (300, 50)
    rows = await ask(list_rows(status="succeeded", changed_after=visit))
    assert [row.id for row in rows.rows] == [slow.id]
    assert (await ask(get_overview(since=seen.seq))).since == []
    assert (await ask(next_tick())).seq == seen.seq, "looking wrote an event"


async def test_a_timeline_shows_queueing_and_the_straggler(virtual, ask, autojump_clock):
    group = await virtual.map(trio.sleep, [2, 2, 2, 30, 2], limit=2)
    await group.wait()
    view = await ask(view_group(id=group.id))
    times = [(round(bar.started), round(bar.ended)) for bar in view.bars]
    assert times == [(0, 2), (0, 2), (2, 4), (2, 32), (4, 6)]
    assert [bar.node.id for bar in view.bars if bar.straggler] == ["job-4"]
    assert (round(view.span_s), round(view.median_s)) == (32, 2)


async def test_a_wait_shows_what_is_pending_and_who_won(virtual, ask, autojump_clock):
    slow, fast = await virtual.spawn(trio.sleep, 99), await virtual.spawn(trio.sleep, 1)
    wait = await virtual.create_wait(callboard.any_of(slow, fast), callboard.signal("go"))
    await trio.sleep(2)
    root = (await ask(view_wait(id=wait.id))).root
    race, signal = root.leaves
    assert (root.node.status, signal.node.status, signal.linked) == ("waiting", "pending", False)
    assert [(leaf.node.id, leaf.node.status, leaf.winner) for leaf in race.leaves] == [
        (slow.id, "pending", False),
        (fast.id, "succeeded", True),
    ]
    await virtual.signal("go", "by ops")
    for _ in range(2):  # Looking does not take delivery.
        root = (await ask(view_wait(id=wait.id))).root
        assert (root.node.status, root.leaves[1].node.detail) == ("ready", '"by ops"')


async def test_a_run_has_its_own_groups_as_phases(store):
    for labels in (["fetch", "build"], ["ship"]):
        async with callboard.open_runtime(store) as runtime:
            session = await runtime.session("test")
            for label in labels:
                await (await session.map(give, [1, 2], label=label)).wait()
            await (await session.spawn(give, 3)).result()
            first = await result_of(store, "page.run", id="run-1")
    assert [phase["label"] for phase in first["phases"]] == ["fetch", "build"]
    assert first["node"]["status"] == "finished"
    assert [job["id"] for job in first["jobs"]] == ["job-5"]


@dataclass
class Point:
    x: int


class Model(pydantic.BaseModel):
    name: str


Pair = namedtuple("Pair", "a b")
Mood = enum.Enum("Mood", "calm")


async def test_a_result_is_shown_as_text(virtual, ask, autojump_clock):
    for value, shown in [
        ({"a": 1}, '{\n  "a": 1\n}'),
        ({1: (2, b"x")}, "{1: (2, b'x')}"),
        ([Point(1), Model(name="m")], "[Point(x=1), Model(name='m')]"),
        ([Pair(1, 2), Mood.calm], "[Pair(1, 2), Mood(1)]"),
        ([date(2020, 1, 2)], '[date("2020-01-02")]'),
        ((2**70, float("inf"), "\ud800"), f"({2**70}, inf, '\\ud800')"),
        ("x" * 300_000, '"' + "x" * 19_998 + "…"),
    ]:
        await (job := await virtual.spawn(give, value)).result()
        assert (await ask(view_job(id=job.id))).result == shown


@pytest.mark.parametrize("stored", ['{"$callboard":[]}', '{"$callboard":["a",1,2]}'])
def test_a_value_that_a_client_made_up_is_shown_as_stored(stored):
    assert values.preview(stored) == stored


async def test_a_search_goes_on_from_where_it_stopped(virtual, ask, autojump_clock):
    await (await virtual.map(fail, range(450))).wait()
    found, page = [], None
    while page is None or page.before:
        page = await ask(search_store(text="BAD Magic", limit=200, before=page and page.before))
        found += [(hit.node.id, hit.where) for hit in page.hits]
    assert found == [(f"job-{n}", "error") for n in range(450, 0, -1)]


async def test_settings_last_and_a_stale_save_is_refused(store):
    dark, save = {"theme": "dark", "hidden": ["graph"]}, "page.save_settings"
    async with callboard.open_runtime(store) as runtime:
        assert (await result_of(store, save, revision=0, preferences=dark))["revision"] == 1
        error = (await reply_to(store, save, revision=0, preferences={}))["error"]
        assert error["code"] == "stale" and "at revision 1, not 0" in error["message"]
        await runtime.prune()
    async with callboard.open_runtime(store):
        saved = (await result_of(store, "page.tick"))["settings"]
    assert saved["revision"] == 1 and saved["preferences"].items() >= dark.items()


async def test_a_large_stored_wait_is_skimmed_and_never_stale(store):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        group = await session.map(give, range(1500))
        wait = await session.create_wait([f"job-{n + 1}" for n in range(1500)], detach=True)
        await soon(lambda: has_status(wait, "ready"))
    with Store.own(store) as held:
        async with open_owner(held, FEATURES) as owner:
            core = await owner.core()
            seen = skim(core, Entity, [wait.id, "job-7", "wait-9", group.id])
            assert [each.id for each in seen] == [wait.id, "job-7", group.id]
            assert (seen[0].status, seen[0].ok) == ("ready", True) and len(seen[0].settled) < 1500
            assert len(core.entities.get(Wait, wait.id).settled) == 1500
            await owner.call(await_wait(wait=wait.id))
            assert skim(core, Wait, [wait.id])[0].status == "resumed"


async def has_status(wait, status):
    return (await wait.info()).status == status


async def test_counts_of_stored_jobs_are_exact_for_a_range_and_for_a_scattering(store):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        await session.wait([await session.spawn(give if n % 3 else fail, n) for n in range(9)])
    with Store.own(store) as held:
        async with open_owner(held, FEATURES) as owner:
            core = await owner.core()
            assert core.count(Job) == {"failed": 3, "succeeded": 6}
            for numbers in ([], [1], [2, 3, 4], [1, 5, 7], [9, 10]):
                statuses = ["failed" if n % 3 == 1 else "succeeded" for n in numbers if n < 10]
                assert core.entities.count(Job, [f"job-{n}" for n in numbers]) == Counter(statuses)
