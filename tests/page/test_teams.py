"""What the page's operations say about teams, goals and schedules."""

import pytest
import trio

import callboard
from callboard.models import ScriptedModel


@pytest.fixture
async def lead(virtual_runtime):
    return await virtual_runtime.session("lead")


async def concerns(ask, **arguments):
    return {each.node.id: each for each in (await ask("page.overview", **arguments)).attention}


async def test_a_board_comes_in_pages_and_outlasts_its_team(lead, ask, autojump_clock):
    team = await lead.create_team("crew")
    await team.add_all({"subject": f"s{n}"} for n in range(120))
    await team.complete(await team.claim_next(), "fine")
    pages = [await ask("page.team", id="team-1", offset=offset) for offset in (0, 50, 9000)]
    assert [len(page.tickets) for page in pages] == [50, 50, 20]
    assert len({row.node.id for page in pages for row in page.tickets}) == 120
    await team.disband()
    view = await ask("page.team", id="team-1")
    assert [row.node.detail for row in view.tickets] == ["done by lead: fine"]
    assert (await ask("page.ticket", id="ticket-2")).node.status == "deleted"


async def test_a_lapsed_ticket_is_a_concern_until_it_is_taken(lead, ask, autojump_clock):
    team = await lead.create_team("crew")
    first = await team.add("a")
    await team.add("c", blocked_by=await team.add("b", blocked_by=first))
    ann = await (await lead.child("ann")).join("crew")
    await ann.claim(first)
    assert await concerns(ask) == {}
    await ann.leave()
    await team.note(first, "anyone?")
    concern = (await concerns(ask))[first.id]
    assert concern.reason.endswith("nobody has taken it; 2 blocked behind it")
    assert await concerns(ask, dismissed=[concern.key]) == {}
    await team.claim(first)
    assert await concerns(ask) == {}


async def test_a_deadlock_a_blocked_goal_and_an_unread_prompt_are_concerns(
    virtual_runtime, lead, ask, autojump_clock
):
    team = await lead.create_team("crew")
    await lead.call("wait_create", {"ids": [(await team.add("nobody's")).id]})
    cold = await virtual_runtime.session("cold")
    await cold.set_goal("win")
    await cold.update_goal("blocked", "no key")
    await cold.schedule(prompt="look", after=5)
    await trio.sleep(10)
    found = await concerns(ask)
    assert found.keys() == {"team-1", "goal-1", "schedule-1"}
    assert "no agent is running in cold" in found["schedule-1"].reason
    assert [each.sender for each in (await ask("page.agent", session="cold")).unread] == [
        "Callboard"
    ]
    assert [each.origin for each in (await ask("page.team", id="team-1")).mail] == ["runtime"]


async def test_a_schedule_held_up_by_its_last_job_is_overdue(lead, ask, autojump_clock):
    await lead.schedule(command="sleep 600", every=30)
    await trio.sleep(45)
    assert await concerns(ask) == {}
    await trio.sleep(30)
    assert "job-1 has not ended" in (await concerns(ask))["schedule-1"].reason
    await lead.cancel()


async def test_waits_the_graph_search_and_the_news_include_them(
    virtual_runtime, lead, ask, autojump_clock
):
    team = await lead.create_team("needle")
    ticket = await team.add("a Needle")
    await team.claim(ticket)
    await lead.set_goal("find the needle")
    await lead.schedule(prompt="needle", after=3600)
    leaves = [ticket.id, "schedule-1", team.ready, team.finished, "mail:any"]
    wait = await lead.create_wait(*leaves)
    tree = (await ask("page.wait", id=wait.id)).root
    assert {each.node.id: each.linked for each in tree.leaves} == {
        leaf: ":" not in leaf for leaf in leaves
    }
    await (await (await lead.child("ann")).join("needle")).send("needle")
    overview = await ask("page.overview", since=0)
    assert {"team", "ticket", "mail", "goal", "schedule"} <= {c.kind for c in overview.since}
    assert set(map(tuple, overview.graph.edges)) >= {
        ("session:lead", "goal-1"),
        ("team-1", ticket.id),
        *((source, wait.id) for source in ("team-1", ticket.id, "schedule-1")),
    }
    pages = [await ask("store.search", text="needle", limit=1)]
    while pages[-1].before:
        pages.append(await ask("store.search", text="needle", limit=1, before=pages[-1].before))
    found = sorted(hit.node.id for page in pages for hit in page.hits)
    assert found == ["goal-1", "schedule-1", "team-1", "team:team-1/mail-1", ticket.id]


async def test_a_member_that_leaves_a_ready_ticket_says_so(lead, ask, autojump_clock):
    team = await lead.create_team("crew")
    ann = await lead.child("ann")
    await ann.join("crew")
    await ann.call("wait_create", {"ids": ["ready:crew"]})
    await team.add("build")
    await trio.sleep(1)
    _, seat = (await ask("page.team", id="crew")).seats
    assert "it was woken for ticket-1, and has not taken it" in seat.node.detail


async def test_a_running_lead_says_that_a_ticket_is_ready(lead, ask, autojump_clock):
    team = await lead.create_team("crew")
    await team.add("build")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lead.host, callboard.Agent(ScriptedModel(["Hello."])))
        await trio.sleep(1)
        (seat,) = (await ask("page.team", id="crew")).seats
        assert "ticket-1 is ready, and it has not taken it" in seat.node.detail
        nursery.cancel_scope.cancel()
