"""Watching an agent, writing to it and answering it, with no terminal."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trio
from playwright.sync_api import expect

import callboard
from callboard.models import AgentInterruptedError, Message, ScriptedModel, Usage, call
from tests.acp.scripted import Scripted
from tests.support import PATIENCE_S
from tests.ui.looking import agree, button, in_explorer, region, summary, visit

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture
def ask(rt):
    """Runs an agent in the session `lead`, beside the test. Gives a future of its answer."""
    session = rt.session("lead")

    def start(script, prompt="go", **options):
        return pool.submit(session.ask, callboard.Agent(ScriptedModel(script), **options), prompt)

    with ThreadPoolExecutor() as pool:
        yield start
        session.cancel()


def test_a_transcript_grows_live_and_takes_queued_and_steering_messages(page, rt, ask):
    gate = threading.Event()

    async def script(prompt):
        if len(prompt.messages) == 1:
            await trio.to_thread.run_sync(gate.wait, PATIENCE_S, abandon_on_cancel=True)
            return [MARKUP, call("todo_create", todos=[{"title": MARKUP, "status": "active"}])]
        return f"heard {prompt.messages[-1].text}"

    rt.session("lead").pin(MARKUP)
    answer = ask(script, f"look at job-1 {MARKUP}")
    visit(page, rt)
    in_explorer(page, "agent:lead").click()
    expect(summary(page)).to_contain_text("thinking")
    box = page.get_by_role("textbox", name="Message lead")
    box.fill("afterwards")
    box.press("Enter")
    expect(box).to_have_value("")
    box.fill("at once")
    button(page, "Steer").click()
    expect(page.locator(".unread li")).to_have_text(
        ["Queuedafterwards", "For its next stepat once"]
    )
    gate.set()

    said = page.get_by_role("article", name="Person").locator(".words")
    expect(said).to_have_text([f"look at job-1 {MARKUP}", "at once", "afterwards"])
    expect(said.get_by_role("link")).to_have_attribute("data-open", "job-1")
    expect(page.get_by_role("article", name="Agent").first).to_contain_text(MARKUP)
    expect(region(page, "Todos")).to_contain_text(f"0/1 done, now: {MARKUP}")
    result = page.get_by_role("article", name="Tool")
    expect(result.locator("pre")).to_be_hidden()
    result.get_by_text("Result of todo_create").click()
    expect(result.locator("pre")).to_contain_text("todo-1")
    expect(page.locator(".view img")).to_have_count(0)
    expect(region(page, "Usage")).not_to_contain_text("Cost")
    assert answer.result(PATIENCE_S).startswith("heard")

    button(page, "Remove").click()
    agree(page)
    expect(region(page, "Pins")).to_have_count(0)
    assert not rt.session("lead").todos().pins
    page.get_by_role("link", name="Jobs", exact=True).click()
    page.get_by_role("link", name="Agent", exact=True).click()
    expect(said).to_have_count(3)


def test_approvals_are_answered_from_the_landing_view_and_the_agents(page, rt, ask):
    long = f"touch long # {'x' * 3000} the end"
    visit(page, rt)
    commands = ["touch yes # \u202e<b>", "touch no", long]
    answer = ask([*(call("job_start", commands=[each]) for each in commands), "over"])
    attention = region(page, "Needs attention")
    expect(attention.locator("pre")).to_contain_text(r"touch yes # \u202e<b>")
    button(page, "Allow").click()
    expect(attention.locator("pre")).to_contain_text("touch no")
    button(page, "Allow").dispatch_event("click", {"detail": 2})  # The rest of a double click.
    button(page, "Deny").click()
    expect(attention.locator("pre")).to_contain_text("touch long")
    expect(button(page, "Allow")).to_have_count(0)

    attention.get_by_role("link").click()
    region(page, "Approvals").get_by_role("button", name="Show all to allow").click()
    expect(region(page, "Approvals").locator("pre")).to_contain_text(long)
    button(page, "Allow").click()
    assert answer.result(PATIENCE_S) == "over"
    assert rt.session("lead").wait("job-1", "job-2").ok
    assert [Path(name).exists() for name in ("yes", "no", "long")] == [True, False, True]


def test_a_subagent_and_its_parent_are_messaged_and_interrupted(page, rt, ask):
    async def script(prompt):
        if len(prompt.messages) == 1 and prompt.session == "lead":
            return call("subagent_start", prompt="dig", name="scout")
        return await trio.sleep_forever()

    answer = ask(script, tools=["agents"], budget=callboard.Budget(tokens=900_000))
    visit(page, rt, "agent:lead")
    scout = region(page, "Subagents").get_by_role("listitem", name="lead/scout")
    expect(scout).to_contain_text("thinking")
    expect(region(page, "Usage")).to_contain_text("of 900,000 tokens")
    button(scout, "Message").click()
    page.keyboard.type("deeper\n")
    expect(page.get_by_role("textbox", name="Message lead/scout")).to_have_value("")
    assert rt.session("lead/scout").agent_info().unread == 1
    button(scout, "Interrupt").click()
    expect(scout).to_contain_text("interrupted by a person")
    button(page.locator(".title"), "Interrupt").click()
    with pytest.raises(AgentInterruptedError):
        answer.result(PATIENCE_S)

    visit(page, rt, "job-1")
    expect(summary(page)).to_contain_text("cancelled")
    expect(button(page, "Retry")).to_have_count(0)
    page.locator(".facts").get_by_role("link", name="lead/scout").click()
    expect(page.get_by_role("article", name="Agent lead")).to_contain_text("dig")
    expect(page.get_by_role("textbox", name="Message lead/scout")).to_be_disabled()


def test_a_long_transcript_is_paged_and_a_search_opens_it_at_the_hit(page, rt):
    session = rt.session("lead")
    texts = [f"line {n}" for n in range(400)]
    texts[120] = f"{'hay ' * 1000}needle"
    session.record(*(Message("user", text) for text in texts), usage=Usage(5, 5), cost=1.5)
    visit(page, rt, "agent:lead")
    messages = page.locator(".message .words")
    expect(messages.last).to_have_text("line 399")
    expect(region(page, "Usage")).to_contain_text("Cost1.50")
    session.record(Message("assistant", "word\n" * 30 + "last"))
    expect(page.get_by_role("button", name="Show all")).to_be_in_viewport()
    page.get_by_role("button", name="Show all").click()
    expect(messages.last).to_contain_text("last")
    for first in (300, 250, 200):
        button(page, "Earlier messages").click()
        expect(messages.first).to_have_text(f"line {first}")
    expect(messages).to_have_text(texts[200:350])
    button(page, "Later messages").click()
    expect(messages).to_have_text(texts[250:400])
    button(page, "Go to the end").click()
    expect(page.get_by_role("article", name="Agent")).to_be_in_viewport()

    seq = rt.snapshot().seq
    visit(page, rt, "search:NEEDLE")
    page.locator(".hit").get_by_role("link").click()
    expect(page.locator(".found")).to_contain_text("hay needle")
    expect(page.locator(".found")).to_be_in_viewport()
    assert rt.snapshot().seq == seq

    visit(page, rt, "search:line")
    expect(page.locator(".hit")).to_have_count(50)
    button(page, "Show more").click()
    expect(page.locator(".hit").last).to_contain_text("line 300")


def test_an_outside_agent_shows_its_diffs_plan_fill_and_cost(page, rt):
    plan = {"sessionUpdate": "plan", "entries": [{"content": MARKUP, "status": "in_progress"}]}
    diff = {"type": "diff", "path": "/lexer.py", "oldText": "old", "newText": MARKUP}
    edit = {"tool": "Edit", "kind": "edit", "content": [diff]}
    fill = {"used": 50_000, "size": 100_000, "cost": 0.5}
    outside = Scripted(Path.cwd(), [{"update": plan}, edit, fill, "Ported."])
    rt.session("lead").ask(callboard.Agent(outside.name), "Port it.")
    visit(page, rt)
    in_explorer(page, "agent:lead").click()
    page.locator("summary", has_text="/lexer.py").last.click()
    expect(page.locator(".message .red")).to_have_text("-old")
    expect(page.locator(".message .green")).to_have_text(f"+{MARKUP}")
    expect(region(page, "Its own plan")).to_contain_text(MARKUP)
    expect(region(page, "Usage")).to_contain_text("0.5000")
    expect(page.get_by_role("group", name="Context")).to_contain_text("50%")
