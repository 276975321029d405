import pytest

import callboard
from callboard.models import call
from tests.agents.scripting import texts
from tests.teams.members import Crew, in_turn, member, seated, settle, team_of


@pytest.mark.parametrize("name", ["ann", "lead", "Lead", "person", "Runtime", "all"])
async def test_a_taken_or_reserved_name_is_refused(virtual_runtime, autojump_clock, name):
    (_, team), _ = await seated(virtual_runtime, "ann")
    with pytest.raises(callboard.InvalidInputError, match="is taken"):
        await (await virtual_runtime.session("other")).join("t", name=name)
    assert [each.name for each in (await team.info()).members] == ["lead", "ann"]


async def test_a_session_has_one_seat_and_a_team_has_a_limit(virtual_runtime, autojump_clock):
    (lead, team), (ann, _), *_ = await seated(virtual_runtime, "ann", *map(str, range(63)))
    await ann.join("t")
    await lead.create_team("t")
    assert len((await team.info()).members) == 65
    late = await virtual_runtime.session("late.comer")
    for attempt, words in [
        (lambda: ann.create_team("u"), "one seat"),
        (lambda: late.create_team("t"), "already a team t, led by boss"),
        (lambda: late.join("u"), "The teams are: t"),
        (lambda: late.join("t"), "name"),
        (lambda: late.join("t", name="late"), "is full"),
    ]:
        with pytest.raises(callboard.CallboardError, match=words):
            await attempt()


async def test_only_the_lead_starts_dismisses_and_disbands(virtual_runtime, autojump_clock):
    (_, team), (_, ann), _ = await seated(virtual_runtime, "ann", "bob")
    for attempt in (lambda: ann.start("cy", "go"), lambda: ann.dismiss("bob"), ann.disband):
        with pytest.raises(callboard.CallboardError, match="Only the lead"):
            await attempt()
    with pytest.raises(callboard.InvalidInputError, match="cannot leave"):
        await team.leave()


async def test_a_seat_its_ticket_and_its_mail_survive_a_handoff(virtual_runtime, autojump_clock):
    (_, team), (ann, hers) = await seated(virtual_runtime, "ann")
    ticket = await hers.claim(await team.add("paint"))
    await team.send("hello", to="ann")
    fresh = await ann.handoff()
    assert "you are ann" in await fresh.card()
    assert f"You hold {ticket.id}" in await fresh.card()
    assert [letter.text for letter in await fresh.inbox()] == ["hello"]
    assert (await hers.complete(ticket)).holder == "ann"


async def test_dismissing_cancels_a_started_member_and_reopens_its_ticket(virtual, autojump_clock):
    nap = call("wait_create", ids=["signal:never"])
    crew = Crew(ann=in_turn(call("ticket", action="claim"), nap))
    team = await team_of(virtual, crew)
    ticket = await team.add("paint")
    job = await team.start("ann", "begin")
    await settle()
    assert (await member(team, "ann")).tickets == [ticket.id]
    await team.dismiss("ann")
    assert (await job.info()).status == "cancelled"
    assert (await team.ticket(ticket)).status == "ready"


async def test_disbanding_settles_the_waits_and_frees_the_name(virtual_runtime, autojump_clock):
    (_, team), (ann, hers) = await seated(virtual_runtime, "ann")
    ticket = await hers.claim(await team.add("paint"))
    waits = [
        await ann.create_wait(ticket),
        await ann.create_wait(team.ready, team.finished, mode="any"),
    ]
    await team.disband()
    assert [(await wait.outcome()).ok for wait in waits] == [False, False]
    assert (await (await ann.create_team("t")).info()).lead == "ann"


async def test_a_member_has_no_more_permissions_or_tools_than_the_lead(
    virtual, autojump_clock, tmp_path
):
    crew = Crew(ann=in_turn([call("file_write", path="a.txt", content="x"), call("todo_list")]))
    agent = crew.agent(policy=callboard.Policy("read-only"))
    team = await team_of(virtual, crew, agent=agent)
    await (await team.start("ann", "go", permissions="full", tools=["files", "todos"])).result()
    results = " ".join(texts(await (await virtual.child("ann")).transcript(), "tool"))
    assert "read-only" in results
    assert "no tool 'todo_list'" in results
    assert not (tmp_path / "a.txt").exists()
