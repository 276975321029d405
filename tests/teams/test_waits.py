import pytest
import trio
from trio.testing import wait_all_tasks_blocked

import callboard
from callboard import NotFoundError
from tests.teams.members import blocked_on


@pytest.fixture
async def team(virtual):
    return await virtual.create_team("t")


async def finish(team, ticket, result=""):
    await team.complete(await team.claim(ticket), result)


def ends(outcome):
    return {each.leaf: (each.status, each.ok) for each in outcome.leaves}


async def test_a_ticket_mixes_with_jobs_and_gives_its_result(virtual, team, autojump_clock):
    ticket, job = await team.add("a"), await virtual.spawn(trio.sleep, 3600)
    wait = await virtual.create_wait(ticket, job, mode="any")
    await team.release(await team.claim(ticket))
    await finish(team, ticket, "42")
    outcome = await wait.outcome()
    assert (outcome.ok, outcome.winner, outcome.pending) == (True, ticket.id, [job.id])
    assert outcome.leaves[0].value == "42"


async def test_a_deleted_ticket_fails_its_waits(virtual, team, autojump_clock):
    ticket = await team.add("a")
    wait = await virtual.create_wait(ticket)
    await team.delete(ticket)
    for outcome in (await wait.outcome(), await virtual.wait(ticket)):
        assert (outcome.ok, ends(outcome)) == (False, {ticket.id: ("deleted", False)})


async def test_asking_again_joins_a_wait_until_its_ticket_is_reopened(
    virtual, team, autojump_clock
):
    ticket = await team.add("a")
    wait = await virtual.create_wait(ticket, key="k")
    await finish(team, ticket)
    assert (await virtual.create_wait(ticket, key="k")).id == wait.id
    await team.reopen(ticket.id)
    again = await virtual.create_wait(ticket, key="k")
    await team.delete(ticket.id)
    assert ((await wait.outcome()).ok, (await again.outcome()).ok) == (True, False)


async def test_a_ready_ticket_settles_one_wait_and_a_finished_board_the_rest(
    virtual, team, autojump_clock
):
    a = await team.claim(await team.add("a"))
    b = await team.add("b", blocked_by=a)
    first, second = [await (await virtual.child(name)).create_wait(team.ready) for name in "xy"]
    await team.complete(a)
    await finish(team, b)
    assert ends(await first.outcome()) == {"ready:t": ("ready", True)}
    assert ends(await second.outcome()) == {"ready:t": ("finished", False)}


async def test_a_ready_ticket_that_is_left_lying_goes_to_the_next_wait(
    virtual, team, autojump_clock
):
    waits = [await (await virtual.child(name)).create_wait(team.ready, timeout=60) for name in "xy"]
    await team.add("a")
    assert [(await wait.outcome()).ok for wait in waits] == [True, True]


async def test_an_assignment_settles_its_members_wait_for_a_ready_ticket(
    virtual, team, autojump_clock
):
    held, ann = await team.claim(await team.add("a")), await virtual.child("ann")
    await ann.join("t")
    others, hers = [await each.create_wait(team.ready, timeout=60) for each in (virtual, ann)]
    await team.reassign(held, "ann")
    assert (await hers.outcome()).ok
    assert (await others.outcome()).timed_out


async def test_a_board_is_finished_when_nothing_is_open_or_claimed(virtual, team, autojump_clock):
    assert (await virtual.wait(team.finished)).ok
    a, b = await team.add("a"), await team.add("b")
    await team.claim(a)
    await team.delete(b)
    assert (await virtual.wait(team.finished, timeout=60)).timed_out
    wait = await virtual.create_wait(team.finished)
    await team.complete(a)
    assert (await wait.outcome()).ok
    assert await team.next_ticket() is None


async def test_disbanding_fails_every_wait_on_the_team(virtual, team, autojump_clock):
    ticket, got = await team.claim(await team.add("a")), []
    wait = await virtual.create_wait(ticket, team.ready, team.finished)

    async def work():
        got.append(await team.next_ticket())

    async with trio.open_nursery() as nursery:
        nursery.start_soon(work)
        await wait_all_tasks_blocked()
        await team.disband()
    assert got == [None]
    assert ends(await wait.outcome()) == {
        ticket.id: ("deleted", False),
        "ready:t": ("disbanded", False),
        "board:t": ("disbanded", False),
    }


@pytest.mark.parametrize(
    ("leaf", "cause"),
    [("ticket-9", "no ticket-9"), ("ready:u", "teams are: t"), ("board:", "teams are: t")],
)
async def test_a_leaf_that_names_nothing_is_refused(virtual, team, leaf, cause, autojump_clock):
    with pytest.raises(NotFoundError, match=cause):
        await virtual.wait(leaf)


async def test_a_script_that_works_with_a_wait_open_is_not_deadlocked(
    virtual, team, autojump_clock
):
    ticket, _ = await team.claim(await team.add("a")), await team.add("nobody's")
    async with blocked_on(await virtual.create_wait(team.finished)):
        await trio.sleep(600)
        assert (await team.info()).deadlock is None
        await team.complete(ticket)
        await trio.sleep(600)
        assert "lead waits for board:t" in (await team.info()).deadlock


async def test_a_script_is_deadlocked_only_while_it_is_blocked_on_its_wait(
    virtual, team, autojump_clock
):
    wait = await virtual.create_wait(await team.add("nobody's"))
    await trio.sleep(600)
    assert (await team.info()).deadlock is None
    async with blocked_on(wait):
        await trio.sleep(600)
        assert "lead waits for ticket-1" in (await team.info()).deadlock
    await trio.sleep(600)
    assert (await team.info()).deadlock is None


async def test_a_script_that_is_blocked_for_its_next_ticket_can_be_deadlocked(
    virtual, team, autojump_clock
):
    ann = await virtual.child("ann")
    held = await (await ann.join("t")).claim(await team.add("a"))
    async with blocked_on(await ann.create_wait(held)):
        with trio.move_on_after(600):
            await team.next_ticket()
        assert "lead waits for ready:t" in (await team.info()).deadlock


async def test_outside_loops_that_sleep_on_each_others_tickets_are_deadlocked(
    virtual, team, autojump_clock
):
    ann = await virtual.child("ann")
    mine = await team.claim(await team.add("a"))
    hers = await (await ann.join("t")).claim(await team.add("b"))
    await virtual.call("wait_create", {"ids": [hers.id]})
    await ann.call("wait_create", {"ids": [mine.id]})
    await trio.sleep(600)
    assert "ann waits for ticket-1, and holds ticket-2" in (await team.info()).deadlock


async def test_waits_on_a_board_outlive_the_runtime(store):
    async with callboard.open_runtime(store, serve=False) as runtime:
        session = await runtime.session("lead")
        team = await session.create_team("t")
        a = await team.claim(await team.add("a"), detach=True)
        b = await team.add("b", blocked_by=a)
        made = await session.call("wait_create", {"ids": [b.id, team.ready, team.finished]})
    async with callboard.open_runtime(store, serve=False) as runtime:
        session = await runtime.session("lead")
        team = await session.join("t")
        await team.complete(a)
        await finish(team, b)
        assert (await session.wait(made.data["wait"], timeout=30)).ok
