"""What each view shows, live."""

import re
import threading
from pathlib import Path

from playwright.sync_api import expect

import callboard
from tests.support import GATE
from tests.ui.looking import agree, button, count, in_explorer, output, region, summary, visit


def test_an_empty_store_shows_how_to_start_and_then_a_fan_out_live(page, rt, store):
    gate = threading.Event()
    visit(page, rt)
    expect(page.get_by_text(f"callboard run --store '{store}'")).to_be_visible()

    group = rt.session("ci").map(lambda _: gate.wait(60), range(1000), limit=4, label="shards")
    try:
        expect(count(page, "running")).to_have_text("4")
        expect(count(page, "queued")).to_have_text("996")
        expect(region(page, "Recent activity")).to_contain_text("shards[")
        page.locator(".graph").get_by_role("link", name="running shards", exact=True).click()
        expect(summary(page)).to_contain_text("0 of 1,000 settled")
    finally:
        gate.set()
    expect(page.locator(".states .count")).to_have_text(["1,000 succeeded"])
    expect(region(page, "Timeline")).to_contain_text("of 1,000 jobs")
    region(page, "Members").get_by_role("link").first.click()
    expect(region(page, "Result").locator("pre")).to_have_text(re.compile("true", re.I))
    assert group.wait().ok


def test_a_failures_output_is_one_click_from_the_landing_view(page, rt):
    rt.session().run(r"printf '\033[31mno such symbol\033[0m\n'; exit 2", label="link").wait()
    visit(page, rt)
    region(page, "Needs attention").get_by_role("link", name="link exit code 2").click()
    expect(output(page).locator(".red")).to_have_text("no such symbol")
    expect(summary(page)).to_contain_text("failed")


def test_a_dismissed_item_stays_away_until_its_job_fails_again(page, rt):
    session = rt.session()
    failed, late = session.run("exit 3"), session.run("sleep 600", timeout=0.05)
    session.wait(failed, late, session.run("true"))
    visit(page, rt)
    items = region(page, "Needs attention").get_by_role("link")
    expect(items).to_have_count(2)
    button(page, f"Dismiss {failed.id}").click()
    expect(items).to_have_text([re.compile("timed out")])
    page.reload()
    expect(items).to_have_text([re.compile("timed out")])

    failed.retry()
    expect(items).to_have_text([re.compile("exit code 3"), re.compile("timed out")])
    button(page, "Dismiss all").click()
    expect(region(page, "Needs attention")).to_contain_text("Nothing needs you")
    session.run("exit 4")
    expect(items).to_have_text([re.compile("exit code 4")])


def test_since_your_last_visit_counts_exactly_what_was_missed(page, rt):
    session = rt.session()
    session.run("false", label="seen").wait()
    visit(page, rt)
    expect(count(page, "failed")).to_have_text("1")
    news = region(page, "Since your last visit")
    expect(news).to_have_count(0)

    page.goto("about:blank")
    session.wait(session.run("false", label="missed"), session.run("true"), session.run("true"))
    visit(page, rt)
    expect(news).to_contain_text("2 jobs succeeded")
    news.get_by_role("link", name="1 job failed").click()
    expect(page.locator(".list .label")).to_have_text(["missed"])
    page.go_back()
    button(page, "Mark as seen").click()
    expect(news).to_have_count(0)


def test_a_job_is_cancelled_and_retried_with_each_attempts_output(page, rt):
    job = rt.session().run(f"ls go || echo closed; {GATE}; echo through")
    visit(page, rt, job.id)
    expect(output(page)).to_contain_text("closed")
    button(page, "Cancel").click()
    agree(page)
    assert job.wait().status == "cancelled"

    Path("go").touch()
    button(page, "Retry").click()
    expect(summary(page)).to_contain_text("succeeded")
    expect(output(page)).to_have_text("go through")
    button(page, "1 cancelled").click()
    expect(output(page)).to_contain_text("closed")


