"""After `kill -9` of the runtime, an outside agent's turn goes on, and is recorded once."""

import random
import re
import shlex
from pathlib import Path

import pytest
import trio

import callboard
from callboard.models import ModelError, call
from tests.acp.scripted import Scripted, agent_for, shell
from tests.agents.scripting import agent_of, asking, assert_well_formed
from tests.support import cli_json, eventually, is_alive, kill_daemon, lines_of, script, soon

PRELUDE = """
async def slow_effect() -> str:
    "It is not safe to repeat."
    with open("effects", "a") as file:
        print("once", file=file)
    await trio.sleep_forever()
"""


def program(outside, policy="'full'", tools="['jobs', 'todos']", first=""):
    agent = f"callboard.Agent({outside.name!r}, tools={tools}, policy=callboard.Policy({policy}))"
    return script(f"{first}print(await session.ask({agent}, 'Go.'))", prelude=PRELUDE)


def kill_when(process, check):
    eventually(check)
    process.kill()
    process.wait()


def finish(process):
    return process.communicate(timeout=30)[0].strip()


async def transcript_in(store):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        assert_well_formed(messages := await session.transcript())
        return [each.text for each in messages], await session.agent_info()


@pytest.mark.parametrize("ends_meanwhile", [False, True])
async def test_the_turn_goes_on(launch, store, tmp_path, ends_meanwhile):
    steps = [
        *("First.", shell("one", output="1"), {"used": 100, "cost": 1}, "Half "),
        *({"touch": "half"}, {"until": "go"}, "said.", shell("two", output="2")),
        *({"used": 200, "cost": 3}, "Last.", {"stop": "end_turn"}, {"touch": "ended"}),
    ]
    outside = Scripted(tmp_path, steps)
    kill_when(launch(program(outside)), Path("half").exists)
    if ends_meanwhile:
        Path("go").touch()
        eventually(Path("ended").exists)
    again = launch(program(outside))
    Path("go").touch()
    assert finish(again) == "Last."
    texts, info = await transcript_in(store)
    assert texts == ["Go.", "First.", "1", "Half said.", "2", "Last."]
    assert (info.tree_usage.total, info.tree_cost) == (300, 3)
    assert (len(outside.prompts), len(outside.pids)) == (1, 1)
    assert not is_alive(outside.pids[0])


async def test_a_turn_that_ended_is_kept_though_its_process_has_died_too(launch, store, tmp_path):
    steps = [{"touch": "half"}, {"until": "go"}, "Last.", {"stop": "end_turn"}, {"exit": 0}]
    outside = Scripted(tmp_path, steps)
    kill_when(launch(program(outside)), Path("half").exists)
    Path("go").touch()
    eventually(lambda: not is_alive(outside.pids[0]))
    assert finish(launch(program(outside))) == "Last."
    assert len(outside.pids) == 1


@pytest.mark.parametrize("whose", ["its own", "ours"])
async def test_a_pending_approval_is_still_the_one_to_answer(launch, store, tmp_path, whose):
    command = "echo ran >> effects"
    ours = {"mcp": "job_start", "input": {"commands": [command], "wait_s": 60}}
    step = ours if whose == "ours" else shell(command, run=command, ask=True)
    outside = Scripted(tmp_path, [step, "Done."])

    def pending():
        return outside.prompts and cli_json("approve", "--store", str(store))

    kill_when(launch(program(outside, "wait=True")), pending)
    async with callboard.open_runtime(store) as runtime:
        session, asked = await runtime.session("test"), []

        def say_yes(approval):
            asked.append(approval.id)
            return True

        (before,) = await session.approvals()
        agent = agent_for(outside, callboard.Policy(ask=say_yes), tools=["jobs", "todos"])
        assert await session.ask(agent) == "Done."
    assert asked == [before.id]
    assert lines_of("effects") == ["ran"]
    assert len(outside.pids) == 1


@pytest.mark.parametrize(
    ("allow", "policy", "result"),
    [
        (False, callboard.Policy(allow=["echo *"]), "did not run: not today."),
        (True, callboard.Policy("ask"), "made\n"),
        (None, callboard.Policy(allow=["echo *"]), "made\n"),
        (None, callboard.Policy("read-only"), "was refused: this session is read-only."),
    ],
)
async def test_its_own_call_keeps_its_answer_and_leaves_no_question_under_another_policy(
    launch, store, tmp_path, allow, policy, result
):
    make = shell("echo made", run="touch ran; echo made", ask=True)
    outside = Scripted(tmp_path, [make, {"touch": "judged"}, {"until": "go"}, "Done."])
    kill_when(
        launch(program(outside, "wait=True")),
        lambda: outside.prompts and cli_json("approve", "--store", str(store)),
    )
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        (approval,) = await session.approvals()
        if allow is not None:
            await runtime.approve(approval.id, allow, reason="" if allow else "not today")
        async with asking(session, agent_for(outside, policy, tools=["jobs", "todos"]), None):
            await soon(Path("judged").exists)
            left_open = await session.approvals()
            Path("go").touch()
        (recorded,) = (each.text for each in await session.transcript() if each.role == "tool")
    assert recorded.endswith(result)
    assert (Path("ran").exists(), left_open) == (result == "made\n", [])


