"""What is shown is how things stand now, or says that it may not be."""

import os
import re
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

import callboard.sync
from tests.agents.providers import KEY, Provider
from tests.support import CALLBOARD, GATE, PATIENCE_S, cli, cli_json, daemon_of, eventually
from tests.ui.looking import agree, button, in_explorer, output, summary, visit

COUNTING = "echo . >> tries; echo try $(wc -l < tries)"


@pytest.fixture
def other(page, browser):
    """A second person's browser."""
    with browser.new_context() as context:
        yield context.new_page()


def leave(page, errors):
    page.close()
    errors[:] = [each for each in errors if not re.search("net::ERR_|WebSocket", each)]


def test_a_job_cancelled_in_its_queue_shows_what_its_retry_prints(page, rt):
    session = rt.session("ci")
    job = session.run("echo printed", after=session.run(GATE))
    visit(page, rt, job.id)
    button(page, "Cancel").click()
    agree(page)
    expect(page.locator(".output [role=status]")).to_have_text("none")
    Path("go").touch()
    button(page, "Retry").click()
    expect(output(page)).to_have_text("printed")


def test_a_retry_from_either_browser_leaves_the_chosen_attempt(page, other, rt):
    job = rt.session("ci").run(f"{COUNTING}; [ $(wc -l < tries) = 3 ]", retries=1, backoff=0)
    job.wait()
    for each in (page, other):
        visit(each, rt, job.id)
        button(each, "1 failed").click()
        expect(output(each)).to_have_text("try 1")
    button(page, "Retry").click()
    for each in (page, other):
        expect(summary(each)).to_contain_text("succeeded")
        expect(output(each)).to_have_text("try 3")


def test_the_failed_attempt_can_be_read_during_a_back_off(page, rt):
    job = rt.session("ci").run(f"{COUNTING}; exit 1", retries=1, backoff=300)
    visit(page, rt, job.id)
    expect(button(page, "2 queued")).to_have_attribute("aria-pressed", "true")
    button(page, "1 failed").click()
    expect(output(page)).to_have_text("try 1")
    button(page, "2 queued").click()
    expect(page.locator(".output [role=status]")).to_have_text("none yet")
    job.cancel()
    expect(output(page)).to_have_text("try 1")


def test_the_size_grows_while_the_end_is_out_of_sight(page, rt):
    job = rt.session("ci").run(f"seq 20000; {GATE}; seq 100000; sleep 600")
    visit(page, rt, job.id)
    expect(output(page)).to_contain_text("20000")
    page.get_by_label("Position in the output").fill("0")
    expect(output(page)).to_contain_text(re.compile(r"^1\s2\s"))
    Path("go").touch()
    expect(page.locator(".output [role=status]")).to_have_text("697.8 kB")


def test_a_stopped_owner_is_not_live_and_is_sent_no_click(page, errors, launch):
    url = cli_json("ui")["url"]
    cli("run", "--detach", f"echo before; {GATE}; echo after")
    page.goto(f"{url}&view=job-1")
    expect(output(page)).to_have_text("before")
    daemon_of().suspend()
    expect(page.locator("#link")).to_have_text("Not answering")
    expect(page.locator("#notice")).to_contain_text("may be out of date")
    button(page, "Cancel").click()
    refusal = page.get_by_text("The runtime is not connected.")
    expect(refusal).to_be_visible()

    daemon_of().resume()
    expect(page.locator("#link")).to_have_text("Live")
    expect(refusal).to_be_hidden()
    Path("go").touch()
    expect(output(page)).to_have_text("before after")
    expect(summary(page)).to_contain_text("succeeded")


def test_a_refusal_for_want_of_a_connection_goes_when_it_is_back(page, store, errors):
    refusal = page.get_by_text("The runtime is not connected.")
    with callboard.sync.open_runtime(store) as rt:
        visit(page, rt, "settings")
    eventually(lambda: daemon_of(store))
    expect(page.locator("#link")).to_have_text("Live")
    cli("shutdown", "--store", store)
    expect(page.locator("#link")).to_have_text("Not connected")
    page.get_by_role("checkbox").first.click()
    expect(refusal).to_be_visible()
    with callboard.sync.open_runtime(store):
        expect(page.locator("#link")).to_have_text("Live")
        expect(refusal).to_be_hidden()
        leave(page, errors)