def test_a_group_that_was_cut_short_does_not_claim_success(page, rt):
    group = rt.session().run_all(["true", GATE])
    visit(page, rt, group.id)
    expect(summary(page)).to_contain_text("1 of 2 settled")
    button(page, "Cancel all").click()
    agree(page)
    expect(page.locator(".states .count")).to_have_text(["1 succeeded", "1 cancelled"])
    expect(summary(page).locator(".status")).to_have_text("settled")
    Path("go").touch()
    button(page, "Retry unsuccessful").click()
    expect(summary(page).locator(".status")).to_have_text("succeeded")


def test_a_wait_shows_what_is_pending_then_its_winner_and_each_stage(page, rt):
    session = rt.session("ci")
    wait = session.create_wait(callboard.signal("yes"), callboard.timer(600), mode="any")
    visit(page, rt, "session:ci")
    expect(summary(page)).to_contain_text("waiting for signal:yes, timer:600")
    region(page, "Waits").get_by_role("link").click()
    stage = page.locator("[aria-current=step]")
    expect(stage).to_have_text("waiting")
    expect(page.locator(".leaf .status")).to_have_text(["pending", "pending"])
    session.signal("yes")
    expect(stage).to_have_text("ready")
    expect(page.locator(".leaf", has_text="winner")).to_contain_text("signal:yes")
    wait.outcome()
    expect(stage).to_have_text("resumed")


def test_a_wait_that_did_not_succeed_is_shown_as_failed(page, rt):
    session = rt.session()
    wait = session.create_wait(session.run("false"))
    wait.outcome()
    visit(page, rt, wait.id)
    expect(summary(page).locator(".status")).to_have_text("failed")
    expect(in_explorer(page, wait.id).locator(".status")).to_have_text("failed")


def test_a_run_shows_its_phases_in_order_and_the_explorer_a_tree(page, rt):
    parent = rt.session("ci")
    parent.run_all(["true"], label="build").wait()
    checks = parent.child("tests").run_all(["true", "false"], label="check")
    checks.wait()
    visit(page, rt, "run-1")
    phases = region(page, "Phases").get_by_role("listitem")
    expect(phases).to_have_text(["build1 succeeded", "check1 succeeded1 failed"])
    expect(in_explorer(page, checks.id)).to_be_visible()
    button(page, "Session ci").click()
    expect(in_explorer(page, "session:ci/tests")).to_have_count(0)


def test_search_finds_labels_commands_errors_and_output(page, rt):
    def fail():
        raise ValueError("a Needle broke")

    session = rt.session()
    session.wait(
        session.run("true", label="needle"),
        session.run(": needle", label="second"),
        session.spawn(fail),
        session.run("echo hay; echo NEED''LE", label="fourth"),
        session.run("echo hay"),
    )
    visit(page, rt)
    page.keyboard.press("/")
    page.keyboard.type("needle\n")
    expect(page.locator(".hit pre .faint")).to_have_text(["output", "error", "command", "label"])
    expect(page.locator("mark")).to_have_text(["NEEDLE", "Needle", "needle", "needle"])
    page.locator(".hit a").first.click()
    page.get_by_label("Search the output").fill("needle")
    expect(page.get_by_label("Matching lines")).to_have_text("NEEDLE")


def test_the_address_of_a_pruned_job_says_so(page, rt, errors):
    job = rt.session().run("echo gone")
    job.wait()
    visit(page, rt, job.id)
    expect(output(page)).to_have_text("gone")
    rt.prune(everything=True)
    said = page.get_by_role("tabpanel").get_by_role("status")
    expect(said).to_contain_text("pruned")
    page.reload()
    expect(said).to_contain_text("pruned")
    visit(page, rt, "nonsense")
    expect(page.get_by_role("tabpanel")).to_contain_text("There is no view")
    assert "404" in errors.pop()


def test_cancelling_a_wait_leaves_its_job_and_cancelling_a_session_asks_first(page, rt):
    session = rt.session("ci")
    job = session.run(GATE)
    visit(page, rt, session.create_wait(job).id)
    button(page, "Cancel wait").click()
    agree(page)
    expect(page.locator("[aria-current=step]")).to_have_text("cancelled")
    visit(page, rt, "session:ci")
    button(page, "Cancel all").click()
    button(page, "Go back").click()
    assert not job.info().settled
    button(page, "Cancel all").click()
    agree(page)
    assert job.wait().status == "cancelled"