def test_a_yes_that_was_spent_just_before_the_kill_still_runs_its_call(launch, tmp_path):
    step = {"mcp": "job_start", "input": {"commands": ["echo ran >> effects"], "wait_s": 60}}
    outside = Scripted(tmp_path, [step], ["Woken."])
    is_marked_as_begun = "event == 'os.rename' and str(paths[1]).endswith('.begun')"
    hook = f"lambda event, paths: {is_marked_as_begun} and crash()"
    before_the_tool = f"import sys; sys.addaudithook({hook})\n"
    assert launch(program(outside, "ask=lambda _: True", first=before_the_tool)).wait(30) == -9
    assert finish(launch(program(outside, "ask=lambda _: False"))) == "Woken."
    assert lines_of("effects") == ["ran"]


def test_a_call_that_had_started_its_jobs_before_the_kill_names_them(launch, tmp_path):
    step = {"mcp": "job_start", "input": {"commands": ["echo ran >> effects"], "wait_s": 60}}
    outside = Scripted(tmp_path, ["Starting.", step], ["Woken."])
    has_begun = "os.path.exists(str(paths[1]).replace('.reply', '.begun'))"
    is_answered = f"event == 'os.rename' and str(paths[1]).endswith('.reply') and {has_begun}"
    hook = f"import os, sys; sys.addaudithook(lambda event, paths: {is_answered} and crash())\n"
    assert launch(program(outside, first=hook)).wait(30) == -9
    assert finish(launch(program(outside))) == "Woken."
    assert outside.results[0].startswith("This call is for job-2. End your turn")
    assert lines_of("effects") == ["ran"]


def test_our_tools_keep_working(launch, tmp_path):
    steps = [
        {"mcp": "slow_effect"},
        *({"touch": "between"}, {"until": "go"}, {"touch": "calling"}),
        {"mcp": "job_start", "input": {"commands": ["echo ran >> effects"], "wait_s": 60}},
    ]
    outside = Scripted(tmp_path, steps, ["Woken."])
    argv = program(outside, tools="['jobs', slow_effect]")
    kill_when(launch(argv), lambda: lines_of("effects"))
    kill_when(launch(argv), Path("between").exists)
    Path("go").touch()
    eventually(Path("calling").exists)
    assert finish(launch(argv)) == "Woken."
    cut_off, started = outside.results
    assert cut_off.startswith("Outcome unknown")
    assert started.startswith("Started job-")
    assert (lines_of("effects"), len(outside.pids)) == (["once", "ran"], 1)


async def test_a_cancel_ends_the_process_that_a_crash_has_left(launch, store, tmp_path):
    outside = Scripted(tmp_path, [{"touch": "half"}, {"until": "go"}])
    kill_when(launch(program(outside)), Path("half").exists)
    async with callboard.open_runtime(store) as runtime:
        assert is_alive(outside.pids[0])
        await (await runtime.session("test")).interrupt()
        await soon(lambda: not is_alive(outside.pids[0]))


async def test_it_does_not_work_on_beside_another_model(launch, store, tmp_path):
    outside = Scripted(tmp_path, [{"touch": "half"}, {"until": "go"}, "Too late."])
    kill_when(launch(program(outside)), Path("half").exists)
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        async with asking(
            session, agent_of([call("wait_create", ids=["mail:any"]), "Mine."]), None
        ):
            await soon(lambda: not is_alive(outside.pids[0]))
            await session.send("Finish.")
        assert await session.ask(agent_for(outside), "What did it say?") == "Done."
    assert "Mine." in outside.prompts[1]


async def test_the_turn_goes_on_when_the_daemon_is_killed_under_its_driver(store, tmp_path):
    steps = ["First.", {"touch": "half"}, {"until": "go"}, {"mcp": "todo_list"}, "Last."]
    outside = Scripted(tmp_path, steps)
    async with callboard.connect(store) as runtime:
        session = await runtime.session("test")
        async with asking(session, agent_for(outside)) as end:
            await soon(Path("half").exists)
            kill_daemon(store)
            Path("go").touch()
    assert (end.answer, len(outside.prompts), len(outside.pids)) == ("Last.", 1, 1)


