"""Forms take what the shell takes, and refuse in the words that are on screen."""

import trio
from playwright.sync_api import expect

import callboard
from tests.ui.looking import button, region, summary, visit


def test_a_refusal_names_each_wrong_field_by_its_label(page, rt):
    visit(page, rt, "tasks")
    button(page, "New task").click()
    page.get_by_label("Name", exact=True).fill("x" * 201)
    page.get_by_label("Workspace").fill("here")
    button(page, "Create").click()
    expect(page.locator("body")).to_contain_text(
        "Name: it should have at most 200 characters. Goal: it should not be empty. "
        "Workspace: give an absolute path"
    )

    rt.session("lead")
    visit(page, rt, "agent:lead")
    page.get_by_label("Message lead").fill("/handoff 0")
    button(page, "Queue").click()
    refusal = "/handoff: 0 is outside the allowed range, 1 to 200."
    expect(page.get_by_text(refusal, exact=True).first).to_be_visible()

    visit(page, rt, "search:" + "x" * 1001)
    expect(page.locator("body")).to_contain_text("Search: it should have at most 1000 characters.")


def test_a_path_may_begin_with_a_tilde(page, rt, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "parser").mkdir()
    (tmp_path / "spec.md").write_text("spec")
    visit(page, rt, "tasks")
    button(page, "New task").click()
    for label, text in {"Name": "port", "Goal": "Port it.", "Workspace": "~/parser"}.items():
        page.get_by_role("textbox", name=label).fill(text)
    button(page, "Create").click()
    expect(page.locator(".focused .facts")).to_contain_text(f"{tmp_path}/parser")

    references = region(page, "References")
    references.get_by_role("textbox").fill("spec.md")
    button(references, "Add").click()
    expect(page.get_by_text("Path: give an absolute path")).to_be_in_viewport()
    references.get_by_role("textbox").fill("~/spec.md")
    button(references, "Add").click()
    expect(references).to_contain_text("spec.mdcopied")


def test_progress_is_written_in_full(page, rt):
    async def copy():
        callboard.current_job().progress(1_234_567, 2e9)
        await trio.sleep_forever()

    job = rt.session("ci").spawn(copy)
    visit(page, rt, job.id)
    expect(summary(page)).to_contain_text("1,234,567 of 2,000,000,000")
    job.cancel()
