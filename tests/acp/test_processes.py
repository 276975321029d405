"""An outside agent's process: starting, dying, being stopped, and being idle."""

import os
import shlex
import signal

import psutil
import pytest
import trio
import trio.lowlevel

import callboard
from callboard.models import ModelError
from tests.acp.scripted import Scripted, agent_for, shell
from tests.agents.scripting import asking, assert_well_formed, until
from tests.feed import open_feed
from tests.support import is_alive, soon

FOREVER = shell("serve", run="setsid sleep 600 >/dev/null & touch begun", until="never")
WAIT = {"mcp": "wait_create", "input": {"ids": ["mail:any"]}}


def family_of(outside):
    """With what has left its tree, which still has its folder."""
    agent = psutil.Process(outside.pids[-1])
    sleeps = (each for each in psutil.process_iter(["name", "cwd"]) if each.info["name"] == "sleep")
    strays = [each for each in sleeps if each.info["cwd"] == agent.cwd()]
    return [each.pid for each in (agent, *agent.children(recursive=True), *strays)]


@pytest.mark.parametrize("how", ["interrupt", "cancel the session", "cancel the task"])
async def test_a_stop_leaves_no_process_and_the_agent_can_go_on(own_session, tmp_path, how):
    outside = Scripted(tmp_path, [FOREVER], ["Back."])
    async with asking(own_session, agent_for(outside)) as end:
        await soon((tmp_path / "begun").exists)
        family = family_of(outside)
        if how == "cancel the task":
            end.cancel()
        else:
            await (own_session.interrupt() if how == "interrupt" else own_session.cancel())
    assert not any(map(is_alive, family))
    assert await own_session.ask(agent_for(outside), "Again.") == "Back."
    assert len(outside.received("session/resume")) == 1
    assert_well_formed(await own_session.transcript())


@pytest.mark.slow
async def test_an_agent_that_ignores_a_cancel_is_ended(own_session, tmp_path):
    outside = Scripted(tmp_path, [FOREVER], deaf=True)
    async with asking(own_session, agent_for(outside)) as end:
        await soon((tmp_path / "begun").exists)
        await own_session.interrupt()
    assert "was stopped" in str(end.error)
    assert outside.received("session/cancel")
    assert not is_alive(outside.pids[0])


async def test_the_process_ends_with_the_block_and_its_session_is_reloaded(store, tmp_path):
    outside = Scripted(tmp_path)
    for prompt in ("First.", "Second."):
        async with callboard.open_runtime(store) as runtime:
            await (await runtime.session("test")).ask(agent_for(outside), prompt)
        assert not is_alive(outside.pids[-1])
    assert outside.prompts[1] == "Second."
    assert [each.name for each in (store / "acp").iterdir()] == [".gitignore"]


@pytest.mark.parametrize("reload", ["resume", "load"])
async def test_an_agent_that_dies_is_reloaded(own_session, tmp_path, reload):
    steps = ["Working.", shell("make", output="made"), "Nearly", {"exit": 3}]
    outside = Scripted(tmp_path, steps, ["Finished."], reload=reload)
    assert await own_session.ask(agent_for(outside), "Build it.") == "Finished."
    (reloaded,) = outside.received(f"session/{reload}")
    assert reloaded["sessionId"] == f"remote-{outside.pids[0]}"
    assert "Build it." not in outside.prompts[1]
    said = [each.text for each in await own_session.transcript() if each.role == "assistant"]
    assert said == ["Working.", "Nearly", "Finished."]


@pytest.mark.parametrize("settings", [{"reload": None}, {"refuses": ["session/resume"]}])
async def test_one_that_cannot_be_reloaded_goes_on_from_the_brief(own_session, tmp_path, settings):
    await own_session.pin("Never touch main.")
    outside = Scripted(tmp_path, [shell("make", output="made 7 parts"), {"exit": 3}], **settings)
    assert await own_session.ask(agent_for(outside, instructions="Be brief."), "Build it.")
    for known in ("Be brief.", "Build it.", "Never touch main.", "made 7 parts"):
        assert known in outside.prompts[1]


async def test_an_agent_that_dies_while_asleep_is_woken_all_the_same(own_session, tmp_path):
    outside = Scripted(tmp_path, [WAIT], ["Awake."])
    async with asking(own_session, agent_for(outside)) as end:
        await until(own_session, "waiting")
        os.kill(outside.pids[0], signal.SIGKILL)
        await own_session.send("Wake up.")
    assert end.answer == "Awake."
    assert "Wake up." in outside.prompts[-1]


async def test_it_is_reloaded_when_the_keeper_dies(own_session, tmp_path):
    outside = Scripted(tmp_path, [FOREVER], ["Back."])
    async with asking(own_session, agent_for(outside)) as end:
        await soon((tmp_path / "begun").exists)
        family = family_of(outside)
        psutil.Process(outside.pids[0]).parent().kill()
    assert end.answer == "Back."
    assert not any(map(is_alive, family))


async def test_an_agent_that_keeps_dying_is_given_up(own_session, tmp_path):
    outside = Scripted(tmp_path, {"steps": [{"exit": 3}], "always": True})
    with pytest.raises(ModelError, match=r"exit code 3.*The scripted agent gives up.*4 tries"):
        await own_session.ask(agent_for(outside), "Go.")
    assert len(outside.pids) == 4


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("acp:", "command line"),
        ("acp:no-such-agent", "no-such-agent"),
        ("acp:sh -c 'echo no licence >&2; exit 9'", "exit code 9.*no licence"),
    ],
)
async def test_an_agent_that_cannot_start_says_why(own_session, name, cause):
    with pytest.raises(callboard.CallboardError, match=cause):
        await own_session.ask(callboard.Agent(name, policy=callboard.Policy("full")), "Go.")