@pytest.mark.parametrize("seed", range(3))
async def test_kills_at_random_moments(launch, store, tmp_path, seed):
    chance, steps, expected = random.Random(seed), [], ["Go."]
    for n in range(40):
        command = f"echo {n} >> effects; sleep 0.02; echo {n}"
        steps += [f"Step {n}.", shell(command, run=command, ask=True), {"mcp": "todo_list"}]
        expected += [f"Step {n}.", f"{n}\n"]
    outside = Scripted(tmp_path, [*steps, {"until": "go"}, "Last."])
    argv = program(outside, "ask=lambda _: True")
    for goal in sorted(chance.sample(range(1, 38), 6)):
        process = launch(argv)
        eventually(lambda goal=goal: len(lines_of("effects")) >= goal)
        await trio.sleep(chance.random() / 10)
        kill_when(process, lambda: True)
    Path("go").touch()
    assert finish(launch(argv)) == "Last."
    texts, _ = await transcript_in(store)
    assert [text for text in texts if text not in ("", outside.results[0])] == [*expected, "Last."]
    assert lines_of("effects") == [str(n) for n in range(40)]
    assert (len(outside.results), len(outside.received(None)), len(outside.prompts)) == (40, 40, 1)


@pytest.mark.parametrize("seed", range(2))
async def test_each_prompt_arrives_once_whenever_the_kill_comes(launch, store, tmp_path, seed):
    chance = random.Random(seed)
    wait = {"mcp": "wait_create", "input": {"ids": ["timer:0.01"]}}
    outside = Scripted(tmp_path, *([wait, f"Turn {n}."] for n in range(30)), [{"until": "go"}])
    argv = program(outside)
    for _ in range(8):
        process, before = launch(argv), len(outside.prompts)
        eventually(lambda before=before: before > 30 or len(outside.prompts) > before)
        await trio.sleep(chance.random() / 20)
        kill_when(process, lambda: True)
    process = launch(argv)
    eventually(lambda: len(outside.prompts) > 30)
    Path("go").touch()
    finish(process)
    texts, _ = await transcript_in(store)
    assert [text for text in texts if text.startswith("Turn")] == [f"Turn {n}." for n in range(30)]
    told = re.findall(r"(wait-\d+) is ready", " ".join(outside.prompts))
    assert (len(told), len(outside.pids)) == (len(set(told)), 1)
    assert told == re.findall(r"^(wait-\d+) is ready", "\n".join(texts), re.MULTILINE)


@pytest.mark.parametrize(
    ("first_policy", "result"), [("allow=['make']", "made\n"), ("'full'", "Outcome unknown")]
)
async def test_a_tool_that_was_permitted_before_the_kill_is_not_judged_again(
    launch, store, tmp_path, first_policy, result
):
    """A process that was started with full permissions is replaced, with its tool."""
    make = shell("make", ask=True, run="touch begun; echo made", until="go")
    outside = Scripted(tmp_path, [make, {"until": "never"}], ["Turned."])
    kill_when(launch(program(outside, first_policy)), Path("begun").exists)
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        await session.send("Turn left.", lane="steer")
        agent = agent_for(outside, "ask", tools=["jobs", "todos"])
        async with asking(session, agent, None) as end:
            if result == "made\n":
                await trio.sleep(0.5)  # Time in which to go wrong.
                Path("go").touch()
        (recorded,) = (each.text for each in await session.transcript() if each.role == "tool")
    assert (end.answer, recorded[: len(result)]) == ("Turned.", result)


@pytest.mark.parametrize("deaths", [1, 4])
async def test_a_process_that_is_lost_with_its_keeper_as_it_starts_is_started_again(
    own_session, tmp_path, deaths
):
    outside = Scripted(tmp_path, ["Hello."])
    start = f"[ $(wc -l < starts) -gt {deaths} ] && exec {outside.name.removeprefix('acp:')}"
    command = f"echo >> starts; {start}; read request; kill -9 $PPID; exec sleep 600"
    agent = callboard.Agent(f"acp:sh -c {shlex.quote(command)}")
    if deaths == 4:
        with pytest.raises(ModelError, match=r"was lost 4 times as it started .*its keeper died"):
            await own_session.ask(agent, "Go.")
    assert await own_session.ask(agent, "Go." if deaths == 1 else None) == "Hello."


async def test_a_process_that_has_answered_ends_with_the_run_that_kept_it(launch, store, tmp_path):
    outside = Scripted(tmp_path, ["Hello."], ["Again."])
    body = f"await session.ask(callboard.Agent({outside.name!r}), 'Go.'); crash()"
    assert launch(script(body)).wait(60) == -9
    async with callboard.open_runtime(store):
        pass
    await soon(lambda: not is_alive(outside.pids[0]))
    async with callboard.open_runtime(store) as runtime:
        assert await (await runtime.session("test")).ask(agent_for(outside), "More.") == "Again."
    assert len(outside.received("session/resume")) == 1
