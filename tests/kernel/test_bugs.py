"""A bug in one feature's step, beside real jobs, waits and an agent."""

import itertools
import sqlite3
from contextlib import asynccontextmanager

import pytest
import trio
from attrs import define, frozen

import callboard
from callboard import CallboardError
from callboard.client.client import open_client
from callboard.client.feed.server import open_feed
from callboard.client.runtime import Runtime
from callboard.features import FEATURES
from callboard.jobs.events import JobEnded, JobProgressed, JobStarted
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.events import Crash, Entity, Event, Listing
from callboard.kernel.feature import Feature, Service
from callboard.kernel.operations import operation
from callboard.kernel.owner import open_owner
from callboard.kernel.secrets import Hidden
from callboard.kernel.store import Store
from callboard.models import call
from callboard.waits import leaves
from callboard.waits.ops import send_signal
from tests.agents.scripting import agent_of, turn
from tests.support import soon


@frozen
class Lit(Event):
    tag = "fuse.lit"


@frozen
class Blown(Event):
    tag = "fuse.blown"


@define
class Fuse(Entity):
    kind = "fuse"
    events = (Lit, Blown)

    @classmethod
    def create(cls, event, seq, at):
        return cls(event.id)

    def apply(self, event, seq, at):
        pass

    def listing(self):
        return Listing(True, "lit")


def blow(core, id):
    core.emit(Blown(id))
    raise ZeroDivisionError("the toy's bug")


class Fuses(Service):
    """Each core lights every fuse again, so the bug comes back for as long as it is let."""

    def recover(self):
        for fuse in self.core.entities.live(Fuse):
            self.light(fuse.id)

    def light(self, id):
        self.core.alarms.set(1, lambda: blow(self.core, id))


@operation("fuse.trip")
def trip(core: Core) -> None:
    blow(core, core.emit(Lit(core.entities.new_id(Fuse))).id)


@operation("fuse.light")
def light(core: Core, *, hidden: Hidden = None) -> str:
    id = core.emit(Lit(core.entities.new_id(Fuse))).id
    core.service(Fuses).light(id)
    return id


@operation("fuse.watch")
async def watch(core: Core, *, fuse: str) -> None:
    await core.changed(fuse)


@operation("fuse.signal")
async def signal_then_linger(core: Core) -> str:
    def send() -> str:
        decided.append(send_signal.function(core, session="test", name="go"))
        return decided[-1]

    id = await core.decide(send)
    await trio.sleep(0.2)
    return id


@operation("fuse.act")
async def act(core: Core, *, once: str = "", unrepeatable: bool = False) -> int:
    if unrepeatable:
        await core.at_most_once()
    stamps.append(once)
    await trio.sleep(10)
    return len(stamps)


stamps, decided = [], []
TOY = Feature((Fuse,), (trip, light, watch, signal_then_linger, act), (Fuses,))


@asynccontextmanager
async def opened(path, *services):
    stamps.clear()
    decided.clear()
    with Store.own(path, serves=path is not None) as store:
        features = (*FEATURES, TOY, Feature((), (), services))
        async with open_owner(store, features) as owner, open_client(owner) as client:
            yield owner, Runtime(client)


async def meet_bug(owner):
    with pytest.raises(ZeroDivisionError):
        await owner.call(trip())


async def crashes(owner):
    core = await owner.core()
    await core.committed()
    return list(core.entities.scan(Crash, core.every(Crash)))


async def events(owner, tag):
    core = await owner.core()
    await core.committed()
    return [row for row in core.journal.events(0, core.seq, 1 << 20, 1 << 20) if tag in row[2]]


