from functools import partial

import pytest
import trio

import callboard
from callboard.models import call
from tests.agents.scripting import asking, texts
from tests.teams.members import Crew, blocked_on, in_turn, seated, settle, team_of, worker

MOST_RELEASES = 5  # As the manual says.


async def slow_worker(prompt):
    await trio.sleep(10)
    return worker(prompt)


def wait_for(*ids, **options):
    return call("wait_create", ids=list(ids), **options)


async def notices(session):
    return [each.text for each in await session.inbox() if each.origin == "runtime"]


@pytest.mark.parametrize("tickets", [1, 2])
async def test_each_ready_ticket_wakes_one_idle_member(virtual, autojump_clock, tickets):
    team = await team_of(virtual, crew := Crew(slow_worker), "a", "b", "c")
    crew.turns.clear()
    await settle()
    assert not crew.turns
    await team.add_all({"subject": "paint"} for _ in range(tickets))
    await settle()
    assert len(crew.turns) == tickets
    assert (await team.info()).counts["done"] == tickets


async def test_a_member_that_waits_for_a_ticket_is_the_only_one_woken(virtual, autojump_clock):
    def patient(prompt):
        return wait_for("ready:t") if len(prompt.messages) == 1 else slow_worker(prompt)

    team = await team_of(virtual, crew := Crew(worker, b=patient), "a", "b")
    crew.turns.clear()
    ticket = await team.add("paint")
    await settle()
    assert (list(crew.turns), (await team.ticket(ticket)).status) == (["b"], "done")


async def test_a_ticket_that_one_member_ignores_goes_to_the_next(virtual, autojump_clock):
    team = await team_of(virtual, crew := Crew(b=worker), "a", "b")
    ticket = await team.add("paint")
    await settle()
    assert (crew.turns["a"], (await team.ticket(ticket)).holder) == (2, "b")


async def test_a_member_that_stops_after_each_ticket_is_woken_for_the_next(virtual, autojump_clock):
    team = await team_of(virtual, Crew(worker), "a")
    await team.add_all({"subject": "paint"} for _ in range(3))
    await settle()
    assert (await team.info()).counts["done"] == 3


@pytest.mark.parametrize("members", [2, MOST_RELEASES + 2])
async def test_a_ticket_that_nobody_can_do_stops_waking_them(virtual, autojump_clock, members):
    team = await team_of(virtual, Crew(partial(worker, finish="release")), *"abcdefg"[:members])
    ticket = await team.add("square the circle")
    await settle()
    assert (await team.ticket(ticket)).lease == min(members, MOST_RELEASES)
    await team.edit(ticket.id, subject="draw a circle")
    await settle()
    assert (await team.ticket(ticket)).lease == 2 * min(members, MOST_RELEASES)


async def test_a_ticket_given_while_nobody_runs_the_lead_wakes_its_holder_later(
    virtual_runtime, virtual, autojump_clock
):
    start = call("team", action="start", member="a", text="begin")
    crew = Crew(test=in_turn(call("team", action="create", name="t"), start))
    await virtual.ask(crew.agent(), "go")
    team = await virtual_runtime.team("t")
    await team.reassign(await team.add("paint"), "a")
    await settle()
    assert crew.turns["a"] == 1
    await virtual.host(crew.agent())
    await trio.sleep(3)
    assert crew.turns["a"] == 2


async def test_the_lead_is_told_of_a_deadlock_once(virtual, autojump_clock):
    def crossed(mine, other):
        return in_turn(call("ticket", action="claim", ticket_id=mine), wait_for(other))

    setup = [
        call("team", action="create", name="t"),
        *(call("ticket", action="create", subject=name) for name in "ab"),
        *(call("team", action="start", member=name, text="begin") for name in "ab"),
    ]
    crew = Crew(
        test=in_turn(*setup, wait_for("board:t")),
        a=crossed("ticket-1", "ticket-2"),
        b=crossed("ticket-2", "ticket-1"),
    )
    async with asking(virtual, crew.agent()) as end:
        await settle()
        (told,) = texts(await virtual.transcript(), sender="runtime")
        assert told.splitlines()[1:] == [
            "- lead waits for board:t, job-1, job-2",
            "- a waits for ticket-2, and holds ticket-1",
            "- b waits for ticket-1, and holds ticket-2",
        ]
        assert crew.turns["test"] == len(setup) + 2
        end.cancel()


