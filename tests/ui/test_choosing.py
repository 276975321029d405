"""Choosing a session for a task, what a subagent's row shows, and hiding kinds of things."""

import os
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio
from playwright.sync_api import expect

import callboard
from callboard.models import ScriptedModel, call
from tests.agents.providers import KEY, Provider
from tests.support import CALLBOARD
from tests.ui.looking import button, in_explorer, region, visit


def test_a_task_is_advanced_in_a_new_session_by_an_agent_in_the_terminal(
    page, rt, launch, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("TERM", "dumb")
    task = rt.create_task("port", "Port it.")
    visit(page, rt, "task:port")
    expect(page.get_by_label("Session", exact=True)).to_have_text("in port, a new session")
    button(page, "Advance").click()
    page.get_by_label("Message port").press("Enter")
    expect(page.get_by_label("Unread")).to_contain_text("task_advance")

    hint = page.locator("code", has_text="callboard agent")
    arguments = shlex.split(hint.inner_text().replace(" NAME", " mock"))[1:]
    steps = [call("task_advance", name="port"), "I have the task."]
    ours, theirs = os.openpty()
    with Provider(lambda request: steps[request.turn]) as provider, open(ours), open(theirs):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        argv = [CALLBOARD, *arguments, "--base-url", provider.url("openai")]
        launch(argv, foreground=True, **streams)
        expect(page.locator(".conversation")).to_contain_text("I have the task.")
        expect(hint).to_be_hidden()
        assert task.info().hold.session == "port"


def test_a_session_whose_agent_lacks_the_tool_cannot_be_chosen(page, rt):
    for name, tools in (("port", ["jobs"]), ("porter", ["tasks"])):
        rt.session(name).ask(callboard.Agent(ScriptedModel(["done"]), tools=tools), "go")
    rt.create_task("port", "Port it.")
    visit(page, rt, "task:port")
    sessions = page.get_by_label("Session", exact=True)
    expect(sessions).to_have_value("port-2")
    expect(sessions.locator(":disabled")).to_have_text("in port, which lacks task_advance")
    sessions.select_option("porter")
    button(page, "Advance").click()
    expect(page.get_by_label("Message porter")).not_to_be_empty()


@pytest.fixture
def lead(rt):
    """An agent at work, with a job of its own, and a subagent that has started one."""
    turns = {
        "lead": [call("subagent_start", prompt="dig", name="scout", continuable=True)],
        "lead/scout": [call("job_start", commands=["true"])],
    }

    async def script(prompt):
        return turns[prompt.session].pop() if turns[prompt.session] else await trio.sleep_forever()

    session, policy = rt.session("lead"), callboard.Policy("full")
    session.run("true").wait()
    agent = callboard.Agent(ScriptedModel(script), tools=["jobs", "agents"], policy=policy)
    with ThreadPoolExecutor() as pool:
        pool.submit(session.ask, agent, "go")
        yield session
        session.cancel()


def test_a_subagents_row_has_its_mode_model_and_jobs(page, rt, lead):
    visit(page, rt, "agent:lead")
    scout = region(page, "Subagents").get_by_label("lead/scout")
    expect(scout).to_contain_text("continuable · scripted · full")
    scout.get_by_role("link", name="job-3").click()
    expect(page.get_by_role("heading", name="true")).to_be_visible()


def test_the_settings_hide_each_kind_and_no_other(page, rt, lead):
    def hide(label):
        visit(page, rt, "settings")
        region(page, "Sections").get_by_label(label).uncheck()

    lead.create_team("crew").add("build")
    visit(page, rt, "agent:lead")
    own_job, *scouts = (in_explorer(page, each) for each in ("job-1", "job-2", "agent:lead/scout"))
    for each in (own_job, *scouts, region(page, "Subagents")):
        expect(each).to_be_visible()

    hide("Subagents")
    for each in scouts:
        expect(each).to_be_hidden()
    visit(page, rt, "agent:lead")
    expect(region(page, "Usage")).to_be_visible()
    expect(region(page, "Subagents")).to_be_hidden()
    expect(own_job).to_be_visible()
    hide("Jobs")
    expect(own_job).to_be_hidden()

    hide("tickets")
    visit(page, rt, "team-1")
    expect(region(page, "Board")).to_be_hidden()
    expect(region(page, "Mail")).to_be_visible()
    hide("mail")
    visit(page, rt, "team-1")
    expect(region(page, "Mail")).to_be_hidden()
    expect(region(page, "Roster")).to_be_visible()
    expect(button(page, "Message")).to_have_count(0)
