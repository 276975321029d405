"""Watching a context fill, answering for it, and reading what came before a handoff."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

from playwright.sync_api import expect

import callboard
from callboard.models import Message, ScriptedModel, call
from tests.support import PATIENCE_S
from tests.ui.looking import button, region, summary, visit

MARKUP = "<img src=x onerror=alert(1)>"


def filler(turns):
    """An agent whose every turn adds about 700 tokens."""
    taken = count(1)

    def blob() -> str:
        """Some text."""
        return "x " * 1200

    def script(prompt):
        if prompt.purpose == "summary":
            return MARKUP
        return call("blob") if next(taken) < turns else "done"

    return callboard.Agent(ScriptedModel(script), tools=[blob])


def test_automatic_handoffs_show_as_a_chain_with_a_plot_briefs_and_decisions(page, rt):
    session = rt.session("lead")
    session.configure_handoff(window=4000, policy="replace", asking="auto")
    session.ask(filler(14), "fill up")
    ids = session.chain().sessions
    assert len(ids) >= 3
    visit(page, rt, "agent:lead")
    expect(page.get_by_role("group", name="Context")).to_contain_text("% of 4,000 tokens")
    page.get_by_role("link", name="Chain").click()

    members = region(page, "Sessions")
    expect(members.get_by_role("link")).to_have_text(ids)
    plot = page.get_by_role("img", name=f"Tokens over 15 turns and {len(ids) - 1} handoffs")
    expect(plot.locator(".fill")).to_have_count(len(ids))
    expect(plot.locator(".handoff")).to_have_count(len(ids) - 1)
    expect(page.locator(".plot")).to_contain_text("compaction, 3,200")
    expect(region(page, "Decisions")).to_contain_text(f"{ids[0]} to {ids[1]}")
    button(members, "Brief").first.click()
    expect(members.locator("pre")).to_have_text(session.brief(ids[1]))
    expect(members.locator("pre")).to_contain_text(MARKUP)


def test_a_proposed_handoff_needs_attention_and_takes_later_and_always(page, rt):
    session = rt.session("lead")
    session.configure_handoff(max_bytes=4000, confirm_timeout_s=PATIENCE_S)
    visit(page, rt)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(session.ask, filler(6), "fill up")
        region(page, "Needs attention").get_by_text("asks whether to hand off").click()
        dialog = page.get_by_role("alertdialog")
        expect(dialog).to_contain_text("the transcript has 4,")
        button(dialog, "Later").click()
        expect(dialog).to_contain_text("the transcript has 9,")
        assert len(session.chain().sessions) == 1
        button(dialog, "Always").click()
        assert answer.result(PATIENCE_S) == "done"
    expect(dialog).to_have_count(0)
    assert session.chain().settings.asking == "auto"
    assert len(session.chain().sessions) > 1


def test_the_command_opens_the_successor_once_and_the_old_transcript_can_be_read(page, rt):
    session = rt.session("lead")
    old = session.id
    session.record(Message("user", "go"), Message("assistant", "a\n" * 30 + "the needle"))
    visit(page, rt, "agent:lead")
    expect(page.get_by_role("group", name="Context")).to_contain_text("unknown window")
    box = page.get_by_role("textbox", name="Message lead")
    box.fill("/handoff 999")
    box.press("Enter")
    expect(page.get_by_role("alert").filter(has_text="1 to 200")).to_be_in_viewport()
    box.fill("/handoff all")
    box.press("Enter")
    brief = page.get_by_role("article", name="Handoff").first
    expect(brief).to_contain_text(f"continues {old}")
    expect(box).to_have_value("")
    session.record(*(Message("assistant", f"step {n}") for n in range(30)))
    last = page.get_by_text("step 29")
    expect(last).to_be_attached()
    expect(brief.locator("header")).to_be_in_viewport()
    page.reload()
    expect(last).to_be_in_viewport()
    expect(brief).not_to_be_in_viewport()

    page.get_by_role("group", name="Context").get_by_role("link", name=old).click()
    expect(summary(page)).to_contain_text("retired")
    expect(box).to_be_hidden()
    _, head = session.chain().sessions
    expect(page.get_by_role("link", name=head)).to_have_attribute("data-open", "agent:lead")
    visit(page, rt, "search:the needle")
    page.locator(f".view [data-open='agent:lead//{old}/1']").click()
    expect(page.locator(".found")).to_contain_text("the needle")


def test_a_setting_applies_at_once_unless_it_is_out_of_range_or_stale(page, rt):
    session = rt.session("plain")
    session.handoff()
    visit(page, rt, "session:plain")
    page.get_by_role("link", name="Chain").click()
    settings = region(page, "Settings")
    window = settings.get_by_role("textbox", name="Window")

    def enter(text):
        window.fill(text)
        window.press("Enter")

    tools = settings.get_by_label("Successor's tools")
    tools.fill("jobs,files")
    tools.press("Enter")
    expect(tools).to_have_value("jobs, files")
    settings.get_by_label("Successor's permissions").select_option("ask")
    enter("8000")
    expect(region(page, "Context")).to_contain_text("of 8,000 tokens")
    successor = session.configure_handoff().successor
    assert (successor.tools, successor.permissions) == (("jobs", "files"), "ask")
    enter("5")
    expect(settings).to_contain_text("1,000 to 100,000,000")
    expect(window).to_have_value("8,000")
    window.fill("9000")
    session.configure_handoff(window=7000)
    expect(region(page, "Context")).to_contain_text("of 7,000 tokens")
    window.press("Enter")
    expect(settings).to_contain_text("changed elsewhere")
    expect(window).to_have_value("7,000")


def test_the_form_takes_what_the_shell_takes_and_lifts_an_override(page, rt, tmp_path):
    rt.session("lead").configure_handoff(compact_percent=60)
    session = rt.session("lead/scout")
    session.ask(callboard.Agent(ScriptedModel(["done"])), "go")
    session.handoff(tools=["todos"])
    visit(page, rt, "chain:lead/scout")
    settings = region(page, "Settings")

    def enter(label, text):
        settings.get_by_role("textbox", name=label).fill(text)
        settings.get_by_role("textbox", name=label).press("Enter")

    expect(settings).to_contain_text("in force: todos")
    for label, text, says in (
        ("Successor's tools", "jobs, todoz", "there is no tool or set 'todoz'"),
        ("Successor's folder", f"{tmp_path}/missing", f"'{tmp_path}/missing' is not a folder"),
        ("Window", "many", "it should be a whole number"),
    ):
        enter(label, text)
        expect(settings).to_contain_text(f"{label}: {says}")
    enter("Window", "200,000")
    expect(region(page, "Context")).to_contain_text("of 200,000 tokens")
    expect(settings.locator("[data-key=compact_percent]")).to_contain_text("from lead")
    enter("Successor's tools", "")
    expect(settings).not_to_contain_text("in force")
    assert session.chain().overrides.tools is None
    button(settings, "Reset").click()
    expect(region(page, "Context")).to_contain_text("unknown window")
