from collections import Counter
from contextlib import suppress

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

import callboard
import callboard.sync
from callboard import CallboardError, InvalidInputError, KeyConflictError, NotFoundError, StaleError
from tests.support import run_script


@pytest.fixture
async def lead(virtual):
    return await virtual.create_team("t")


@pytest.fixture
async def ann(virtual_runtime, lead):
    return await (await virtual_runtime.session("ann")).join("t")


@pytest.fixture
async def bob(virtual_runtime, lead):
    return await (await virtual_runtime.session("bob")).join("t")


def story(ticket):
    return [(entry.by, entry.what, entry.text) for entry in ticket.history]


async def test_a_ticket_records_every_action(runtime, session):
    lead, ann = await session.create_team("t"), await (await runtime.session("ann")).join("t")
    person = await runtime.team("t")
    made = await person.add("Fix\n  it", "In full", scopes="src/", key="fix")
    assert (made.subject, made.status, made.scopes) == ("Fix it", "ready", ["src"])

    await ann.claim("fix")
    await ann.note(made, "half done")
    await ann.release(made, "stuck")
    await lead.edit("fix", description="Shorter")
    await lead.reassign("fix", "ann")
    done = await ann.complete(made, "fixed")
    assert (done.status, done.holder, done.result) == ("done", "ann", "fixed")
    again = await lead.reopen(done, "not quite")
    assert (again.status, again.holder, again.result) == ("ready", None, None)
    gone = await person.delete(again)

    assert story(gone) == [
        (None, "created", ""), ("ann", "claimed", ""), ("ann", "noted", "half done"),
        ("ann", "released", "stuck"), ("lead", "edited", ""), ("lead", "assigned", "ann"),
        ("ann", "completed", ""), ("lead", "reopened", "not quite"), (None, "deleted", ""),
    ]  # fmt: skip
    assert (gone.revision, gone.subject, gone.description) == (9, "Fix it", "Shorter")
    assert (await lead.tickets(), await lead.tickets("deleted")) == ([], [gone])


async def test_a_stale_revision_is_refused_with_the_ticket_as_it_is(lead, ann, autojump_clock):
    seen = await lead.add("old")
    now = await ann.edit(seen, subject="new")
    for change in (
        lambda: lead.edit(seen, subject="mine"),
        lambda: lead.reassign(seen, "ann"),
        lambda: lead.delete(seen),
    ):
        with pytest.raises(StaleError, match=r"ticket-1 \[ready; revision 2\] new"):
            await change()
    assert await lead.ticket(seen) == now


async def test_only_its_holder_completes_a_ticket_and_only_the_lead_overrules(
    lead, ann, bob, autojump_clock
):
    held = await ann.claim(await lead.add("a"))
    for change in (bob.claim, bob.complete, bob.release, bob.delete, lead.complete):
        with pytest.raises(StaleError, match="claimed by ann"):
            await change(held)
    with pytest.raises(CallboardError, match="Only the lead"):
        await bob.reassign(held, "bob")
    with pytest.raises(StaleError, match="give its revision"):
        await lead.reassign(held.id, "bob")
    assert await ann.claim(held) == held
    assert (await lead.reassign(held, "bob")).holder == "bob"
    with pytest.raises(StaleError, match="claimed by bob"):
        await ann.complete(held.id)


