"""A workflow's timeline, its controls, and when it needs attention."""

from contextlib import suppress

import pytest
from playwright.sync_api import expect

import callboard
import callboard.sync
from tests.support import eventually
from tests.ui.looking import agree, button, region, summary, visit

MARKUP = '<img src=x onerror="document.title=1">'


@callboard.workflow
async def count(flow):
    async def check(number):
        return 1 / (number - 77)

    for number in range(1, 1201):
        with suppress(ZeroDivisionError):
            await flow.step(check, number, name=f"check {number}")


@pytest.fixture
def rt(store):
    with callboard.sync.open_runtime(store, workflows=[count]) as runtime:
        yield runtime


@pytest.fixture
def deploy(store, rt):
    """A program beside the store's owner, which outlasts it."""
    return lambda *workflows: callboard.sync.open_runtime(store, workflows=workflows)


def rows(page):
    return region(page, "Steps").get_by_role("listitem")


@callboard.workflow
def order(flow, item):
    return [flow.step(str, item, name=f"charge {item}"), flow.receive(f"approve {item}")]


def test_it_is_shown_live_and_signalled_and_its_text_stays_text(page, rt, deploy):
    job = rt.session("shop").start(order, MARKUP, key=MARKUP)
    visit(page, rt)
    attention = page.locator(".concern")
    expect(attention).to_contain_text("no process has registered the workflow 'order'")
    with deploy(order):
        expect(attention).to_have_count(0)
        visit(page, rt, job.id)
        expect(rows(page)).to_contain_text([f"charge {MARKUP}", f"receive approve {MARKUP}"])
        expect(summary(page)).to_contain_text("waiting for the message")
        rows(page).first.get_by_role("button").click()
        expect(rows(page).first.locator("pre")).to_contain_text("<img src=x")

        page.get_by_label("Payload").fill("yes")
        button(page, "Send").click()
        expect(page.get_by_role("alert").filter(has_text="not JSON")).to_be_in_viewport()
        page.get_by_label("Payload").fill('"yes"')
        button(page, "Send").click()
        assert job.result() == [MARKUP, "yes"]
        expect(rows(page).nth(1)).to_contain_text("succeeded")
        expect(region(page, "Signal")).to_have_count(0)
    assert page.locator("img, [onerror]").count() == 0


def test_a_failure_is_shown_and_it_is_retried_from_a_step(page, rt, deploy):
    ledger = []

    def note(what):
        ledger.append(what)
        if len(ledger) == 3:
            raise ValueError("no van")

    @callboard.workflow
    def deliver(flow):
        for what in ("pay", "pack", "ship"):
            flow.step(note, what, name=what)

    with deploy(deliver):
        visit(page, rt, rt.session("shop").start(deliver).id)
        expect(summary(page)).to_contain_text("failed")
        expect(rows(page).last).to_contain_text("ValueError: no van")
        expect(button(page, "Go on")).to_have_count(0)
        rows(page).nth(1).get_by_role("button").click()
        button(page, "Retry from here").click()
        agree(page)
        expect(summary(page)).to_contain_text("succeeded")
        expect(rows(page).nth(1)).to_contain_text("forgotten by a retry")
    assert ledger == ["pay", "pack", "ship", "pack", "ship"]


def test_a_stopped_one_needs_attention_and_can_be_told_to_go_on(page, rt, deploy):
    with deploy(order):
        job = rt.session("shop").start(order, "tea")
        eventually(lambda: len(job.steps()) == 2)

    @callboard.workflow(name="order")
    def edited(flow, item):
        return flow.step(str, item, name="bill")

    with deploy(edited):
        job.signal("approve tea")
        visit(page, rt)
        page.locator(".concern a", has_text="'bill'").click()
        expect(rows(page).filter(has_text="recovery")).to_contain_text("after a pause")
        button(page, "Go on").click()
        agree(page)
        expect(summary(page)).to_contain_text("succeeded")
    assert job.result() == "tea"


def test_a_long_timeline_is_paged_and_its_errors_can_be_found(page, rt):
    (job := rt.session("shop").start(count)).result()
    visit(page, rt, job.id)
    expect(rows(page).last).to_contain_text("check 1200")
    expect(rows(page)).to_have_count(50)
    button(page, "Earlier").click()
    expect(region(page, "Steps")).to_contain_text("1,101 to 1,150 of 1,200")
    button(page, "First").click()
    expect(rows(page).last).to_contain_text("check 50")
    button(page, "Later").click()
    expect(rows(page).first).to_contain_text("check 51")
    page.get_by_label("Only notable").check()
    expect(rows(page)).to_contain_text(["check 77"])
    expect(rows(page)).to_have_count(1)


def test_a_schedule_shows_its_workflow_and_links_to_its_last_job(page, rt):
    schedule = rt.session("shop").schedule(workflow=order, args=["tea"], after=0)
    visit(page, rt, schedule.id)
    expect(region(page, "Workflow")).to_contain_text('order("tea")')
    expect(page.locator(".focused [data-key='Last job'] a")).to_have_text("job-1")
