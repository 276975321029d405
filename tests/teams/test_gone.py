"""A member that has gone loses its tickets, and the lead hears of it."""

import pytest
import trio

from callboard.models import KeyRefusedError, ModelError, call
from tests.mcp.talking import by_lines
from tests.support import script
from tests.teams.members import Crew, in_turn, seated, settle, team_of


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


async def test_an_idle_member_keeps_its_ticket(virtual, autojump_clock):
    team = await team_of(virtual, Crew(ann=in_turn("idle", call("ticket", action="claim"))), "ann")
    await team.add("Work")
    await settle()
    assert (await team.ticket("ticket-1")).holder == "ann"


async def test_a_script_that_is_killed(owner, store, launch):
    ((boss, lead),) = await seated(owner)
    await lead.add_all([{"subject": "One"}, {"subject": "Two"}])
    body = "team = await session.join('t', name='ann')\n" + "await team.claim_next()\n" * 2
    launch(script(body + "crash()", store=store))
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
