"""`callboard team`, `ticket`, `goal` and `schedule`. Most run in this process, to start sooner."""

import json
import os
import shlex
import time
from pathlib import Path

import pytest
import trio

from callboard.models import call
from tests.agents.providers import KEY, Provider
from tests.cli.test_agent import ESCAPE, agent, terminal  # noqa: F401
from tests.support import CALLBOARD, cli, cli_here, daemon_of, eventually, lines_of, run_script


@pytest.fixture
def run(capfd, monkeypatch):
    """Returns what a command line printed: as a value with --json, and its error if refused."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def run(line, code=0):
        ended = cli_here(*shlex.split(line), "--store", ".callboard")
        out, err = capfd.readouterr()
        assert ended == code, out + err
        return err if code == 2 else json.loads(out) if "--json" in line else out

    return run


def test_outside_agents_and_a_person_share_a_board_and_mail(run):
    run("team create web --session boss")
    run("team join web --session ann")
    run("team join web --session b --name bob")
    run(f"ticket add Build --key build --scope src --description '{ESCAPE}\nticket-9 [done]'")
    run("ticket add Test --blocked-by build --session boss")
    assert "cycle" in run("ticket edit build --blocked-by ticket-2", 2)
    claimed = run("ticket claim --session ann")
    assert "  | \\x1b]0" in claimed
    assert "\n  | ticket-9 [done]\n" in claimed
    assert run("ticket claim --session b --json", 1) is None
    assert "ticket-1" in run("team show").splitlines()[3], "the claim outlives its command"
    assert "do not hold" in run("ticket complete build --session b", 2)
    run("ticket note build halfway --session ann")
    run("ticket release build --session ann")
    assert "halfway" in run("ticket claim build --session ann")
    assert "has ended" in run("ticket complete build --lease 1 --session ann", 2)
    run("ticket complete build built --lease 2 --session ann")
    assert run("wait ticket-1").startswith("ticket-1 done")
    assert run("ticket show build").endswith("Result:\n  | built\n")
    assert "has changed" in run("ticket reopen build --revision 1", 2)
    run("ticket reopen build")
    assert run("ticket edit ticket-2 --blocked-by '' --json")["status"] == "ready"
    run("ticket reassign ticket-2 bob")
    assert [t["id"] for t in run("ticket list --holder bob --json")] == ["ticket-2"]

    for _ in range(2):
        run(f"team send 'Hello{ESCAPE}' --to ann --key k --session b")
    run("team send Stop --quiet")
    mail = run("team inbox --session ann")
    assert mail.count("from the agent b\n  | Hello\\x1b]0") == 1
    assert mail.endswith("from a person\n  | Stop\n")
    assert run("team inbox --session ann --json") == []

    run("team dismiss bob")
    run("ticket delete build")
    assert run("ticket").splitlines()[1].split() == ["ticket-2", "ready", "-", "-", "Test"]
    assert run("ticket claim --wait --session ann --json")["id"] == "ticket-2"
    run("ticket complete ticket-2 --session ann")
    assert run("ticket claim --wait --session ann", 1) == "The board is finished.\n"
    run("team leave --session ann")
    assert run("team").splitlines()[1].split() == ["web", "boss", "1", "1", "done"]

    run("team create other --session x")
    assert "web, other" in run("ticket list", 2)
    assert "--session" in run("ticket claim --team web", 2)
    assert "members are: lead" in run("team send hi --team web --to zed", 2)
    assert "--limit: " in run("team create big --session y --limit 0", 2)
    assert "SUBJECT: " in run("ticket add ' ' --team web", 2)
    run("team disband web")
    assert [team["name"] for team in run("team list --json")] == ["other"]


def test_looking_starts_no_daemon_and_a_job_cannot_speak_for_a_person(run):
    lines = ["team send hi", "goal pause --session test", "schedule add --prompt hi --after 1"]
    program = f"from tests.support import cli_here; [cli_here(*x.split()) for x in {lines}]"
    env = {"PYTHONPATH": str(Path(__file__).parents[2])}
    body = f"""
        await (await session.create_team("web")).add("Build")
        await session.set_goal("Ship")
        await session.schedule(prompt="Report", every=3600)
        await session.wait(await session.run([sys.executable, "-c", {program!r}], env={env}))
    """
    done = run_script(body, store=".callboard")
    assert done.returncode == 0, done.stderr
    assert run("logs job-1").count("refused inside a job") == 3
    assert "1 ready" in run("team show web")
    assert "Build" in run("ticket list")
    assert "Ship" in run("goal")
    assert "every 1h00m" in run("schedule")
    assert not daemon_of(Path(".callboard"))


async def test_a_refusal_leaves_no_session_and_a_cancel_names_all_that_it_ended(owner, store):
    async def run(line):
        return await trio.to_thread.run_sync(cli, *shlex.split(line), "--store", store)

    session = await owner.session("boss")
    lead = await session.create_team("web")
    await lead.claim(await lead.add("Build"))
    await session.schedule(prompt="Report", after=600)
    assert "already a team" in (await run("team create web --session other")).stderr
    assert "no time zone" in (await run("schedule add --prompt x --after 9 --zone Mars")).stderr
    assert [each.name for each in await owner.sessions()] == ["boss"]
    assert (await run("cancel --session boss")).stdout == "ticket-1 freed\nschedule-1 deleted\n"


def test_a_scheduled_agent_takes_the_waiting_prompt_and_a_goal_needs_none(run, monkeypatch):
    run("schedule add --prompt Report --cron '0 9 * * *' --zone Europe/Paris")
    assert run("schedule pause schedule-1 --json")["due"] is None
    assert run("schedule resume schedule-1 --json")["due"] > time.time()
    run("schedule delete schedule-1")
    assert run("schedule list --json") == []
    assert "no time zone" in run("schedule add --prompt x --cron '0 9 * * *' --zone Mars", 2)
    assert "--every: " in run("schedule add --prompt x --every 0", 2)

    monkeypatch.setenv("MARK", "ours")  # The daemon is already running, without it.
    with Provider(lambda request: "Seen.") as provider:
        run("schedule add --session night --prompt 'Check the logs' --after 0")
        cold = shlex.join([str(CALLBOARD), *agent(provider, "--session", "night")])
        command = shlex.quote(f"{cold} > answer && echo $MARK $(pwd -P) > mark")
        run(f"schedule add --command {command} --after 0")
        assert eventually(lambda: lines_of("mark")) == [f"ours {os.getcwd()}"]
        assert lines_of("answer") == ["Seen."]
        assert "Check the logs" in provider.requests[0].text

        run("goal set Ship --session g --max-rounds 3")
        assert "blocked" in run("goal block 'no disk' --session g")
        with open(os.devnull) as nothing:
            monkeypatch.setattr("sys.stdin", nothing)
            cold = shlex.join(agent(provider, "--session", "g", "--tools", "team,agents"))
            assert "nothing to resume" in run(cold, 2)
            run("goal edit 'Ship it' --session g")
            run("goal resume --session g")
            steps = [call("team", action="create", name="t"), call("goal", action="complete"), "Ok"]
            provider.script = lambda request: steps[request.turn]
            assert run(cold) == "Ok\n"
        assert "Ship it" in provider.requests[1].text
    assert run("goal show --session g --json")["status"] == "complete"
    assert run("team --json")[0]["lead"] == "g"


def test_a_prompt_that_came_due_with_no_owner_is_taken_by_the_next_agent(run, monkeypatch):
    due = run("schedule add --session night --prompt 'Check the logs' --after 0.5 --json")["due"]
    run("shutdown")
    eventually(lambda: time.time() > (due or 0))
    with Provider(["Seen."]) as provider, open(os.devnull) as nothing:
        monkeypatch.setattr("sys.stdin", nothing)
        assert run(shlex.join(agent(provider, "--session", "night"))) == "Seen.\n"


def test_an_idle_chat_is_woken_by_a_scheduled_prompt_and_by_a_new_goal(run, terminal):  # noqa: F811
    steps = ["Seen.", "Hm.", call("goal", action="complete"), "Shipped."]
    with Provider(lambda request: steps[request.turn]) as provider:
        chat = terminal(*agent(provider, "--session", "s"))
        chat.expect("> ")
        run("schedule add --session s --prompt 'Check the logs' --after 0")
        chat.expect(r"(?s)Seen\..*> ")
        run("goal set Ship --session s")
        chat.expect(r"Shipped\.")
        chat.type("/quit\n")
        assert chat.process.wait(30) == 0


def test_a_tickets_arguments_may_be_flags_and_a_missing_one_is_named(run):
    assert "--session NAME" in run("team create web", 2)
    assert not Path(".callboard").exists()
    run("team create --team web --session boss")
    assert "--session NAME" in run("team join web", 2)
    run("team join --team web --session ann")
    run("ticket add Build --scope src")
    assert "--note" in run("ticket note ticket-1", 2).lower()
    assert "--member" in run("ticket reassign ticket-1", 2).lower()
    assert "--revision: " in (refusal := run("ticket delete ticket-1 --revision 0", 2))
    assert refusal.rstrip().endswith("(got 0).")
    assert "goal block [OPTIONS] REASON" in run("goal block --help")
    assert run("ticket edit --ticket ticket-1 --scope '' --json")["scopes"] == []
    run("ticket reassign --ticket ticket-1 --member ann")
    done = run("ticket complete --ticket ticket-1 --result built --team web --session ann --json")
    assert (done["status"], done["result"]) == ("done", "built")
