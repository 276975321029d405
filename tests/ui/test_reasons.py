"""Whatever waits says what for, for how long, and leads there."""

import re

from playwright.sync_api import expect

import callboard
from tests.ui.looking import button, region, summary, visit


def fact(page, name):
    return page.locator(f".focused .facts [data-key='{name}'] dd")


def test_a_queued_job_shows_the_size_and_holders_of_its_pool(page, rt):
    rt.pool("gpu", 2)
    session = rt.session("lab")
    first, _, queued = (session.run("sleep 900", pool="gpu", label=each) for each in "abc")
    visit(page, rt, queued.id)
    expect(region(page, "Slots")).to_contain_text("2 taken of 2")
    expect(region(page, "Slots").locator(".label")).to_have_text(["a", "b"])
    first.cancel()
    expect(region(page, "Slots")).to_have_count(0)
    fact(page, "Pool").get_by_role("link").click()
    expect(region(page, "Slots").locator(".label")).to_have_text(["b", "c"])
    session.cancel()


def test_a_job_behind_its_groups_limit_shows_who_has_the_slot(page, rt):
    session = rt.session("lab")
    session.run_all(["sleep 900", "sleep 901"], limit=1)
    visit(page, rt, "job-2")
    expect(region(page, "Slots")).to_contain_text("1 taken of 1")
    expect(region(page, "Slots").locator(".label")).to_have_text(["sleep 900"])
    session.cancel()


def test_a_pool_of_size_0_needs_attention_only_while_jobs_wait_for_it(page, rt):
    rt.pool("gpu", 0)
    rt.pool("unused", 0)
    rt.session("lab").run("true", pool="gpu")
    visit(page, rt)
    concerns = region(page, "Needs attention").locator(".row[data-open=pool-1], [data-open=pool-2]")
    expect(concerns).to_contain_text(["its size is 0, so 1 queued job cannot start"])
    rt.pool("gpu", 1)
    expect(region(page, "Needs attention")).to_contain_text("Nothing needs you.")


@callboard.workflow
def nap(flow):
    flow.sleep(3600)


def test_whatever_waits_for_a_time_counts_down(page, store):
    with callboard.sync.open_runtime(store, workflows=[nap]) as rt:
        session = rt.session("lab")
        either = session.create_wait("signal:go", "timer:3600", "timer:9000", mode="any")
        both = session.create_wait("signal:go", "timer:3600", timeout=3600)
        later = session.run("true", after="timer:3600")
        retried = session.run("false", retries=1, backoff=50)
        session.schedule(prompt="Look", every=3600)
        an_hour = re.compile(r"(5\d m \d+ s|1 h 0 m) left")
        for address in (either.id, later.id, "schedule-1"):
            visit(page, rt, address)
            expect(summary(page)).to_contain_text(an_hour)
        visit(page, rt, session.start(nap).id)
        expect(region(page, "Steps")).to_contain_text(an_hour)
        visit(page, rt, both.id)
        expect(fact(page, "Deadline")).to_contain_text(an_hour)
        expect(summary(page)).not_to_contain_text("left")
        clock = region(page, "Leaves").locator("[data-key='timer:3600'] .time")
        expect(clock).to_have_text(an_hour)
        expect(clock).not_to_have_text(clock.inner_text())
        both.cancel()
        expect(clock).to_have_count(0)
        visit(page, rt, retried.id)
        expect(summary(page)).to_contain_text(re.compile(r"its next attempt.*\d s left"))
        page.close()
        session.cancel()


def test_an_idle_member_says_why(page, rt):
    lead = rt.session("lead")
    team = lead.create_team("crew")
    ann = lead.child("ann").join("crew")
    visit(page, rt, "team-1")
    seat = region(page, "Roster").get_by_role("group", name="lead")
    expect(seat).to_contain_text("no ticket is left")
    first = team.add("build")
    expect(seat).to_contain_text("ticket-1 is ready, but no process is running it")
    ann.claim(first)
    expect(seat).to_contain_text("no ticket is ready: others hold ticket-1")
    team.add("ship", blocked_by=first)
    expect(seat).to_contain_text("no ticket is ready: 1 ticket blocked behind ticket-1")
    seat.locator("[data-open=ticket-1]").click()
    fact(page, "Holder").get_by_role("link").click()
    expect(page.locator(".focused h1")).to_have_text("lead/ann")


def test_the_longest_mail_can_be_read_to_its_end(page, rt):
    lead = rt.session("lead")
    lead.create_team("crew")
    lead.child("ann").join("crew").send("<b>word</b>\n" * 87_000 + "The end.", to="lead")
    text = region(page, "Text").locator(".words")
    visit(page, rt, "team-1")
    page.get_by_role("link", name="Read it all").click()
    expect(fact(page, "From")).to_have_text("lead/ann")
    assert text.text_content() == "<b>word</b>\n" * 87_000 + "The end."
    button(page, "Close mail-1").click()
    visit(page, rt, "agent:lead")
    page.get_by_label("Unread").get_by_role("link").click()
    assert text.text_content().endswith("The end.")