@pytest.mark.parametrize("over_the_feed", [False, True])
async def test_jobs_waits_and_an_agent_do_not_notice_another_calls_bug(store, over_the_feed):
    released, ends = trio.Event(), {}

    async def function():
        await released.wait()
        return 7

    def script(prompt):
        if turn(prompt) == 0:
            return [call("wait_create", ids=[command.id])]
        return prompt.messages[-1].text

    async def keep(name, pending, *args):
        ends[name] = await pending(*args)

    async def work(runtime):
        nonlocal command
        session = await runtime.session("test")
        command = await session.run("read line; echo $line", stdin=True)
        job = await session.spawn(function)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep, "function", job.result)
            nursery.start_soon(keep, "wait", session.wait, command, job)
            nursery.start_soon(keep, "agent", session.ask, agent_of(script), "go")
            core = await owner.core()
            await soon(lambda: core.entities.last_number("wait") >= 2)
            for _ in range(3):
                await meet_bug(owner)
            released.set()
            await command.write("hello\n")

    command = None
    async with opened(store) as (owner, runtime):
        if over_the_feed:
            async with open_feed(owner, None, daemon=False), callboard.connect(store) as attached:
                await work(attached)
        else:
            await work(runtime)
        assert [each.event.actor for each in await crashes(owner)] == ["operation fuse.trip"] * 3
        assert await events(owner, "fuse.lit") == []
    assert (ends["function"], ends["wait"].ok) == (7, True)
    assert f"{command.id} succeeded" in ends["agent"]


@pytest.mark.parametrize("once", [None, "the-token"])
@pytest.mark.parametrize("saved_first", [False, True])
async def test_a_decision_is_taken_once_whether_the_bug_drops_it_or_not(store, once, saved_first):
    async def innocent():
        assert await owner.call(signal_then_linger(), once) == "signal-1"

    async with opened(store) as (owner, runtime):
        await runtime.session("test")
        core = await owner.core()
        seq = core.seq
        async with trio.open_nursery() as nursery:
            if not saved_first:  # The next commit waits for a lock, so later steps stay unsaved.
                lock = sqlite3.connect(store / "journal.db")
                lock.execute("BEGIN IMMEDIATE")
                nursery.start_soon(runtime.session, "other")
                await soon(lambda: core.seq > seq and not core.batch.has_records)
                seq = core.seq
            nursery.start_soon(innocent)
            await soon(lambda: (core.saved_seq if saved_first else core.seq) > seq)
            await meet_bug(owner)
            if not saved_first:
                lock.close()
        assert (len(await events(owner, "signal.sent")), len(decided)) == (1, 2 - saved_first)


async def test_an_effect_outside_the_journal_has_one_stamp_and_one_reply(autojump_clock):
    async def send():
        replies.append(await owner.call(act(), "the-token"))

    replies = []
    async with opened(None) as (owner, _):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(send)
            nursery.start_soon(send)
            await trio.sleep(1)
            await meet_bug(owner)
        await send()
    assert (replies, len(stamps), len(set(stamps))) == ([2, 2, 2], 2, 1)


async def test_a_repeat_is_known_whatever_secrets_its_owner_has(autojump_clock, monkeypatch):
    async with opened(None) as (owner, _):
        for secret in ("the-first-owners-own", "the-second-owners-own"):
            monkeypatch.setenv("DEPLOY_TOKEN", secret)
            request = light.request.from_wire({})
            assert secret in request.hidden
            assert await owner.call(request, "the-token") == "fuse-1"


async def test_an_unrepeatable_effect_that_was_broken_off_is_not_done_again(store):
    request = act(unrepeatable=True)
    async with opened(store) as (owner, _), trio.open_nursery() as nursery:
        nursery.start_soon(owner.call, request, "the-token")
        await soon(lambda: stamps)
        nursery.cancel_scope.cancel()
    async with opened(store) as (owner, _):
        with pytest.raises(CallboardError, match="outcome is unknown"):
            await owner.call(request, "the-token")
    assert stamps == []


async def test_an_alarms_bug_is_met_twice_and_told_only_to_who_waits_on_it(autojump_clock):
    async def watcher(fuse):
        with pytest.raises(CallboardError, match=f"{fuse} cannot go on.*the toy's bug"):
            await owner.call(watch(fuse=fuse))

    async with opened(None) as (owner, runtime):
        session = await runtime.session("test")
        async with trio.open_nursery() as nursery:
            for _ in range(7):  # More than the alarms' actor has restarts.
                nursery.start_soon(watcher, await owner.call(light()))
            assert (await session.wait("timer:100")).ok
        core, before = await owner.core(), await crashes(owner)
        await trio.sleep(1000)
        assert (await owner.core(), await crashes(owner)) == (core, before)
        assert (
            sum("ZeroDivisionError: the toy's bug" in each.event.traceback for each in before) == 14
        )


async def refused(why, pending, *args):
    with pytest.raises(CallboardError, match=why):
        await pending(*args)


