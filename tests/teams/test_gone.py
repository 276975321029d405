"""A member that has gone loses its tickets, and the lead hears of it."""

import pytest
import trio

from callboard.models import KeyRefusedError, ModelError, call
from tests.agents.test_usage_limits import Vendor
from tests.mcp.talking import by_lines
from tests.support import script
from tests.teams.members import Crew, in_turn, member, seated, settle, team_of, worker


async def told(boss):
    with trio.fail_after(30):
        await boss.wait("mail:any")
    return [letter.text for letter in await boss.inbox()]


@pytest.mark.parametrize(
    ("error", "why"),
    [(ModelError("no such model"), "has stopped"), (KeyRefusedError("bad key"), "needs a person")],
)
async def test_an_agent_that_cannot_go_on(virtual, autojump_clock, error, why):
    team = await team_of(virtual, Crew(ann=in_turn(call("ticket", action="claim"), error)))
    await team.add("Work")
    await team.start("ann", "begin")
    (text,) = await told(virtual)
    assert text.startswith("ann has gone (")
    assert why in text
    assert text.endswith("). ticket-1 is back on the board.")
    assert (await team.ticket("ticket-1")).status == "ready"


@pytest.mark.parametrize("error", [ModelError("no such model"), KeyRefusedError("bad key")])
async def test_one_that_holds_no_ticket_is_news_too_and_only_once(virtual, autojump_clock, error):
    team = await team_of(virtual, Crew(ann=in_turn(error)))
    await team.start("ann", "begin")
    await settle()
    (text,) = await told(virtual)
    assert text.startswith("ann has gone (")
    assert str(error) in text
    assert "board" not in text


async def test_members_whose_lead_is_no_longer_run(virtual, autojump_clock):
    team = await virtual.create_team("t")
    await team.add("Work")
    crew = Crew(
        test=in_turn(call("team", action="start", member="ann", text="begin")),
        ann=in_turn(call("ticket", action="claim"), call("wait_create", ids=["mail:any"])),
    )
    with trio.move_on_after(60):
        await virtual.ask(crew.agent(), "lead")
    await trio.sleep(2)
    assert (await team.ticket("ticket-1")).holder == "ann", "a quick restart loses nothing"
    assert await told(virtual) == [
        "ann has gone (no process is running it). ticket-1 is back on the board."
    ]


async def test_a_member_that_stops_with_a_ticket_is_reminded(virtual, autojump_clock):
    complete = call("ticket", action="complete", ticket_id="ticket-1")
    crew = Crew(ann=in_turn("idle", call("ticket", action="claim"), "idle", complete))
    team = await team_of(virtual, crew, "ann")
    await team.add("Work")
    assert (await virtual.wait(team.finished, timeout=600)).ok
    assert await virtual.inbox() == []


async def test_if_it_stops_again_it_keeps_the_ticket_and_the_lead_hears_once(
    virtual, autojump_clock
):
    note = call("ticket", action="note", ticket_id="ticket-1", note="Hard.")
    crew = Crew(ann=in_turn("idle", call("ticket", action="claim"), "idle", note))
    team = await team_of(virtual, crew, "ann")
    await team.add("Work")
    await settle()
    (text,) = await told(virtual)
    assert text.startswith("ann has stopped without finishing ticket-1")
    await team.note("ticket-1", "Any news?")
    await settle()
    assert (await team.ticket("ticket-1")).holder == "ann"
    assert (crew.turns["ann"], await virtual.inbox()) == (5, [])


async def test_a_holder_that_waits_is_left_alone(virtual, autojump_clock):
    waiting = call("wait_create", ids=["mail:any"])
    crew = Crew(ann=in_turn("idle", call("ticket", action="claim"), waiting))
    team = await team_of(virtual, crew, "ann")
    await team.add("Work")
    await settle()
    assert (crew.turns["ann"], await virtual.inbox()) == (3, [])


async def test_a_ticket_does_not_wait_for_a_member_that_is_at_its_usage_limit(
    virtual, autojump_clock
):
    claude, crew = Vendor("claude"), Crew(bob=worker)
    team = await team_of(virtual, crew, agent=crew.agent(models={"claude": claude}))
    await team.start("ann", "begin", model="claude")
    await team.start("bob", "begin")
    await settle()
    claude.resets.append(5 * 3600)
    await team.add("Work")
    await settle()
    assert (await member(team, "ann")).status == "paused"
    assert (await team.ticket("ticket-1")).status == "done"


async def test_a_script_that_is_killed(owner, store, launch):
    ((boss, lead),) = await seated(owner)
    await lead.add_all([{"subject": "One"}, {"subject": "Two"}])
    body = "team = await session.join('t', name='ann')\n" + "await team.claim_next()\n" * 2
    process = launch(script(body + "crash()", store=store))
    await trio.to_thread.run_sync(process.wait)  # A lead that waited alone would be a deadlock.
    assert await told(boss) == [
        "ann has gone (its process has crashed). ticket-1, ticket-2 are back on the board."
    ]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["killed", "closed"])
async def test_an_mcp_client_with_its_own_subagent(owner, store, ending):
    ((boss, lead),) = await seated(owner)
    await lead.add_all([{"subject": "Claimed"}, {"subject": "Assigned"}])
    async with by_lines("--store", store, "--tools", "team") as client:
        await client.call("team", action="join", name="t", member="ann")
        await client.call("ticket", action="claim")
        await client.call("team", action="join", name="t", session="kid")
        await lead.reassign("ticket-2", "kid")
        client.process.kill() if ending == "killed" else client.process.stdin.close()
        assert await told(boss) == [
            f"{name} has gone (its MCP client has disconnected). ticket-{n} is back on the board."
            for n, name in enumerate(["ann", "kid"], 1)
        ]
    assert [each.status for each in (await lead.info()).members] == ["idle"] * 3


@pytest.mark.slow
async def test_an_mcp_client_that_holds_no_ticket(owner, store):
    ((boss, _),) = await seated(owner)
    async with by_lines("--store", store, "--tools", "team") as client:
        await client.call("team", action="join", name="t", member="ann")
    assert await told(boss) == ["ann has gone (its MCP client has disconnected)."]


@pytest.mark.slow
async def test_a_seat_that_two_clients_share_lasts_until_both_have_gone(owner, store):
    ((boss, lead),) = await seated(owner)
    await lead.add("Work")
    flags = "--store", store, "--tools", "team", "--session", "ann"
    async with by_lines(*flags) as staying:
        await staying.call("team", action="join", name="t")
        async with by_lines(*flags) as leaving:
            await leaving.call("ticket", action="claim")
            leaving.process.stdin.close()
            await leaving.exit_code()
        assert (await lead.ticket("ticket-1")).holder == "ann"
    assert len(await told(boss)) == 1
