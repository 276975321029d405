from pathlib import Path

from playwright.sync_api import expect

import callboard.sync
from tests.support import GATE, eventually
from tests.ui.looking import visit


def test_the_tree_of_every_process_is_live(page, rt, store):
    visit(page, rt)
    page.get_by_role("link", name="Actors", exact=True).click()
    titles = page.locator(".focused .actors tbody th")
    expect(titles.filter(has_text="runtime")).to_have_count(1)

    command = rt.session("release/<b>tests").run(GATE)
    with callboard.sync.connect(store) as attached:
        attached.session("crawl").map(lambda _: eventually(Path("go").exists), range(22))
        expect(titles.filter(has_text="runtime")).to_have_count(2)
        expect(titles.filter(has_text="session release/<b>tests")).to_be_visible()
        expect(titles.filter(has_text="and 2 more jobs")).to_be_visible()
        expect(titles.get_by_role("link", name=command.id, exact=True)).to_be_visible()
        Path("go").touch()
        expect(titles.filter(has_text="session")).to_have_count(0)
    expect(titles.filter(has_text="runtime")).to_have_count(1)


def test_a_teams_actor_leads_to_the_team(page, rt):
    rt.session("lead").create_team("crew").add("build")
    visit(page, rt, "actors")
    page.locator(".focused .actors").get_by_role("link", name="crew").click()
    expect(page.locator(".focused h1")).to_have_text("crew")
    expect(page.locator(".focused [data-key=ticket-1] .label")).to_have_text("build")
