"""A click does only what the person saw, and its outcome is shown where they are looking."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from callboard.models import call
from tests.agents.providers import Provider
from tests.cli.test_terminal import talk  # noqa: F401
from tests.learning.learner import git, make_learner
from tests.support import PATIENCE_S, eventually
from tests.ui.looking import agree, button, region, summary, visit

FOREVER = "sleep 1000"


@pytest.fixture
def other(browser, rt):
    """A second person's browser."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        yield context.new_page()


def outcome(page):
    return page.locator("#outcome")


def aim(page, control):
    """Rest the pointer on a control and stop the page's clock, so that no test has to be quick."""
    control.click(trial=True)
    box = control.bounding_box()
    page.mouse.move(*(point := (box["x"] + box["width"] - 12, box["y"] + box["height"] / 2)))
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    return point


def click_once_replaced(page, point, text):
    """Click as soon as the control under the pointer, with its surroundings, says `text`."""
    under = "([x, y]) => document.elementFromPoint(x, y).closest('button')"
    said = f"point => ({under})(point)?.closest('.approval, .actions').textContent ?? ''"

    def has_come():
        page.clock.run_for(20)
        return text in page.evaluate(said, point)

    eventually(has_come)
    page.mouse.click(*point)
    expect(outcome(page)).to_contain_text("nothing was done")
    page.clock.resume()


def test_an_approval_that_slides_under_the_pointer_is_not_allowed(page, other, rt, store, talk):  # noqa: F811
    commands = [call("job_start", commands=[f"touch {name}"]) for name in ("first", "other")]
    page.clock.install()
    visit(page, rt)
    with Provider(lambda request: commands[request.turn :][:1] or "Over.") as provider:
        chat = talk(provider, "--store", str(store))
        chat.type("Go.\r")
        chat.shows(r"Allow approval-1\?")
        visit(page, rt, "agent:chat-1")
        visit(other, rt, "agent:chat-1")
        point = aim(page, button(page, "Allow"))
        button(other, "Allow").click()
        expect(outcome(other)).to_contain_text("Allowed approval-1")
        chat.shows(r"Allow approval-2\?")
        click_once_replaced(page, point, "touch other")
        button(page, "Deny").click()
        chat.shows(r"Over\.")
    eventually(Path("first").exists)
    assert not Path("other").exists()


def test_cancel_all_does_not_take_a_click_meant_for_retry(page, other, rt):
    session = rt.session()
    job = session.run(f"[ -e again ] && {FOREVER}")
    group = session.create_group("one", job)
    job.wait()
    Path("again").touch()
    page.clock.install()
    for each in (page, other):
        visit(each, rt, group.id)
    point = aim(page, button(page, "Retry unsuccessful"))
    button(other, "Retry unsuccessful").click()
    click_once_replaced(page, point, "Cancel all")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert not job.info().settled


def test_hand_off_does_not_take_a_click_meant_for_interrupt(page, rt, store, talk):  # noqa: F811
    script = [[call("wait_create", ids=["signal:go"])], "Over."]
    page.clock.install()
    with Provider(script) as provider:
        chat = talk(provider, "--store", str(store))
        chat.type("Go.\r")
        eventually(lambda: provider.requests)
        visit(page, rt, "agent:chat-1")
        point = aim(page, button(page, "Interrupt"))
        rt.session("chat-1").signal("go")
        chat.shows(r"Over\.")
        eventually(lambda: page.clock.run_for(20) or not button(page, "Interrupt").count())
        click_once_replaced(page, point, "Hand off")
        button(page, "Hand off").click()
        assert "Retire" in agree(page)[0]
        expect(outcome(page)).to_contain_text("has moved to a fresh session")


def test_cancel_all_lists_everything_and_does_nothing_that_came_after_the_list(page, rt):
    session = rt.session("ci")
    job = rt.session("ci/child").run(FOREVER, label="<b>build")
    session.schedule(prompt="Look.", every=3600)
    session.set_goal("Ship it.")
    visit(page, rt, "session:ci")
    button(page, "Cancel all").click()
    dialog = page.get_by_role("dialog")
    listed = ["Delete schedule-1 (Look.)", "Pause goal-1 (Ship it.)", "Cancel job-1 (<b>build)"]
    expect(dialog.get_by_role("listitem")).to_have_text(listed)
    page.keyboard.press("x")
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)
    expect(button(page, "Cancel all")).to_be_focused()

    button(page, "Cancel all").click()
    expect(dialog).to_be_visible()
    session.schedule(prompt="Later.", every=3600)
    assert agree(page) == listed
    expect(dialog).to_contain_text("Delete schedule-2 (Later.)")
    assert not job.info().settled
    agree(page)
    expect(outcome(page)).to_have_text("Cancelled all of ci.")
    assert job.info().status == "cancelled"
    expect(region(page, "Schedules")).to_have_count(0)