async def test_a_sleeping_agent_gives_up_its_process(mock_clock, tmp_path):
    mock_clock.rate = 1
    outside = Scripted(tmp_path, [WAIT], ["Awake."])
    async with callboard.open_runtime(None) as runtime:
        session = await runtime.session("test")
        async with asking(session, agent_for(outside)) as end:
            await until(session, "waiting")
            mock_clock.jump(600)
            await trio.lowlevel.checkpoint()
            await soon(lambda: not is_alive(outside.pids[0]))
            assert len(outside.prompts) == 1
            await session.send("Wake up.")
    assert (end.answer, len(outside.received("session/resume"))) == ("Awake.", 1)


@pytest.mark.slow
async def test_few_processes_are_kept_for_agents_that_have_answered(owner, tmp_path):
    outside = Scripted(tmp_path)
    for number in range(6):
        await (await owner.session(f"s{number}")).ask(agent_for(outside), "Go.")
    await soon(lambda: list(map(is_alive, outside.pids)) == [False] * 2 + [True] * 4)


async def test_the_page_shows_a_store_in_which_one_is_at_work(owner, own_session, tmp_path):
    outside = Scripted(tmp_path, [{"touch": "begun"}, {"until": "go"}])
    async with asking(own_session, agent_for(outside)), open_feed(owner) as request:
        await soon((tmp_path / "begun").exists)
        (process,) = await owner.jobs()
        for op in ("page.overview", "page.explorer"):
            assert "(acp)" not in str(await request(op))
        assert "acp:" in str(await request("page.job", id=process.id))
        (tmp_path / "go").touch()


async def test_a_session_is_reloaded_after_its_process_has_been_pruned(store, tmp_path):
    outside = Scripted(tmp_path)
    async with callboard.open_runtime(store) as runtime:
        await (await runtime.session("test")).ask(agent_for(outside), "First.")
    async with callboard.open_runtime(store) as runtime:
        await runtime.prune()
        assert await runtime.jobs() == []
        assert await (await runtime.session("test")).ask(agent_for(outside), "Second.") == "Done."
    assert outside.prompts[1] == "Second."


async def test_a_call_that_a_cancel_cuts_off_is_not_said_never_to_have_run(own_session, tmp_path):
    outside = Scripted(tmp_path, [FOREVER])
    async with asking(own_session, agent_for(outside)) as end:
        await soon((tmp_path / "begun").exists)
        end.cancel()
    await own_session.ask(agent_for(outside))
    assert "may have had some or all of its effect" in outside.prompts[1]


async def test_what_it_did_unprompted_is_recorded_once_after_its_process_has_ended(
    owner, own_session, tmp_path
):
    async def has_ended():
        return all(job.settled for job in await owner.jobs())

    later = [shell("make", output="made"), {"used": 700}, "By the way.", {"exit": 0}]
    outside = Scripted(tmp_path, ["First.", {"stop": "end_turn"}, *later], ["Second."], ["Third."])
    await own_session.ask(agent_for(outside), "One.")
    await soon(has_ended)
    assert await own_session.ask(agent_for(outside), "Two.") == "Second."
    assert await own_session.ask(agent_for(outside), "Three.") == "Third."
    texts = [each.text for each in await own_session.transcript()]
    assert texts == [
        "One.",
        "First.",
        "Two.",
        "",
        "made",
        "By the way.",
        "Second.",
        "Three.",
        "Third.",
    ]
    assert (await own_session.agent_info()).usage.total == 700


@pytest.mark.slow
@pytest.mark.parametrize("second", [[{"exit": 3}], []])
async def test_what_it_said_unprompted_does_not_stand_for_a_reply(own_session, tmp_path, second):
    first = ["First.", {"stop": "end_turn"}, "By the way.", shell("ls"), "So.", {"touch": "said"}]
    outside = Scripted(tmp_path, first, second, [])
    await own_session.ask(agent_for(outside), "One.")
    await soon((tmp_path / "said").exists)
    assert await own_session.ask(agent_for(outside), "Count the plums.") == ""
    assert "Count the plums." in outside.prompts[-1]


@pytest.mark.slow
async def test_what_it_did_unprompted_is_kept_through_a_start_that_fails(
    owner, own_session, tmp_path
):
    async def has_ended():
        return all(job.settled for job in await owner.jobs())

    later = [shell("make", output="made"), {"used": 700}, {"exit": 0}]
    outside = Scripted(tmp_path, ["First.", {"stop": "end_turn"}, *later], ["Second."])
    # The same name, whose program fails for as long as a file is there.
    command = shlex.quote(f"[ ! -e broken ] && exec {outside.name.removeprefix('acp:')}")
    agent = callboard.Agent(f"acp:sh -c {command}")
    await own_session.ask(agent, "One.")
    await soon(has_ended)
    (tmp_path / "broken").touch()
    with pytest.raises(ModelError, match="ended as it started"):
        await own_session.ask(agent, "Two.")
    (tmp_path / "broken").unlink()
    assert await own_session.ask(agent) == "Second."
    assert [each.text for each in await own_session.transcript()].count("made") == 1
    assert (await own_session.agent_info()).usage.total == 700
