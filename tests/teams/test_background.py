"""Members and subagents that the daemon keeps going, as real processes against a mock provider."""

import os
import re
import shlex
from pathlib import Path

import psutil
import pytest

import callboard
from callboard.models import call
from tests.acp.scripted import Scripted
from tests.agents.providers import KEY, Provider
from tests.mcp.talking import talking
from tests.support import (
    CALLBOARD,
    GATE,
    cli,
    cli_json,
    daemon_of,
    eventually,
    kill_daemon,
    lines_of,
    soon,
)
from tests.teams.repos import as_the_person_left_it, files_on, new_repository

pytestmark = pytest.mark.slow


def hosts():
    """Those of this test's stores."""
    here = str(Path.cwd().resolve())
    named = (each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"])
    return [
        each
        for each in named
        if "callboard.agents.background.host" in each.info["cmdline"]
        and each.info["cmdline"][-2].startswith(here)
    ]


@pytest.fixture(autouse=True)
def _no_host_left(_no_daemon_left, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    yield
    Path("go").touch()
    if hosts():
        cli(
            "cancel", "--session", "(background)", "--store", next(tmp_path.rglob("job-env")).parent
        )


def run(line):
    done = cli(*shlex.split(line))
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def worker(request):
    """It runs each ticket's subject as a command, and completes the ticket."""
    last = request.results[-1] if request.results else ""
    if claimed := re.match(r"ticket-\d+ \[claimed.*?\] (.*)", last):
        return call("job_start", commands=[claimed[1]], wait_s=600)
    if last.startswith(("Started job", "This call is for")):
        held = re.findall(r"(ticket-\d+) \[claimed", request.text)[-1]
        return call("ticket", action="complete", ticket_id=held)
    is_woken = request.text.rfind("A ticket is ready") > request.text.rfind("No ticket is ready")
    is_idle = last.startswith("No ticket is ready") and not is_woken
    return "Idle." if is_idle else call("ticket", action="claim")


def start(provider, name, more=""):
    return run(f"team start {name} --model mock --base-url {provider.url()} --yes {more}")


def test_members_go_on_through_a_kill_of_the_daemon_and_of_their_host():
    with Provider(worker, needs_key=True) as provider, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", provider.url())
        run("team create web --session boss")
        run(f"ticket add 'echo once >> begun; {GATE}' --key slow")
        run("ticket add 'echo [$OPENAI_API_KEY] > keys' --blocked-by slow")
        assert "Started ann as job-1" in start(provider, "ann")
        start(provider, "bob")
        eventually(Path("begun").exists)
        holder = cli_json("ticket", "show", "slow")["holder"]
        (host,) = hosts()
        kill_daemon()
        eventually(daemon_of)
        host.kill()
        eventually(lambda: [each for each in hosts() if each.pid != host.pid])
        Path("go").touch()
        run("wait board:web --timeout 60")
    slow = cli_json("ticket", "show", "slow")
    assert (slow["holder"], slow["lease"], lines_of("begun")) == (holder, 1, ["once"])
    assert lines_of("keys") == ["[]"]
    assert "No unread mail" in run("team inbox --session boss")


def test_an_idle_member_holds_no_process_until_a_ticket_wakes_it():
    with Provider(worker) as provider:
        run("team create web --session boss")
        start(provider, "ann", "--pass-key OPENAI_API_KEY")
        run("wait job-1 --timeout 60")
        eventually(lambda: not hosts())
        run("shutdown")
        run("ticket add 'echo ${#OPENAI_API_KEY} > length'")
        run("wait board:web --timeout 60")
        assert lines_of("length") == [str(len(KEY))]
        run("team dismiss ann")
        run("cancel --session '(background)'")
    saved = filter(Path.is_file, Path(".callboard").rglob("*"))
    assert [file for file in saved if KEY.encode() in file.read_bytes()] == []


def test_a_member_that_must_ask_waits_for_a_person():
    with Provider(worker) as provider:
        run("team create web --session boss")
        run("ticket add 'touch made'")
        assert "callboard approve" in run(f"team start ann --model m --base-url {provider.url()}")
        (asked,) = eventually(lambda: cli_json("approve"))
        assert not Path("made").exists()
        with callboard.sync.connect() as runtime:
            runtime.approve(asked["id"])
        run("wait board:web --timeout 60")
    assert Path("made").exists()


def test_a_member_that_stops_twice_with_a_ticket_gives_it_to_another():
    idler = Scripted(Path.cwd(), [{"mcp": "ticket", "input": {"action": "claim"}}, "Enough."])
    with Provider(worker) as provider:
        run("team create web --session boss")
        run("ticket add 'touch made'")
        run(f"team start ann --model {shlex.quote(idler.name)} --yes")
        run("wait job-1 --timeout 60")
        start(provider, "bob")
        run("wait board:web --timeout 60")
    assert cli_json("ticket", "show", "ticket-1")["holder"] == "bob"
    _, reminder = idler.prompts
    assert "ticket-1 is still yours" in reminder
    assert "ann has stopped without finishing ticket-1" in run("team inbox --session boss")


def test_a_member_falls_back_at_a_usage_limit_and_then_hands_off_unasked():
    claim = {"mcp": "ticket", "input": {"action": "claim"}}
    complete = {"mcp": "ticket", "input": {"action": "complete", "ticket_id": "ticket-1"}}
    first = Scripted(Path.cwd(), [claim, {"error": {"code": -32003, "message": "Limit."}}])
    second = Scripted(
        Path.cwd(),
        {"when": "You write the notes", "steps": ["It is half ported."], "always": True},
        {"when": "It is half ported", "steps": [complete, "Done."]},
        ["Porting.", {"used": 190_000, "size": 200_000}, {"tool": "Edit"}, {"until": "go"}],
    )
    run("team create web --session boss")
    run("ticket add Port")
    models = shlex.join(["--model", first.name, "--fallback", second.name])
    run(f"team start ann {models} --handoff auto --yes")
    run("wait board:web --timeout 60")
    ticket = cli_json("ticket", "show", "ticket-1")
    assert (ticket["holder"], ticket["lease"], len(first.prompts)) == ("ann", 1, 1)
    assert "You hold ticket-1" in second.prompts[0]
    assert len(second.received("session/new")) == 2


async def test_a_host_that_keeps_dying_fails_its_members(owner, monkeypatch):
    boss = await owner.session("boss")
    team = await boss.create_team("t")
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    job = await team.start("ann", "begin", model="mock", detach=True)
    await team.reassign(await team.add("Work"), "ann")
    with pytest.raises(callboard.JobError, match="its host has died 3 times"):
        await job.result()
    assert "ticket-1 is back on the board" in (await boss.inbox())[0].text


async def test_the_lead_hears_of_a_member_that_fails_before_it_has_a_ticket(owner):
    boss = await owner.session("boss")
    Path("broken").write_text("#!/bin/sh\nexit 3")
    Path("broken").chmod(0o755)
    team = await boss.create_team("t")
    await team.start("ann", "begin", model=f"acp:{Path('broken').resolve()}", detach=True)
    (letter,) = await soon(boss.inbox)
    assert letter.text.startswith("ann has gone (")


async def test_cancelling_a_host_stops_its_members_and_starts_no_other(owner):
    team = await (await owner.session("boss")).create_team("t")
    job = await team.start("ann", "begin", model="mock", detach=True)
    await (hosting := await owner.session("(background)")).cancel()
    assert (await job.wait()).status == "cancelled"
    assert len(await hosting.jobs()) == 1


async def test_what_cannot_run_is_refused_before_it_gets_a_seat(owner):
    team = await (await owner.session("boss")).create_team("t")
    outside = {"detach": True, "model": Scripted(Path.cwd()).name}
    for options, words in [
        ({"detach": True, "model": "acp:cluade"}, "cluade is not on PATH"),
        ({**outside, "fallback": ["acp:codx"]}, "codx is not on PATH"),
        ({**outside, "fallback": [outside["model"]]}, "twice"),
        ({**outside, "model": "mock", "fallback": [outside["model"]]}, "mock has none"),
        ({**outside, "pass_keys": ["UNSET_API_KEY"]}, "UNSET_API_KEY is not set"),
        ({"detach": True}, "needs a model's name"),
        ({"detach": True, "model": "mock", "tools": ["nothing"]}, "no tool or set"),
        ({"detach": True, "model": "mock", "pass_keys": [KEY]}, "name of its variable"),
        ({"allow": ["pytest *"]}, "go with detach=True"),
    ]:
        with pytest.raises(callboard.InvalidInputError, match=words):
            await team.start("ann", "begin", **options)
    job = await (await owner.session("model")).run(
        [CALLBOARD, "team", "start", "ann", "--model=m", "--yes", "--session=boss", "--store=store"]
    )
    assert not (await job.wait()).ok
    assert "is for a person" in await job.output()
    assert len((await team.info()).members) == 1


async def test_an_mcp_lead_starts_members_and_subagents_that_outlast_it(owner, store):
    def reply(request):
        return "Four." if "two and two" in request.text else worker(request)

    with Provider(reply, needs_key=True) as provider:
        flags = "--store", store, "--tools", "jobs,agents,team", "--hold", 30, "--session", "boss"
        granted, env = (
            ("--model", "mock", "--allow", "touch *"),
            {"OPENAI_BASE_URL": provider.url()},
        )
        async with talking(*flags, *granted, env=env) as talk:
            assert "mock" in await talk.refused("subagent_start", prompt="Go.", model="acp:env")
            assert "fork" in await talk.refused("subagent_start", prompt="Go.", fork=True)
            await talk.call("subagent_start", prompt="What are two and two?")
            assert "> Four." in await talk.call("wait_create", ids=["job-1"])
            await talk.call("team", action="create", name="t")
            await talk.call("team", action="start", member="ann", text="Work.")
        team = await owner.team("t")
        await team.add("touch allowed")
        await team.add("rm allowed")
        (asked,) = await soon((await owner.session("boss")).approvals)
        assert "rm allowed" in asked.summary
        assert Path("allowed").exists()


async def test_with_no_model_named_an_mcp_lead_has_the_usual_agents_and_no_key(owner, store):
    step = {"tool": "look", "kind": "read", "run": "echo [$OPENAI_API_KEY] > keys"}
    agent = Scripted(Path.cwd(), [step, "Looked."])
    Path("gemini").write_text(f"#!/bin/sh\nexec {agent.name.removeprefix('acp:')}")
    Path("gemini").chmod(0o755)
    flags = "--store", store, "--tools", "jobs,agents", "--hold", 30, "--permissions", "full"
    async with talking(*flags, env={"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}) as talk:
        assert "acp:claude, acp:codex" in await talk.refused("subagent_start", prompt="Go.")
        await talk.refused("subagent_start", prompt="Go.", model="gpt-6")
        await talk.call("subagent_start", prompt="Go.", model="acp:gemini")
        assert "> Looked." in await talk.call("wait_create", ids=["job-1"])
    assert lines_of("keys") == ["[]"]


async def test_an_outside_agent_mends_its_ticket_until_it_is_merged(owner, tmp_path):
    def writing(text):
        return {"tool": "write", "kind": "edit", "run": f"echo {text} > answer"}

    claim = {"mcp": "ticket", "input": {"action": "claim"}}
    complete = {"mcp": "ticket", "input": {"action": "complete", "ticket_id": "ticket-1"}}
    agent = Scripted(
        tmp_path,
        [claim, writing("wrong"), complete, "Waiting."],
        {"when": "ticket-1 is not merged", "steps": [writing("right"), complete, "Waiting."]},
    )
    boss, repo = await owner.session("boss"), new_repository(tmp_path)
    with as_the_person_left_it(repo):
        team = await boss.create_team("t", merge=repo, check="grep right answer")
        await team.add("Answer")
        job = await team.start("ann", "Work.", model=agent.name, detach=True, permissions="full")
        assert await job.result() == "Done."
    assert files_on(repo)["answer"] == "right\n"
    assert (await team.ticket("ticket-1")).status == "done"
    assert len(agent.prompts) == 3
