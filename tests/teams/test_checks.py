"""A ticket is done only when its check passes."""

from pathlib import Path

import pytest
import trio

import callboard
from callboard import CallboardError, CheckFailedError, Policy, StaleError
from tests.mcp.talking import talking
from tests.support import GATE, soon
from tests.teams.members import seated

COMPLETE = {"action": "complete", "ticket_id": "ticket-1"}


async def holding(runtime, check, **claiming):
    (boss, lead), (ann, hers) = await seated(runtime, "ann")
    await hers.claim(await lead.add("Work", check=check), **claiming)
    return boss, lead, ann, hers


async def submitted(team):
    async def job():
        return (await team.ticket("ticket-1")).job

    return await soon(job)


async def test_a_failing_check_gives_its_tail_and_leaves_the_ticket_held(runtime):
    _, lead, _, hers = await holding(runtime, "seq 5000; test -e made")
    after = await lead.add("Next", blocked_by="ticket-1")
    with pytest.raises(CheckFailedError, match=r"(?s)job-1 failed \(exit code 1\).*> 5000$") as it:
        await hers.complete("ticket-1", "done, I hope")
    assert len(str(it.value)) < 2200
    assert [each.status for each in await lead.tickets()] == ["claimed", "blocked"]
    Path("made").touch()
    assert (await hers.complete("ticket-1", "done")).result == "done"
    assert (await lead.ticket(after)).status == "ready"


async def test_both_the_teams_check_and_the_tickets_must_pass(owner):
    team = await (await owner.session("boss")).create_team("t", check="test -e team # why")
    ticket = await team.claim(await team.add("Work", check="cd / && test -e $OLDPWD/own; exit"))
    for missing, there in [("team", "own"), ("own", "team")]:
        Path(missing).unlink(missing_ok=True)
        Path(there).touch()
        with pytest.raises(CheckFailedError):
            await team.complete(ticket)
    Path("own").touch()
    assert (await team.complete(ticket)).status == "done"


async def test_a_check_has_a_time_limit_and_no_providers_key(owner, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    boss = await owner.session("boss")
    team = await boss.create_team("t", check="sleep ${#OPENAI_API_KEY}", check_timeout=10)
    await team.complete(await team.claim(await team.add("Work")))
    await team.disband()
    team = await boss.create_team("u", check="sleep 600", check_timeout=0.05)
    with pytest.raises(CheckFailedError, match="timed_out"):
        await team.complete(await team.claim(await team.add("Work")))


async def test_a_holder_cannot_get_round_its_check(owner):
    _, lead, _, hers = await holding(owner, "false")
    for attempt in (hers.edit("ticket-1", check="true"), hers.edit("ticket-1", check="")):
        with pytest.raises(CallboardError, match="Only the lead"):
            await attempt
    with pytest.raises(CallboardError, match="Only the lead"):
        await hers.delete("ticket-1")
    await lead.edit("ticket-1", check="")
    assert (await hers.complete("ticket-1")).status == "done"


async def test_while_it_is_checked_it_stays_as_it_is_until_its_job_is_cancelled(owner):
    _, lead, ann, _ = await holding(owner, GATE)

    async def complete_for_her():
        with pytest.raises(CheckFailedError, match="job-1 cancelled"):
            await (await owner.team("t")).complete("ticket-1")

    async with trio.open_nursery() as nursery:
        nursery.start_soon(complete_for_her)
        job = await submitted(lead)
        with pytest.raises(StaleError, match="Wait for job-1"):
            await lead.release("ticket-1")
        await (await owner.job(job)).cancel()
    (letter,) = await ann.inbox()
    assert letter.text.startswith("ticket-1 is not done, and is still yours: job-1 cancelled")


@pytest.mark.parametrize(("ending", "status"), [("true", "done"), ("false", "ready")])
async def test_a_check_still_decides_when_its_holder_has_gone(owner, store, ending, status):
    ((boss, lead),) = await seated(owner)
    await lead.add("Work", check=f"{GATE}; {ending}")
    async with callboard.connect(store) as hers, trio.open_nursery() as nursery:
        team = await (await hers.session("ann")).join("t")
        nursery.start_soon(team.complete, await team.claim_next())
        job = await submitted(lead)
        nursery.cancel_scope.cancel()
    assert (await lead.ticket("ticket-1")).status == "claimed"
    Path("go").touch()
    await (await owner.job(job)).wait()
    assert (await lead.ticket("ticket-1")).status == status
    assert len(await boss.inbox()) == (status == "ready")


@pytest.mark.slow
async def test_a_client_that_was_given_no_commands_cannot_run_one_as_a_check(owner, store):
    await seated(owner)
    async with talking("--store", store, "--tools", "team") as talk:
        assert "job_start" in await talk.refused("team", action="create", name="u", check="ls")
        await talk.call("team", action="join", name="t", member="ann")
        await talk.call("ticket", action="create", subject="Work")
        for arguments in {"action": "create"}, {"action": "edit", "ticket_id": "ticket-1"}:
            assert "job_start" in await talk.refused("ticket", subject="A", check="ls", **arguments)


async def test_a_model_needs_leave_to_set_a_check_and_to_run_one(owner):
    boss, _, ann, _ = await holding(owner, "cat missing")
    writer = Policy("workspace-write")
    for session, tool, arguments in [
        (boss, "ticket", {"action": "create", "subject": "More", "check": "touch ran"}),
        (boss, "ticket", {"action": "edit", "ticket_id": "ticket-1", "check": "touch ran"}),
        (await owner.session("other"), "team", {"action": "create", "name": "u", "check": "ls"}),
        (ann, "ticket", COMPLETE),
    ]:
        assert "not approved" in (await session.call(tool, arguments, policy=writer)).text
    assert await ann.jobs() == []
    reply = await ann.call("ticket", COMPLETE, policy=Policy(allow="cat *"))
    assert reply.text.startswith("ticket-1 [claimed by ann;")
    assert "> cat: missing: No such file" in reply.text
    Path("missing").touch()
    assert "[done by ann" in (await ann.call("ticket", COMPLETE, policy=Policy("full"))).text
