"""Tasks, made, edited, restored and deleted from the page."""

from pathlib import Path

from playwright.sync_api import expect

from tests.ui.looking import agree, button, in_explorer, region, summary, visit

MARKUP = "<img src=x onerror=alert(1)>"


def come_back(page):
    page.evaluate("dispatchEvent(new Event('focus'))")


def test_typed_text_outlasts_a_conflict_and_a_deletion_asks_first(page, rt):
    broken = Path(rt.create_task("port two", "Break.").info().folder)
    visit(page, rt)
    in_explorer(page, "tasks").click()
    button(page, "New task").click()
    page.get_by_label("Name", exact=True).fill("Port")
    page.get_by_label("Goal", exact=True).fill(MARKUP)
    button(page, "Create").click()
    button(page, "goal").click()
    expect(region(page, "Documents")).to_contain_text(MARKUP)
    button(page, "Edit").click()
    page.get_by_label("goal.md").fill("mine")
    folder = Path(rt.task("port").info().folder)
    (folder / "goal.md").write_text("theirs")
    button(page, "Save").click()
    expect(region(page, "Documents")).to_contain_text("It now reads:theirs")
    assert (folder / "goal.md").read_text() == "theirs"
    in_explorer(page, "tasks").click()
    expect(region(page, "planning").get_by_role("link")).to_have_count(2)
    (broken / "meta.md").write_bytes(b"\xff")
    come_back(page)
    expect(region(page, "damaged")).to_contain_text("not UTF-8")
    page.get_by_label("Search tasks").fill("two")
    expect(region(page, "planning")).to_have_count(0)
    page.get_by_role("tab", name="Task port").click()
    expect(page.get_by_label("goal.md")).to_have_value("mine")
    button(page, "Replace it with mine").click()
    expect(button(page, "Edit")).to_be_visible()
    assert (folder / "goal.md").read_text().strip() == "mine"

    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Delete {folder}")
    button(page, "Go back").click()
    assert folder.exists()
    button(page, "Delete").click()
    agree(page)
    expect(page.get_by_label("Search tasks")).to_be_visible()
    assert not folder.exists()
    expect(page.locator("img")).to_have_count(0)


def test_a_person_steers_a_held_task_and_restores_a_version(page, rt, tmp_path):
    session = rt.session("dev")
    task = session.create_task("port", "Port it.", items=[MARKUP, "parser"])
    file = Path(task.info().workspace) / "a.txt"
    file.write_text(MARKUP)
    task.save("Wrote it.", next=MARKUP, items=["[x] #1"], frozen=["The port is 80"])
    task.advance()
    wait = session.create_wait(task)
    before = rt.snapshot().seq
    visit(page, rt)
    expect(page.locator(".row[data-open='task:port']")).to_contain_text("held by dev")
    visit(page, rt, wait.id)
    region(page, "Leaves").get_by_role("link", name="task:port").click()
    expect(region(page, "Checklist")).to_contain_text(f"1/2 closed#1{MARKUP}")
    button(page.get_by_role("group", name="v2"), "Diff").click()
    expect(region(page, "From v1 to v2")).to_contain_text(f"+{MARKUP}")
    assert rt.snapshot().seq == before
    button(page, "Unfreeze").click()
    agree(page)
    expect(region(page, "Frozen")).to_have_count(0)
    button(page, "Break lock").click()
    agree(page)
    expect(button(page, "Break lock")).to_have_count(0)
    button(page.get_by_role("group", name="v1"), "Restore").click()
    agree(page)
    expect(region(page, "Restored v1")).to_contain_text("removed a.txt")
    assert not file.exists()
    (spec := tmp_path / "spec.md").write_text("spec")
    page.get_by_label("Full path of a file or folder").fill(str(spec))
    button(page, "Add").click()
    expect(region(page, "References")).to_contain_text("spec.mdcopied")
    page.get_by_label("State", exact=True).select_option("paused")
    expect(summary(page)).to_contain_text("paused")
    expect(page.locator("img")).to_have_count(0)
    button(page, "Advance").click()
    expect(page.get_by_label("Message dev")).to_have_value(
        'Advance the task "port" with task_advance.'
    )
    expect(page.get_by_label("Unread").locator("li")).to_have_count(0)


def test_replacing_spares_a_second_change_that_came_after_the_warning(page, rt):
    task = rt.create_task("port", "Port it.")
    goal, workspace = Path(task.info().folder, "goal.md"), Path(task.info().workspace)
    (workspace / ".gitignore").write_text("dist/\n")
    (workspace / "dist").mkdir()
    task.save("Built.")
    visit(page, rt, "task:port")
    expect(page.get_by_role("group", name="v2")).to_contain_text("Git ignores them: dist/")
    button(page, "goal").click()
    button(page, "Edit").click()
    page.get_by_label("goal.md").fill("mine")
    goal.write_text("first")
    come_back(page)
    expect(region(page, "Documents")).to_contain_text("It now reads:first")

    goal.write_text("second")
    come_back(page)  # As the press of the click below does, in a window that was behind.
    expect(region(page, "Documents")).to_contain_text("It now reads:second")
    button(page, "Replace it with mine").click()
    expect(page.get_by_text("has changed since you read it")).to_be_in_viewport()
    assert goal.read_text() == "second"

    button(page, "Replace it with mine").click()
    expect(button(page, "Edit")).to_be_visible()
    assert goal.read_text() == "mine"