async def test_a_timer_that_fails_before_its_first_event_is_told_to_all_behind_it(
    autojump_clock, monkeypatch
):
    def arm(self, wait, leaf, settle):
        return whole(self, wait, leaf, (lambda _: 1 / 0) if leaf == "timer:13" else settle)

    whole = leaves.TimerLeaf.arm
    monkeypatch.setattr(leaves.TimerLeaf, "arm", arm)
    async with opened(None) as (owner, runtime):
        session, core = await runtime.session("test"), await owner.core()
        unlucky = await session.create_wait("timer:13")
        behind = await session.spawn(abs, -1, after=unlucky)
        why = f"{unlucky.id} cannot go on.*ZeroDivisionError"
        async with trio.open_nursery() as nursery:
            nursery.start_soon(refused, why, unlucky.outcome)
            nursery.start_soon(refused, why, behind.result)
            assert (await session.wait("timer:100")).ok
        await refused(why, session.wait, behind)
        assert await owner.core() is core


class Restless(Service):
    """Meets a bug in a reaction to the alarm that ends a job's pause between attempts."""

    def __init__(self, core):
        super().__init__(core)
        core.subscribe(JobStarted, lambda event: 1 / (core.entities.get(Job, event.id).attempt < 2))


async def test_a_stuck_member_is_told_to_who_waits_on_its_group(autojump_clock):
    async def invert(n):
        return 1 / n

    async def each_in_turn():
        return [job async for job in group.as_completed()]

    async with opened(None, Restless) as (_, runtime):
        session = await runtime.session("test")
        group = await session.map(invert, [1, 0], retries=1)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(refused, "job-2 cannot go on", group.wait)
            nursery.start_soon(refused, "job-2 cannot go on", each_in_turn)
        await group.cancel()


async def test_bugs_that_barring_does_not_stop_fail_pending_calls_until_they_end(autojump_clock):
    class Storm(Service):
        def recover(self):
            self.core.alarms.set(1, self.strike)

        def strike(self):
            if (n := next(strikes)) <= 20:  # Each on an entity of its own, so none is barred.
                blow(self.core, self.core.emit(Lit(f"fuse-{n}")).id)

    strikes = itertools.count(1)
    async with opened(None, Storm) as (owner, runtime):
        session = await runtime.session("test")
        await refused("reloaded its state.*the toy's bug", session.wait, "signal:never")
        assert len(await crashes(owner)) == 20
        assert (await session.wait("timer:100")).ok


def allergy(event_type, to):
    class Allergy(Service):
        def __init__(self, core):
            super().__init__(core)
            core.subscribe(event_type, lambda event: 1 / (not to(event)))

    return Allergy


async def test_a_bug_in_saving_one_jobs_end_fails_only_that_job(autojump_clock):
    async def work(n):
        calls.append(n)
        return n

    calls = []
    to_its_result = allergy(JobEnded, lambda end: (end.id, end.status) == ("job-2", "succeeded"))
    async with opened(None, to_its_result) as (_, runtime):
        group = await (await runtime.session("test")).map(work, [1, 2, 3])
        first, second, third = await group.results(return_exceptions=True)
    assert (first, third, sorted(calls)) == (1, 3, [1, 2, 3])
    assert "Its end could not be saved" in str(second) and "ZeroDivisionError" in str(second)


async def test_a_bug_in_saving_progress_costs_only_the_progress(autojump_clock):
    async def work():
        for n in range(20):
            callboard.current_job().progress(n)
            await trio.sleep(1)
        return "done"

    async with opened(None, allergy(JobProgressed, lambda _: True)) as (_, runtime):
        assert await (await (await runtime.session("test")).spawn(work)).result() == "done"


async def test_a_report_that_is_always_refused_ends_the_block_and_does_not_hang(store, monkeypatch):
    monkeypatch.setattr("callboard.jobs.service.CANCEL_PATIENCE_S", 0.1)  # Nobody is left to obey.
    to_any_end = allergy(JobEnded, lambda end: end.status in ("succeeded", "failed"))
    async with opened(store, to_any_end) as (owner, _), open_feed(owner, None, daemon=False):
        with pytest.raises(CallboardError, match="ZeroDivisionError"):
            async with callboard.connect(store) as runtime:
                session = await runtime.session("test")
                await (await session.spawn(abs, -1)).result()