def test_a_plan_shows_what_it_removes_and_says_so_if_it_then_conflicts(page, rt, tmp_path):
    root = make_learner(tmp_path / "learner", "manual")
    learning = rt.session("script").learning(root)

    def propose(*lines):
        board = {"kind": "dashboard", "content": "\n".join(["# Dashboard", "", *lines, ""])}
        return learning.apply([board], base=git(root, "rev-parse", "HEAD"))

    propose("keep", "drop")
    visit(page, rt)
    button(page, "Allow").click()
    expect(outcome(page)).to_contain_text("Committed plan-1")
    propose("keep")
    expect(page.locator(".approval .red")).to_have_text(["- drop"])
    expect(page.locator(".approval .green")).to_have_count(0)
    git(root, "commit", "--allow-empty", "-m", "Meanwhile")
    button(page, "Allow").click()
    expect(outcome(page)).to_contain_text("plan-2 was not committed (conflict)")
    expect(outcome(page)).to_have_role("alert")
    visit(page, rt, "plan-2")
    expect(region(page, "Proposal").locator(".red")).to_have_text(["- drop"])


def test_a_restore_lists_its_files_and_its_refusal_is_shown_in_sight(page, rt):
    session = rt.session("dev")
    task = session.create_task("port", "Port it.")
    for number in range(9):
        Path(task.info().workspace, "a.txt").write_text(str(number))
        task.save(f"Round {number}.")
    task.advance()
    page.set_viewport_size({"width": 1360, "height": 400})
    visit(page, rt, "task:port")
    restore = button(page.get_by_role("group", name="v9", exact=True), "Restore")
    restore.click()
    assert agree(page)[1:] == ["Overwrite a.txt"]
    expect(outcome(page)).to_contain_text("dev")
    expect(outcome(page)).to_be_in_viewport(ratio=1)
    assert abs(outcome(page).bounding_box()["y"] - restore.bounding_box()["y"]) < 120
    expect(restore).to_be_focused()


def test_keys_submit_forms_and_an_edit_conflict_marks_its_differences(page, rt):
    visit(page, rt, "tasks")
    button(page, "New task").click()
    page.get_by_label("Goal", exact=True).fill("Port it.")
    page.get_by_label("Name", exact=True).fill("port")
    page.keyboard.press("Enter")
    button(page, "goal").click()
    button(page, "Edit").click()
    page.get_by_label("goal.md").fill("same\nmine\n")
    Path(rt.task("port").info().folder, "goal.md").write_text("same\ntheirs\n")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".diff .red")).to_have_text(["- theirs"])
    expect(page.locator(".diff .green")).to_have_text(["+ mine"])
    page.get_by_label("goal.md").fill("same\ntheirs\nmine\n")
    expect(page.locator(".diff .red")).to_have_count(0)

    (spec := Path("spec.md").resolve()).write_text("spec")
    (path := page.get_by_label("Full path of a file or folder")).fill(str(spec))
    page.keyboard.press("Enter")
    expect(region(page, "References")).to_contain_text("spec.mdcopied")
    expect(path).to_be_focused()


def test_the_focus_stays_where_a_control_stood_and_presses_no_successor(page, rt):
    rt.session("solo").set_goal("Ship it.")
    visit(page, rt, "goal-1")
    button(page, "Pause").press("Enter")
    expect(summary(page)).to_contain_text("paused")
    expect(page.locator(".actions")).to_be_focused()
    rt.session("solo").run("true").wait()
    expect(page.locator("#explorer")).to_contain_text("job-1")
    expect(page.locator(".actions")).to_be_focused()
    page.keyboard.press("Tab")
    expect(button(page, "Resume")).to_be_focused()