async def test_a_ticket_is_blocked_until_all_that_it_needs_is_done(lead, ann, autojump_clock):
    a, b = await lead.add_all([{"subject": "a"}, {"subject": "b", "key": "b"}])
    [c] = await lead.add_all([{"subject": "c", "blocked_by": [a, "b"]}])
    await ann.complete(await ann.claim(a))
    with pytest.raises(StaleError, match="blocked on ticket-2"):
        await ann.claim(c)
    with pytest.raises(CallboardError, match="blocked on ticket-2"):
        await lead.reassign(c.id, "ann")
    with pytest.raises(CallboardError, match="ticket-3 cannot do without ticket-2"):
        await lead.delete(b)
    await ann.complete(await ann.claim_next())
    assert (await ann.claim_next()).id == c.id

    with pytest.raises(CallboardError, match="ticket-3 depends on ticket-1"):
        await lead.reopen(a.id)
    with pytest.raises(CallboardError, match="cannot be blocked"):
        await lead.edit(c.id, blocked_by=await lead.add("d"))
    await ann.release(c)
    await lead.reopen(a.id)
    assert (await lead.ticket(c)).waiting_on == [a.id]


async def test_a_cycle_is_refused_even_through_done_tickets(lead, autojump_clock):
    a = await lead.add("a")
    b = await lead.add("b", blocked_by=a)
    c = await lead.add("c", blocked_by=b)
    for ticket in (a, b):
        await lead.complete(await lead.claim(ticket))
    await lead.reopen(a.id)
    with pytest.raises(InvalidInputError, match="1 needs ticket-3 needs ticket-2 needs ticket-1"):
        await lead.edit(a.id, blocked_by=c)
    with pytest.raises(InvalidInputError, match="ticket-1 needs ticket-1"):
        await lead.edit(a.id, blocked_by=a)
    assert (await lead.ticket(a)).blocked_by == []


@pytest.mark.parametrize(
    ("theirs", "mine", "warns"),
    [
        ("src", "./src/a.py", True),
        ("src/a.py", "src/", True),
        ("src", ".", True),
        ("src", "src2", False),
        ("src/a.py", "src/b.py", False),
    ],
)
async def test_scopes_that_overlap_warn_and_do_not_refuse(
    lead, ann, theirs, mine, warns, autojump_clock
):
    assert (await ann.claim(await lead.add("a", scopes=theirs))).warnings == []
    claimed = await lead.claim(await lead.add("b", scopes=mine))
    assert claimed.warnings == [f"ticket-1, which ann holds, also writes to {theirs}."] * warns


async def test_a_key_stands_for_one_ticket_until_it_is_deleted(lead, autojump_clock):
    first = await lead.add("a", key="k")
    edited = await lead.edit(first, subject="renamed")
    assert await lead.add("a", key="k") == edited
    with pytest.raises(KeyConflictError, match="already names ticket-1"):
        await lead.add("something else", key="k")
    await lead.delete("k")
    assert (await lead.add("something else", key="k")).id == (await lead.ticket("k")).id != first.id


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"subject": " "}, "subject"),
        ({"subject": "\0"}, "subject"),
        ({"subject": "x" * 201}, "200"),
        ({"subject": "x", "description": "x" * 16_385}, "16384"),
        ({"subject": "x", "description": "\ud800"}, "description"),
        ({"subject": "x", "blocked_by": "nope"}, "no ticket 'nope'.*are: ticket-1"),
        ({"subject": "x", "blocked_by": "ticket-" + "9" * 30}, "no ticket"),
        ({"subject": "x", "key": "good"}, "given twice"),
        ({"subject": "x", "key": "ticket-7"}, "like an id"),
        ({"subject": "x", "owner": "ann"}, "owner"),
        ("x", "tickets"),
    ],
)
async def test_one_bad_ticket_stores_none_of_its_batch(lead, bad, cause, autojump_clock):
    before = [await lead.add("a")]
    with pytest.raises((InvalidInputError, NotFoundError), match=cause):
        await lead.add_all([{"subject": "good", "key": "good"}, bad])
    assert await lead.tickets() == before


