"""A team, a goal and a schedule, watched and steered from the page."""

import pytest
from playwright.sync_api import expect

from callboard import CheckFailedError
from tests.teams.repos import new_repository
from tests.ui.looking import agree, button, in_explorer, region, summary, visit

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def test_a_person_sees_who_did_what_replies_and_reassigns(page, rt):
    lead = rt.session("lead")
    team = lead.create_team("crew")
    ann = lead.child("ann").join("crew")
    first = team.add(MARKUP)
    second = team.add("build", MARKUP, blocked_by=first)
    team.add("ship", blocked_by=second)
    ann.complete(ann.claim(first), MARKUP)
    ann.claim(second)
    ann.send(MARKUP, to="lead")
    visit(page, rt)
    in_explorer(page, "team-1").click()
    expect(region(page, "Roster").get_by_role("group", name="ann")).to_contain_text(second.id)
    expect(region(page, "Board")).to_contain_text(f"done by ann: {MARKUP}")
    button(page, "Reply").click()
    page.get_by_role("textbox", name="Message the team").fill("thanks")
    button(page, "Send quietly").click()
    letters = region(page, "Mail").locator("article")
    expect(letters).to_contain_text(["Personto ann, quietqueued", MARKUP])
    region(page, "Board").locator(f".row[data-open='{second.id}']").click()
    page.get_by_label("Give to").select_option("lead")
    button(page, "Reassign").click()
    expect(region(page, "History")).to_contain_text("assigned by a person to lead")
    assert team.ticket(second).holder == "lead"
    expect(page.locator("img")).to_have_count(0)


def test_a_ticket_shows_its_check_and_why_it_came_back(page, rt, tmp_path):
    check = f"echo '{MARKUP}'; exit 3"
    team = rt.session("lead").create_team("crew", check=check, merge=new_repository(tmp_path))
    with pytest.raises(CheckFailedError):
        team.complete(team.claim(team.add("build")))
    visit(page, rt, "team-1")
    for fact in (check, "crew/integration"):
        expect(page.locator("dd").get_by_text(fact)).to_be_visible()
    visit(page, rt, "ticket-1")
    expect(region(page, "History").locator("pre")).to_contain_text(f"> {MARKUP}")
    expect(region(page, "History")).to_contain_text("returned to lead")
    expect(page.locator("img")).to_have_count(0)


def test_a_goal_and_a_schedule_are_paused_resumed_and_ended(page, rt):
    session = rt.session("solo")
    session.set_goal(MARKUP)
    session.schedule(prompt=MARKUP, every=3600)
    visit(page, rt, "session:solo")
    for name in ("Goal", "Schedules"):
        for verb, status in (("Pause", "paused"), ("Resume", "active")):
            button(region(page, name), verb).click()
            expect(region(page, name).locator(".status")).to_have_text(status)
    for address, verb, status in (
        ("goal-1", "Complete", "complete"),
        ("schedule-1", "Delete", "deleted"),
    ):
        visit(page, rt, address)
        button(page, verb).click()
        agree(page)
        expect(summary(page)).to_contain_text(status)
    expect(page.locator("img")).to_have_count(0)
