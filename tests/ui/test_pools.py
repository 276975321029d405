import re

from playwright.sync_api import expect

from tests.ui.looking import visit


def test_a_pool_shows_its_rate_and_its_line(page, rt):
    rt.pool("<b>api", 4, rate=1, per=3600)
    session = rt.session("shop")
    session.spawn(str, 1, pool="<b>api").wait()
    session.spawn(str, 2, pool="<b>api", label="usual")
    session.spawn(str, 3, pool="<b>api", label="urgent", priority=5)
    visit(page, rt)
    page.get_by_role("link", name="<b>api").first.click()
    expect(page.locator(".focused [data-key=Starts] dd")).to_have_text("1 in 3,600 s")
    rows = page.locator(".focused a.row")
    expect(rows).to_contain_text(["urgent", "usual"])
    expect(rows.first).to_contain_text("waiting for the rate of pool <b>api, number 1 in line")
    expect(rows.first.locator(".end")).to_have_text(re.compile(r"(5\d m \d+ s|1 h 0 m) left"))

    rows.first.click()
    expect(page.locator(".focused [data-key=Priority] dd")).to_have_text("5")
    expect(page.locator(".focused [data-key='Expected to start'] dd")).to_be_visible()