async def test_a_change_that_makes_no_sense_names_the_cause(virtual_runtime, lead, autojump_clock):
    ticket = await lead.add("a")
    other = await (await virtual_runtime.session("other")).create_team("u")
    for change, cause in [
        (lambda: other.claim(ticket), "u has no ticket 'ticket-1'"),
        (lambda: lead.reassign(ticket, "eve"), "members are: lead"),
        (lambda: lead.complete(ticket), "must be claimed"),
        (lambda: lead.reopen(ticket), "must be done"),
        (lambda: lead.note(ticket, " "), "text of the note"),
        (lambda: lead.edit(ticket), "something to change"),
        ((await virtual_runtime.team("t")).claim_next, "Only a member"),
    ]:
        with pytest.raises(CallboardError, match=cause):
            await change()
    assert await lead.ticket(ticket) == ticket


async def test_text_given_with_another_action_is_kept_or_refused(virtual, lead, autojump_clock):
    held = await lead.claim(await lead.add("a"))
    call = {"ticket_id": held.id, "result": "42", "note": "mind the gap"}
    refused = await virtual.call("ticket", call | {"action": "release"})
    assert refused.is_error
    assert "result goes with the action complete" in refused.text
    await virtual.call("ticket", call | {"action": "complete"})
    done = await lead.ticket(held)
    assert (done.result, story(done)[-1]) == ("42", ("lead", "noted", "mind the gap"))


async def test_a_listing_goes_past_one_page(lead, ann, autojump_clock):
    made = await lead.add_all({"subject": f"s{n}"} for n in range(1001))
    held = await ann.claim(made[-1])
    assert await lead.tickets() == [*made[:-1], held]
    assert await lead.tickets(holder="ann") == await lead.tickets("claimed") == [held]


# Leases


async def test_a_claim_ends_with_its_block_unless_detached(owner, store):
    lead = await (await owner.session("lead")).create_team("t")
    a, b, c = await lead.add_all({"subject": name} for name in "abc")
    async with callboard.connect(store) as client:
        ann = await (await client.session("ann")).join("t")
        await ann.note(await ann.claim(a), "half done")
        await ann.claim(b, detach=True)
        await lead.reassign(c, "ann")
        assert (await ann.claim_next()).id == c.id
    assert [each.status for each in await lead.tickets()] == ["ready", "claimed", "ready"]
    *_, note, lapse = story(await lead.ticket(a))
    assert (note, lapse[:2]) == (("ann", "noted", "half done"), ("ann", "lapsed"))


async def test_a_claim_ends_with_its_job_and_cannot_be_completed_late(
    virtual, lead, ann, autojump_clock
):
    ticket, seen = await lead.add("a"), []

    async def work():
        seen.append(await ann.claim(ticket))
        await trio.sleep_forever()

    job = await virtual.spawn(work)
    await trio.sleep(1)
    with pytest.raises(StaleError, match="claimed by ann"):
        await ann.claim(ticket)  # The same seat, but not the same worker.
    await job.cancel()
    await virtual.wait(job)
    with pytest.raises(StaleError, match="ready"):
        await ann.complete(seen[0], "late")
    fresh = await ann.claim(ticket)
    for late in (ann.complete, ann.release):
        with pytest.raises(StaleError, match="That claim on ticket-1 has ended"):
            await late(seen[0], "late")
    assert (await ann.complete(fresh, "in time")).result == "in time"


async def test_a_late_worker_cannot_complete_by_id_what_its_seat_has_claimed_again(
    virtual, lead, ann, autojump_clock
):
    id, gate = (await lead.add("a")).id, trio.Event()

    async def slow():
        await ann.claim(id)
        await gate.wait()
        await ann.complete(id, "late")

    job = await virtual.spawn(slow)
    await trio.sleep(1)
    await lead.release(id)
    await ann.claim(id)
    gate.set()
    with pytest.raises(callboard.JobError, match="That claim on ticket-1 has ended"):
        await job.result()
    assert (await ann.complete(id, "in time")).result == "in time"


async def test_cancelling_a_session_reopens_only_its_tickets(
    virtual_runtime, lead, ann, bob, autojump_clock
):
    held = await ann.claim(await lead.add("a"), detach=True)
    await bob.claim(await lead.add("b"))
    await (await virtual_runtime.session("ann")).cancel()
    assert [each.holder for each in await lead.tickets()] == [None, "bob"]
    with pytest.raises(StaleError):
        await ann.complete(held)


