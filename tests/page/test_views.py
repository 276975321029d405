"""What the runtime derives for the page."""

import enum
from collections import namedtuple
from dataclasses import dataclass
from datetime import date

import pydantic
import pytest
import trio

import callboard
from tests import feed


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
    seen = await ask("page.overview")
    assert concerns(seen) == [(late.id, "error"), (failed.id, "error")]
    assert "bad magic" in seen.attention[1].reason

    dismissed = [seen.attention[1].key]
    assert concerns(await ask("page.overview", dismissed=dismissed)) == [(late.id, "error")]
    assert (await ask("page.overview", dismissed_upto=seen.seq)).attention_total == 0
    await failed.retry()
    await virtual.wait(failed)
    assert (await ask("page.overview", dismissed=dismissed)).attention_total == 2
    assert concerns(await ask("page.overview", dismissed_upto=seen.seq)) == [(failed.id, "error")]


async def test_a_job_is_a_warning_once_it_has_been_silent_for_long(virtual, ask, autojump_clock):
    silent = await virtual.spawn(trio.sleep, 1000)
    await virtual.map(trio.sleep, [1000] * 2, limit=1)
    await trio.sleep(299)
    assert (await ask("page.overview")).attention == []
    await trio.sleep(62)
    seen = await ask("page.overview")
    assert sorted(concerns(seen)) == [(silent.id, "warning"), ("job-2", "warning")]  # Not job-3.
    assert seen.attention[0].reason == "no output or progress for 6 minutes"
    await trio.sleep(60)
    assert not (await ask("page.overview", dismissed=[c.key for c in seen.attention])).attention


async def test_since_counts_all_that_changed_after_a_seq(virtual_runtime, ask, autojump_clock):
    session = await virtual_runtime.session("test")
    await (await session.spawn(give, 1)).result()
    slow = await session.spawn(trio.sleep, 5)
    await trio.sleep(1)
    visit = (await ask("page.overview")).seq
    await session.wait(slow, await session.map(fail, range(300)))

    seen = await ask("page.overview", since=visit)
    jobs = {each.status: each.count for each in seen.since if each.kind == "job"}
    assert (jobs, seen.since_pruned) == ({"failed": 300, "succeeded": 1}, False)
    assert (seen.attention_total, len(seen.attention)) == (300, 50)
    rows = await ask("page.rows", status="succeeded", changed_after=visit)
    assert [row.id for row in rows.rows] == [slow.id]
    assert (await ask("page.overview", since=seen.seq)).since == []
    assert (await ask("page.tick")).seq == seen.seq, "looking wrote an event"


async def test_a_timeline_shows_queueing_and_the_straggler(virtual, ask, autojump_clock):
    group = await virtual.map(trio.sleep, [2, 2, 2, 30, 2], limit=2)
    await group.wait()
    view = await ask("page.group", id=group.id)
    times = [(round(bar.started), round(bar.ended)) for bar in view.bars]
    assert times == [(0, 2), (0, 2), (2, 4), (2, 32), (4, 6)]
    assert [bar.node.id for bar in view.bars if bar.straggler] == ["job-4"]
    assert (round(view.span_s), round(view.median_s)) == (32, 2)


async def test_a_wait_shows_what_is_pending_and_who_won(virtual, ask, autojump_clock):
    slow, fast = await virtual.spawn(trio.sleep, 99), await virtual.spawn(trio.sleep, 1)
    wait = await virtual.create_wait(callboard.any_of(slow, fast), callboard.signal("go"))
    await trio.sleep(2)
    root = (await ask("page.wait", id=wait.id)).root
    race, signal = root.leaves
    assert (root.node.status, signal.node.status, signal.linked) == ("waiting", "pending", False)
    assert [(leaf.node.id, leaf.node.status, leaf.winner) for leaf in race.leaves] == [
        (slow.id, "pending", False),
        (fast.id, "succeeded", True),
    ]
    await virtual.signal("go", "by ops")
    for _ in range(2):  # Looking does not take delivery.
        root = (await ask("page.wait", id=wait.id)).root
        assert (root.node.status, root.leaves[1].node.detail) == ("ready", '"by ops"')


async def test_a_run_has_its_own_groups_as_phases(store):
    for labels in (["fetch", "build"], ["ship"]):
        async with callboard.open_runtime(store) as runtime:
            session = await runtime.session("test")
            for label in labels:
                await (await session.map(give, [1, 2], label=label)).wait()
            await (await session.spawn(give, 3)).result()
            first = await feed.ask(runtime, "page.run", id="run-1")
    assert [phase.label for phase in first.phases] == ["fetch", "build"]
    assert (first.node.status, [job.id for job in first.jobs]) == ("ended", ["job-5"])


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
        assert (await ask("page.job", id=job.id)).result == shown


async def test_a_search_goes_on_from_where_it_stopped(virtual, ask, autojump_clock):
    await (await virtual.map(fail, range(450))).wait()
    found, page = [], None
    while page is None or page.before:
        page = await ask("store.search", text="BAD Magic", limit=200, before=page and page.before)
        found += [(hit.node.id, hit.where) for hit in page.hits]
    assert found == [(f"job-{n}", "error") for n in range(450, 0, -1)]


async def test_settings_last_and_a_stale_save_is_refused(store):
    dark = {"theme": "dark", "hidden": ["graph"]}
    async with callboard.open_runtime(store) as runtime:
        defaults = (await feed.ask(runtime, "page.tick")).settings.preferences
        saved = await feed.ask(runtime, "page.save_settings", revision=0, preferences=dark)
        assert saved.revision == 1
        with pytest.raises(feed.RefusedError, match=r"^stale: .*at revision 1, not 0"):
            await feed.ask(runtime, "page.save_settings", revision=0, preferences={})
        await runtime.prune()
    async with callboard.open_runtime(store) as runtime:
        saved = (await feed.ask(runtime, "page.tick")).settings
    assert (saved.revision, saved.preferences) == (1, defaults | dark)
