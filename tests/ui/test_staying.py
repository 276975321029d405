"""A tab comes back as it was left, and what was typed lasts as long as what it was typed for."""

import re
from pathlib import Path

from playwright.sync_api import expect

import callboard.sync
from callboard.models import Message
from tests.ui.looking import agree, button, in_explorer, output, region, visit

WOULD_ASK_BEFORE_A_RELOAD = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"


def tab(page, name):
    return page.get_by_role("tab", name=name, exact=True)


def scroll(box, top):
    """As soon as it is long enough."""
    reached = "([box, top]) => { box.scrollTop = top; return box.scrollTop === top }"
    box.page.wait_for_function(reached, arg=[box.element_handle(), top])


def edit_the_goal(page, rt):
    visit(page, rt, "task:port")
    button(page, "goal").click()
    button(page, "Edit").click()
    page.get_by_label("goal.md").fill("mine")
    assert page.evaluate(WOULD_ASK_BEFORE_A_RELOAD)


def test_every_kind_of_scroll_outlasts_a_change_of_tab_and_going_back(page, rt):
    session = rt.session("lead")
    job = session.run("seq 300")
    session.map(str, range(200)).wait()
    job.wait()
    for number in range(40):
        session.record(Message("assistant", f"Message {number}"))
    team = session.create_team("crew")
    for number in range(45):
        team.add(f"Ticket {number}")
    boxes = {
        "team-1": page.locator(".panel"),
        "group-1": page.locator(".scroller"),
        job.id: output(page),
        "agent:lead": page.get_by_role("log"),
    }
    for address, box in boxes.items():
        visit(page, rt, address)
        scroll(box, 400)
        page.locator("#settings").click()
        expect(region(page, "Theme")).to_be_visible()
        page.go_back()
        expect(box).to_have_js_property("scrollTop", 400)
    for address, box in boxes.items():
        page.locator(f".tab[data-key='{address}'] [role=tab]").click()
        expect(box).to_have_js_property("scrollTop", 400)
    page.keyboard.press("d")
    expect(page.locator(".focused").get_by_role("log")).to_have_js_property("scrollTop", 400)


def test_a_tab_catches_up_on_its_return_and_goes_on_following(page, rt):
    session = rt.session("lead")
    job = session.run("seq 200; until [ -e go ]; do sleep 0.02; done; seq 201 400")
    visit(page, rt, job.id)
    expect(output(page)).to_contain_text("200")
    tab(page, "Overview").click()
    Path("go").touch()
    job.wait()
    tab(page, job.id).click()
    expect(output(page)).to_contain_text("400")
    at_the_end = "(log) => log.scrollHeight - log.scrollTop - log.clientHeight < 2"
    page.wait_for_function(at_the_end, arg=output(page).element_handle())


def test_a_control_that_comes_back_with_its_tab_has_to_settle_again(page, rt):
    job = rt.session("lead").run("sleep 900")
    visit(page, rt, job.id)
    expect(button(page, "Cancel")).to_be_enabled()
    tab(page, "Overview").click()
    return_and_look = """async (tab) => {
      tab.click();
      await null;
      return document.querySelector(".view [data-key=Cancel]").ariaDisabled;
    }"""
    assert tab(page, job.id).evaluate(return_and_look) == "true"
    job.cancel()


def test_a_search_that_is_asked_again_runs_again(page, rt):
    session = rt.session("lead")
    session.run("true", label="needle one").wait()
    visit(page, rt, "search:needle")
    expect(page.locator(".hit")).to_have_count(1)
    tab(page, "Overview").click()
    session.run("true", label="needle two").wait()
    page.get_by_label("Search the store").fill("needle")
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_have_count(2)


def test_drafts_can_be_reached_while_disconnected_even_from_a_closed_tab(page, store, errors):
    boxes = {
        "Task port": page.get_by_label("goal.md"),
        "team-1": page.get_by_label("Message the team"),
        "Agent lead": page.get_by_label("Message lead"),
    }
    with callboard.sync.open_runtime(store) as rt:
        rt.session("lead").create_team("crew")
        rt.create_task("port", "Port it.")
        edit_the_goal(page, rt)
        for address, name in (("team-1", "team-1"), ("agent:lead", "Agent lead")):
            visit(page, rt, address)
            boxes[name].fill("mine")
    expect(page.locator("#link")).to_have_text("Not connected")
    for name, box in boxes.items():
        tab(page, name).click()
        expect(box).to_be_visible()
        page.keyboard.press("x")
        expect(box).to_have_count(0)
        page.keyboard.press("u")
        expect(box).to_be_visible()
        expect(box).to_have_value("mine")
    page.close()
    errors[:] = [each for each in errors if not re.search("net::ERR_|WebSocket", each)]


def test_deleting_a_task_says_that_it_drops_the_draft_and_does(page, rt):
    rt.create_task("port", "Port it.")
    edit_the_goal(page, rt)
    button(page, "Delete").click()
    assert "Lose your unsaved changes to goal.md" in agree(page)
    expect(page.get_by_label("Search tasks")).to_be_visible()
    assert not page.evaluate(WOULD_ASK_BEFORE_A_RELOAD)


def test_a_draft_of_a_task_that_was_deleted_elsewhere_can_only_be_copied(page, rt):
    task = rt.create_task("port", "Port it.")
    edit_the_goal(page, rt)
    task.delete(task.plan_deletion())
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(region(page, "What you had typed in goal.md")).to_contain_text("mine")
    expect(button(page, "Save")).to_have_count(0)
    assert not page.evaluate(WOULD_ASK_BEFORE_A_RELOAD)


def test_a_draft_does_not_pass_to_a_new_task_of_the_same_name(page, rt):
    task = rt.create_task("port", "Port it.")
    edit_the_goal(page, rt)
    tab(page, "Overview").click()
    task.delete(task.plan_deletion())
    rt.create_task("port", "Another goal.")
    tab(page, "Task port").click()
    expect(region(page, "Documents")).to_contain_text("Another goal.")
    expect(page.get_by_label("goal.md", exact=True)).to_be_hidden()
    assert not page.evaluate(WOULD_ASK_BEFORE_A_RELOAD)


def test_the_list_of_tasks_lets_go_of_a_deleted_ones_draft(page, rt):
    task = rt.create_task("port", "Port it.")
    edit_the_goal(page, rt)
    button(page, "Close Task port").click()
    task.delete(task.plan_deletion())
    in_explorer(page, "tasks").click()
    expect(page.get_by_text("No tasks yet.")).to_be_visible()
    assert not page.evaluate(WOULD_ASK_BEFORE_A_RELOAD)