async def test_a_killed_holder_loses_its_ticket(store):
    killed = run_script("""
        team = await session.create_team("t")
        await team.note(await team.claim(await team.add("a")), "half done")
        crash()
    """)
    assert killed.returncode == -9, killed.stderr
    async with callboard.open_runtime(store) as runtime:
        team = await (await runtime.session("test")).join("t")
        [ticket] = await team.tickets("ready")
        assert [entry.text for entry in ticket.history[-2:]] == [
            "half done",
            "its process has crashed",
        ]
        with pytest.raises(StaleError):
            await team.complete(ticket.id)


async def test_a_script_that_waits_for_a_ticket_gets_one_that_is_assigned(
    lead, ann, bob, autojump_clock
):
    held, got = await bob.claim(await lead.add("a")), []

    async def work():
        got.append(await ann.next_ticket())

    with trio.fail_after(60):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(work)
            await wait_all_tasks_blocked()
            assigned = await lead.reassign(held, "ann")
    assert (got[0].id, got[0].holder) == (held.id, "ann")
    assert await ann.claim_next() is None
    assert (await ann.complete(assigned)).status == "done"


@pytest.mark.parametrize("first", ["claim", "assign"])
async def test_racing_claims_and_assignments_leave_one_owner(owner, first):
    lead = await (await owner.session("lead")).create_team("t")
    members, ticket, won = {}, await lead.add("a"), []

    async def join(name):
        members[name] = await (await owner.session(name)).join("t")

    async def race(how, name):
        with suppress(StaleError):
            await (members[name].claim(ticket) if how == "claim" else lead.reassign(ticket, name))
            won.append((how, name))

    async with trio.open_nursery() as nursery:
        for n in range(50):
            nursery.start_soon(join, f"m{n}")
    await members["m0"].claim(await lead.add("opens the run"))
    async with trio.open_nursery() as nursery:
        for how in (first, "claim" if first == "assign" else "assign"):
            for n in range(25):
                nursery.start_soon(race, how, f"m{n + 25 * (how == first)}")
            await trio.lowlevel.checkpoint()  # So that each kind gets its chance to win.

    [(how, winner)] = won
    after = await lead.ticket(ticket)
    assert (after.holder, after.lease, after.revision) == (winner, 1, 2)
    told = +Counter({member.name: member.unread for member in (await lead.info()).members})
    assert told == ({winner: 1} if how == "assign" else {})


# Keeping


async def test_pruning_keeps_a_teams_tickets_until_it_is_disbanded(owner):
    lead = await (await owner.session("lead")).create_team("t")
    done = await lead.complete(await lead.claim(await lead.add("a", key="a")), "42")
    await lead.add("b", blocked_by="a")
    await owner.prune(everything=True)
    assert await lead.ticket("a") == done
    await lead.disband()
    removed = (await owner.prune(everything=True)).removed
    assert (removed["team"], removed["ticket"]) == (1, 2)
    again = await (await owner.session("lead")).create_team("t")
    assert (await again.add("a", key="a")).id == "ticket-3"


def test_the_sync_handles_work_a_board():
    with callboard.sync.open_runtime(None) as runtime:
        session = runtime.session("lead")
        team = session.create_team("t")
        team.add_all([{"subject": "b", "blocked_by": team.add("a")}])

        def work():
            while ticket := team.next_ticket():
                team.complete(ticket, ticket.subject.upper())

        abandoned = session.spawn(lambda: team.claim_next().id).result()
        assert team.ticket(abandoned).history[-1].what == "lapsed"
        assert session.wait(session.spawn(work), team.finished).ok
        assert [ticket.result for ticket in team.tickets()] == ["A", "B"]