def centre(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press(page, click_count):
    """One click of a quick series, where the pointer is."""
    page.mouse.down(click_count=click_count)
    page.mouse.up(click_count=click_count)


def test_a_quick_second_click_keeps_the_outcome_of_the_first_in_sight(page, rt, tmp_path):
    root = make_learner(tmp_path / "learner", "manual")
    board = {"kind": "dashboard", "content": "# Dashboard\n\nNew\n"}
    rt.session("script").learning(root).apply([board], base=git(root, "rev-parse", "HEAD"))
    git(root, "commit", "--allow-empty", "-m", "Meanwhile")
    visit(page, rt)
    button(page, "Allow").click()
    expect(outcome(page)).to_contain_text("was not committed")
    press(page, 2)
    expect(outcome(page)).to_be_visible()
    page.keyboard.press("Escape")
    expect(outcome(page)).to_be_hidden()


def test_a_person_who_clicks_again_and_again_is_told_why_and_then_obeyed(page, rt):
    rt.session("solo").set_goal("Ship it.")
    page.clock.install()
    visit(page, rt, "goal-1")
    aim(page, button(page, "Pause"))
    page.locator(".focused .view").evaluate("view => view.style.marginTop = '100px'")
    page.mouse.move(*centre(button(page, "Pause")))
    for click_count in (1, 2):
        press(page, click_count)
        expect(outcome(page)).to_be_visible()
        expect(outcome(page)).to_contain_text("nothing was done")
    page.clock.resume()
    expect(button(page, "Pause")).to_be_enabled()
    press(page, 3)
    expect(summary(page)).to_contain_text("paused")


@pytest.mark.parametrize("forced", [False, True])
def test_scrolling_is_the_persons_own_move_unless_a_shorter_page_forces_it(page, rt, forced):
    rt.session("solo").set_goal("Ship it.")
    page.clock.install()
    visit(page, rt, "goal-1")
    view, pause = page.locator(".focused .view"), button(page, "Pause")
    view.evaluate("view => view.style.padding = '2000px 0 5000px'")
    expect(pause).to_be_enabled()
    pause.evaluate("control => control.scrollIntoView({ block: 'center' })")
    aim(page, pause)
    shrink = """(view, forced) => {
        const panel = view.closest('.panel');
        view.style.paddingBottom = forced ? '0' : '4900px';
        if (!forced) panel.scrollBy(0, 100);
    }"""
    view.evaluate(shrink, forced)
    page.mouse.click(*centre(pause))
    page.clock.resume()
    if forced:
        expect(outcome(page)).to_contain_text("nothing was done")
    else:
        expect(summary(page)).to_contain_text("paused")


@pytest.fixture
def before_sending(page):
    """Maps an operation to what happens as the page's next request for it is on its way."""
    meanwhile = {}

    def relay(socket):
        def send(message):
            for name in [name for name in meanwhile if f'"{name}"' in message]:
                meanwhile.pop(name)()
            server.send(message)

        server = socket.connect_to_server()
        socket.on_message(send)

    page.route_web_socket("**", relay)
    return meanwhile


def test_a_restore_removes_no_file_that_came_after_the_last_look(page, rt, before_sending):
    task = rt.session("dev").create_task("port", "Port it.")
    task.save("Began.")
    late = Path(task.info().workspace, "late.txt")
    before_sending["task.restore"] = late.touch
    visit(page, rt, "task:port")
    button(page.get_by_role("group", name="v2"), "Restore").click()
    assert agree(page)[1:] == []
    expect(page.get_by_role("dialog")).to_contain_text("nothing was done")
    assert late.exists() and task.info().version == 2
    assert agree(page)[1:] == ["Remove late.txt"]
    expect(region(page, "Restored v2")).to_contain_text("removed late.txt")


def test_a_lock_that_changed_hands_after_the_last_look_is_not_broken(page, rt, before_sending):
    task = rt.session("dev").create_task("port", "Port it.")
    task.advance()

    def change_hands():
        task.unlock()
        rt.session("ops").task("port").advance()

    before_sending["task.break_lock"] = change_hands
    visit(page, rt, "task:port")
    button(page, "Break lock").click()
    assert "from dev" in agree(page)[0]
    expect(page.get_by_role("dialog")).to_contain_text("nothing was done")
    assert task.info().hold.session == "ops"
    assert "from ops" in agree(page)[0]
    expect(outcome(page)).to_have_text("Broke the lock.")
    assert task.info().hold is None