async def test_deleting_the_schedule_that_could_wake_a_team_leaves_a_deadlock(
    virtual_runtime, autojump_clock
):
    [(lead, team)] = await seated(virtual_runtime)
    await team.add("paint")
    schedule = await lead.schedule(prompt="look", after=86_400)
    async with blocked_on(await lead.create_wait(team.finished)):
        await settle()
        snapshot = await virtual_runtime.snapshot()
        assert [each.deadlock for each in snapshot.teams] == [None]
        assert [each.id for each in snapshot.schedules] == [schedule.id]
        await schedule.delete()
        await settle()
        assert "lead waits for board:t" in (await team.info()).deadlock


async def test_a_top_agents_claim_ends_with_its_process(store):
    async with callboard.open_runtime(store) as runtime:
        [(lead, team)] = await seated(runtime)
        await team.add("paint")
        await lead.ask(Crew(boss=in_turn(call("ticket", action="claim"))).agent(), "go")
        assert (await team.ticket("ticket-1")).status == "claimed"
    async with callboard.open_runtime(store) as runtime:
        ticket = await (await runtime.team("t")).ticket("ticket-1")
        assert (ticket.status, ticket.history[-1].what) == ("ready", "lapsed")


async def test_a_deadlock_begins_when_the_last_way_out_ends_and_passes_with_the_waits(
    virtual_runtime, autojump_clock
):
    (lead, team), (ann, hers) = await seated(virtual_runtime, "ann")
    ticket = await hers.claim(await team.add("paint"))
    waits = [
        await lead.create_wait(team.finished),
        await ann.create_wait(ticket, callboard.timer(1000)),
    ]
    async with blocked_on(*waits):
        await settle()
        assert await notices(lead) == []
        await settle()
        assert len(await notices(lead)) == 1
        assert "ann waits for ticket-1" in (await team.info()).deadlock
    await settle()
    assert (await team.info()).deadlock is None


@pytest.mark.parametrize(
    "way_out", ["script", "asked", "time-out", "signal", "job", "other team", "schedule", "task"]
)
async def test_there_is_no_deadlock_while_there_is_a_way_out(
    virtual_runtime, autojump_clock, way_out
):
    (lead, team), (ann, hers) = await seated(virtual_runtime, "ann")
    ticket = await hers.claim(await team.add("paint"))
    await lead.call("wait_create", {"ids": ["board:t"]})
    with trio.move_on_after(600):
        match way_out:
            case "asked":
                await ann.ask(Crew().agent(), "which colour?")
            case "time-out":
                await ann.wait(ticket, timeout=3600)
            case "signal":
                await ann.wait(ticket, callboard.signal("go"), mode="any")
            case "job":
                await ann.spawn(trio.sleep, 3600)
                await ann.wait(ticket)
            case "other team":
                other = await (await virtual_runtime.session("other")).create_team("u")
                await ann.wait(await other.add("mix"), other.finished)
            case "schedule":
                await ann.schedule(prompt="look again", after=3600)
                await ann.wait(ticket)
            case "task":
                await hers.next_ticket()
        await trio.sleep_forever()
    assert await notices(lead) == []


async def test_a_member_that_waits_for_a_slot_is_not_stuck(virtual, autojump_clock):
    async def hog(prompt):
        await trio.sleep(3600)

    crew = Crew(worker, hog=hog)
    team = await team_of(virtual, crew, agent=crew.agent(budget=callboard.Budget(concurrency=1)))
    for name in "ab":
        await team.start(name, "begin")
    await settle()
    await virtual.call("subagent_start", {"prompt": "think", "name": "hog"})
    await settle()
    await team.add("paint")
    await virtual.call("wait_create", {"ids": ["board:t"]})
    await settle()
    assert (await team.info()).deadlock is None
    assert [each.unread for each in (await team.info()).members] == [0, 1, 0]


async def test_a_member_that_keeps_taking_what_it_gave_up_is_not_woken_for_ever(
    virtual, autojump_clock
):
    def stubborn(prompt):
        return worker(prompt, finish="release") if crew.turns["a"] < 100 else "idle"

    team = await team_of(virtual, crew := Crew(a=stubborn), "a")
    await team.add_all([{"subject": "Too hard"}, {"subject": "Easy"}])
    await settle()
    assert crew.turns["a"] < 20
    assert (
        "Claim ticket-2 with"
        in texts(await (await virtual.child("a")).transcript(), sender="runtime")[-1]
    )
