from callboard.models import call
from tests.teams.members import Crew, in_turn, seated, worker


async def test_a_model_leads_a_team_through_a_board(virtual_runtime, virtual, autojump_clock):
    plan = [
        call("team", action="create", name="t"),
        call("ticket", action="create", subject="build"),
        call("ticket", action="create", subject="ship", blocked_by=["ticket-1"]),
        *(call("team", action="start", member=name, text="begin") for name in "ab"),
        call("wait_create", ids=["board:t"]),
    ]
    crew = Crew(worker, test=in_turn(*plan, call("team", action="status")))
    await virtual.ask(crew.agent(), "go")
    assert any("2 done" in each.text for each in await virtual.transcript() if each.role == "tool")
    assert (await (await virtual_runtime.team("t")).info()).deadlock is None


async def test_a_claim_shows_earlier_results_and_notes(virtual_runtime, autojump_clock):
    (_, team), (ann, hers) = await seated(virtual_runtime, "ann")
    build = await team.add("build")
    ship = await team.add("ship", "by sea", blocked_by=build)
    await team.complete(await team.claim(build), "it is in dist/")
    await team.release(await team.claim(ship), "no boat")
    text = (await ann.call("ticket", {"action": "claim"})).text
    assert all(f"> {words}" in text for words in ("by sea", "no boat", "it is in dist/"))
    assert (await hers.ticket(ship)).holder == "ann"
    assert (await ann.call("ticket", {"action": "claim"})).data == {"ticket": None}


async def test_a_wake_says_what_became_of_each_ticket(virtual_runtime, autojump_clock):
    (_, team), (ann, _) = await seated(virtual_runtime, "ann")
    kept, dropped = await team.add("build"), await team.add("gild")
    await ann.call("wait_create", {"ids": [kept.id, dropped.id]})
    await team.complete(await team.claim(kept), "in dist/")
    await team.delete(dropped)
    assert 'ticket-1 done: "in dist/". ticket-2 deleted.' in await ann.next_wake()


async def test_the_list_is_paged(virtual_runtime, autojump_clock):
    ((lead, team),) = await seated(virtual_runtime)
    made = await team.add_all({"subject": "x" * 200} for _ in range(50))
    first = await lead.call("ticket", {"action": "list"})
    rest = await lead.call("ticket", {"action": "list", "cursor": len(first.data["tickets"])})
    assert "cursor" in first.text
    assert "cursor" not in rest.text
    listed = [*first.data["tickets"], *rest.data["tickets"]]
    assert [each["id"] for each in listed] == [each.id for each in made]


async def test_a_key_sends_to_all_once(virtual_runtime, autojump_clock):
    (lead, team), *_ = await seated(virtual_runtime, "ann", "bob")
    for _ in range(2):
        await lead.call("team", {"action": "send", "text": "hi", "key": "k"})
    assert [each.unread for each in (await team.info()).members] == [0, 1, 1]


async def test_a_wrong_call_says_how_to_correct_it(virtual_runtime, virtual, autojump_clock):
    (_, team), (ann, _) = await seated(virtual_runtime, "ann")
    await team.note(await team.add("paint"), "blue")
    for session, tool, arguments, words in [
        (virtual, "team", {"action": "status"}, "is in no team"),
        (virtual, "team", {"action": "status", "name": "t"}, "not in the team t"),
        (virtual, "team", {"action": "create"}, "needs name"),
        (virtual, "team", {"action": "create", "name": "../up"}, "team"),
        (virtual, "ticket", {"action": "claim"}, "is in no team"),
        (virtual, "wait_create", {"ids": ["ticket-1"]}, "You have no"),
        (ann, "team", {"action": "start", "member": "bob"}, "needs text"),
        (ann, "team", {"action": "send", "member": "ann", "text": "hi"}, "yourself"),
        (ann, "ticket", {"action": "create"}, "needs subject"),
        (ann, "ticket", {"action": "complete"}, "needs ticket_id"),
        (ann, "ticket", {"action": "get", "ticket_id": "ticket-9"}, "ticket-1"),
        (ann, "ticket", {"action": "delete", "ticket_id": "ticket-1", "revision": 1}, "revision 2"),
        (ann, "wait_create", {"ids": ["mail:bob"]}, "mail:any"),
    ]:
        reply = await session.call(tool, arguments)
        assert reply.is_error, arguments
        assert words in reply.text
