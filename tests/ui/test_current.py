"""What is shown is how things stand now, or says that it may not be."""

import os
import re
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trio
from playwright.sync_api import expect

import callboard
import callboard.sync
from tests.acp.scripted import Scripted, shell
from tests.agents.providers import KEY, Provider
from tests.support import (
    CALLBOARD,
    GATE,
    PATIENCE_S,
    cli,
    cli_json,
    daemon_of,
    eventually,
    is_alive,
)
from tests.ui.looking import agree, button, in_explorer, output, region, summary, visit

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


def test_the_daemon_that_serves_a_page_ends_when_its_store_is_deleted(page, store, errors):
    with callboard.sync.open_runtime(store) as rt:
        visit(page, rt)
    daemon = eventually(lambda: daemon_of(store))
    with callboard.sync.connect(store) as attached:
        attached.session("later")
    expect(in_explorer(page, "session:later")).to_be_visible()
    shutil.rmtree(store)
    expect(page.locator("#link")).to_have_text("Not connected")
    eventually(lambda: not is_alive(daemon.pid))
    assert not Path(store).exists()
    leave(page, errors)


def test_a_page_does_not_bring_back_a_store_that_its_owner_deleted(page, store, errors):
    with callboard.sync.open_runtime(store) as rt:
        visit(page, rt)
        shutil.rmtree(store)
    leave(page, errors)
    assert not Path(store).exists()


def test_a_page_does_not_keep_a_port_that_the_program_chose(page, tmp_path, errors):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with callboard.sync.open_runtime(tmp_path / "first", port=port) as rt:
        visit(page, rt)
    leave(page, errors)
    with callboard.sync.open_runtime(tmp_path / "second", port=port) as rt:
        assert f":{port}/" in rt.url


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
        button(each.get_by_role("group", name="v1"), "Restore").click()
        agree(each)
        expect(each.get_by_text("is held by the session 'dev'")).to_be_visible()
    button(page, "Break lock").click()
    agree(page)
    for each in (page, other):
        expect(each.get_by_text("held by").filter(visible=True)).to_have_count(0)


def test_the_overview_names_a_holder_only_until_its_lock_expires(page, rt):
    task = rt.session("dev").create_task("port", "Port it.")
    task.advance()
    visit(page, rt)
    row = region(page, "Recent activity").locator("[data-open='task:port']")
    expect(row).to_contain_text("held by dev")
    rt.configure_tasks(lock_for=1)
    task.advance()
    eventually(lambda: task.info().hold is None)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(row).not_to_contain_text("held by")


@callboard.workflow
def ship(flow):
    flow.step(str, "lamp", name="pack")
    flow.receive("go")
    flow.step(lambda: Path("van").read_text(), name="load")


def test_a_workflow_is_followed_through_a_failure_a_retry_and_a_new_owner(page, store, errors):
    steps = region(page, "Steps").get_by_role("listitem")
    with callboard.sync.open_runtime(store, workflows=[ship]) as rt:
        job = rt.session("shop").start(ship)
        visit(page, rt, job.id)
        expect(summary(page)).to_contain_text("waiting for the message")
        job.signal("go")
        expect(steps.filter(has_text="load")).to_contain_text("failed")
        expect(region(page, "Traceback")).to_contain_text("van")
    Path("van").touch()
    with callboard.sync.open_runtime(store, workflows=[ship]) as rt:
        rt.job(job.id).retry()
        expect(summary(page)).to_contain_text("succeeded")
        expect(steps.filter(has_text="load").last).to_contain_text("succeeded")
        expect(region(page, "Traceback")).to_have_count(0)
        leave(page, errors)


def test_the_actors_are_those_of_the_present_owner(page, store, errors):
    with callboard.sync.open_runtime(store) as rt:
        visit(page, rt, "actors")
        expect(region(page, f"Owner, pid {os.getpid()}")).to_be_visible()
    daemon = eventually(lambda: daemon_of(store))
    expect(region(page, f"Owner, pid {daemon.pid}")).to_be_visible()
    expect(summary(page)).to_contain_text("in 1 runtime")
    leave(page, errors)


def test_an_outside_agent_is_followed_as_its_plan_fill_and_question_change(page, rt):
    def plan(entry):
        entries = [{"content": entry, "status": "in_progress"}]
        return {"update": {"sessionUpdate": "plan", "entries": entries}}

    async def leave_it(approval):
        await trio.sleep_forever()

    first = [plan("Read the lexer"), {"used": 10_000, "size": 100_000}, shell("make", ask=True)]
    second = [plan("Port the lexer"), {"used": 40_000, "size": 100_000}, "Ported."]
    outside = Scripted(Path.cwd(), [*first, *second])
    agent = callboard.Agent(outside.name, policy=callboard.Policy(ask=leave_it))
    session = rt.session("lead")
    fill = page.get_by_role("group", name="Context")
    with ThreadPoolExecutor() as pool:
        pool.submit(session.ask, agent, "Port it.")
        try:
            (approval,) = eventually(session.approvals)
            visit(page, rt, "agent:lead")
            expect(region(page, "Its own plan")).to_contain_text("Read the lexer")
            expect(fill).to_contain_text("10%")
            expect(button(page, "Allow")).to_be_visible()
            rt.approve(approval.id)
            expect(region(page, "Its own plan")).to_contain_text("Port the lexer")
            expect(fill).to_contain_text("40%")
            expect(page.locator(".message").last).to_contain_text("Ported.")
            expect(button(page, "Allow")).to_have_count(0)
            expect(button(page, "Interrupt")).to_have_count(0)
        finally:
            session.cancel()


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