def test_the_page_outlasts_a_foreground_run_that_owned_the_store(page, errors, launch):
    run = launch([CALLBOARD, "run", f"echo before; touch began; {GATE}; echo after"])
    eventually(Path("began").exists)
    page.goto(f"{cli_json('ui')['url']}&view=job-1")
    expect(output(page)).to_have_text("before")
    assert not daemon_of()
    Path("go").touch()
    assert run.wait() == 0
    eventually(daemon_of)
    cli("run", "echo later")
    expect(in_explorer(page, "group-2")).to_be_visible()
    expect(output(page)).to_have_text("before after")
    expect(page.locator("#link")).to_have_text("Live")
    leave(page, errors)


def test_a_session_is_not_idle_while_one_below_it_works(page, rt):
    job = rt.session("release/tests/unit").run(GATE)
    rt.session("released")
    visit(page, rt, "session:release")
    expect(summary(page)).to_have_text("running1 running below it")
    expect(in_explorer(page, "session:release/tests")).to_contain_text("running")
    expect(in_explorer(page, "session:released")).to_contain_text("idle")
    Path("go").touch()
    job.wait()
    expect(summary(page)).to_contain_text("idle")
    rt.session("release/tests").create_wait("signal:go")
    expect(summary(page)).to_have_text("waiting1 waiting below it")


def test_a_run_is_named_for_its_work_and_has_a_tick_only_if_it_exited_with_0(page, rt, store):
    for code, *arguments in [
        (1, "run", "exit 3", "true"),
        (0, "run", "--any", "--label", "mirrors", "false", "sleep 0.3"),
        (1, "wait", "job-1"),
    ]:
        assert cli(*arguments, "--store", store).returncode == code
    with callboard.sync.open_runtime(store) as script:
        script.session("ci").run("false").wait()
    visit(page, rt, "run-1")
    expect(summary(page)).to_contain_text("Exit code 1.")
    for run, said in [
        ("run-1", "failedcallboard run: exit 3 and 1 more"),
        ("run-2", "succeededcallboard run: mirrors"),
        ("run-3", "failedcallboard wait: job-1"),
        ("run-4", "ended"),
    ]:
        expect(in_explorer(page, run)).to_contain_text(said)
    expect(page.locator("#explorer [data-open^=run-] .good")).to_have_count(1)


def test_a_refusal_that_names_a_holder_goes_with_the_lock(page, other, rt):
    task = rt.session("dev").create_task("port", "Port it.")
    task.save("Began.")
    task.advance()
    for each in (page, other):
        visit(each, rt, "task:port")
        button(each.get_by_role("group", name="v1"), "Restore").press("Enter")
        agree(each)
        expect(each.get_by_text("is held by the session 'dev'")).to_be_visible()
    button(page, "Break lock").press("Enter")
    agree(page)
    for each in (page, other):
        expect(each.get_by_text("held by").filter(visible=True)).to_have_count(0)


def test_an_agent_in_a_terminal_shows_in_its_parent_and_the_page_outlasts_it(
    page, errors, launch, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("TERM", "dumb")
    asked, gate = threading.Event(), threading.Event()

    def reply(request):
        asked.set()
        gate.wait(PATIENCE_S)
        return "All done."

    ours, theirs = os.openpty()
    with Provider(reply) as provider, open(ours), open(theirs):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        argv = [CALLBOARD, "agent", "Go.", "--session", "release/notes", "--model", "mock"]
        agent = launch([*argv, "--base-url", provider.url("openai")], foreground=True, **streams)
        assert asked.wait(PATIENCE_S)
        page.goto(f"{cli_json('ui')['url']}&view=session:release")
        expect(summary(page)).to_have_text("running1 agent at work below it")
        gate.set()
        assert agent.wait() == 0
    eventually(daemon_of)
    expect(in_explorer(page, "run-1")).to_contain_text("endedcallboard agent")
    expect(summary(page)).to_contain_text("idle")
    expect(page.locator("#link")).to_have_text("Live")
    leave(page, errors)
