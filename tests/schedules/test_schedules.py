"""What schedules do when they fire, and how people and agents control them."""

from contextlib import suppress
from pathlib import Path

import pytest
import trio

import callboard
from callboard import Policy
from callboard.models import call
from tests.agents.scripting import agent_of, texts
from tests.support import GATE, soon

HOURLY = {"action": "create", "every_s": 3600}


async def counts(schedule):
    info = await schedule.info()
    return info.fired, info.skipped


async def test_a_prompt_waits_as_one_mail_and_the_next_ask_takes_it(virtual, autojump_clock):
    schedule = await virtual.schedule(prompt="check the logs", every=60)
    await trio.sleep(5 * 60 + 1)
    assert await counts(schedule) == (1, 4)
    assert await virtual.ask(agent_of(["checked"])) == "checked"
    (told,) = texts(await virtual.transcript(), sender="runtime")
    assert told == f"{schedule.id} is due. A person set it, with this prompt:\n> check the logs"
    await virtual.handoff()
    await trio.sleep(60)
    assert await counts(schedule) == (2, 4)


async def test_an_agent_sleeps_until_its_schedule_fires(virtual, autojump_clock):
    agent = agent_of([
        call("schedule", action="create", prompt="look again", after_s=86400),
        call("wait_create", ids=["schedule-1"]), "looked",
    ])  # fmt: skip
    assert await virtual.ask(agent, "go") == "looked"
    assert trio.current_time() >= 86400
    assert "You set it" in (await virtual.transcript())[-2].text


async def test_a_single_prompt_outlasts_a_full_mailbox(virtual, autojump_clock):
    with suppress(callboard.CallboardError):
        for _ in range(5000):
            await virtual.send("filler")
    schedule = await virtual.schedule(prompt="do not lose me", after=1)
    await trio.sleep(2)
    assert await counts(schedule) == (0, 1)
    while await virtual.inbox():
        pass
    assert (await virtual.wait(schedule)).ok
    assert "do not lose me" in (await virtual.inbox())[0].text


async def test_pause_resume_and_delete(virtual, autojump_clock):
    regular = await virtual.schedule(prompt="x", every=60, overlap=True)
    single = await virtual.schedule(prompt="y", after=60)
    for schedule in (regular, single):
        assert (await schedule.pause()).due is None
    await trio.sleep(630)
    for schedule in (regular, single):
        await schedule.resume()
    await trio.sleep(1)
    assert [await counts(regular), await counts(single)] == [(0, 0), (1, 0)]
    await trio.sleep(30)
    wait = await virtual.create_wait(regular)
    assert await regular.delete() == await regular.delete()
    assert not (await wait.outcome()).ok
    await trio.sleep(600)
    assert await counts(regular) == (1, 0)
    with pytest.raises(callboard.CallboardError, match="is deleted"):
        await regular.resume()


async def test_cancelling_a_session_deletes_those_within_it(virtual_runtime, autojump_clock):
    sessions = [await virtual_runtime.session(name) for name in ("a", "a/child", "ab")]
    for session in sessions:
        await session.schedule(prompt="x", every=60)
    await sessions[0].cancel()
    assert [each.session for each in await virtual_runtime.schedules()] == ["ab"]
    with pytest.raises(callboard.NotFoundError, match="The schedules are: schedule-3"):
        await virtual_runtime.schedule("nightly")


async def test_a_key_names_one_live_schedule(virtual, autojump_clock):
    first, again = [await virtual.schedule(prompt="x", every=60, key="k") for _ in range(2)]
    assert first.id == again.id
    with pytest.raises(callboard.KeyConflictError):
        await virtual.schedule(prompt="x", every=61, key="k")
    await first.delete()
    assert (await virtual.schedule(prompt="x", every=61, key="k")).id != first.id


async def test_an_agent_changes_only_what_is_its_own(virtual_runtime, autojump_clock):
    me, other = [await virtual_runtime.session(name) for name in ("me", "other")]

    async def act(session, action, id):
        return (await session.call("schedule", {"action": action, "schedule_id": id})).text

    persons = await me.schedule(prompt="x", every=60)
    own = (await me.call("schedule", HOURLY | {"prompt": "y"})).data["schedule"]["id"]
    assert "only a person" in await act(me, "delete", persons.id)
    assert "no schedule" in await act(other, "delete", own)
    assert "[paused" in await act(me, "pause", own)
    assert "[active" in await act(me, "resume", own)
    await act(me, "pause", own)
    await (await virtual_runtime.schedule(own)).pause()
    assert "only a person can resume" in await act(me, "resume", own)
    assert (await me.call("schedule", {"action": "list"})).text.count("schedule-") == 2
    assert "[deleted" in await act(me, "delete", own)


async def test_a_command_needs_the_approval_that_job_start_does(owner):
    me, asked = await owner.session("me"), []
    now, later = {"commands": ["echo hi"]}, HOURLY | {"command": "echo hi"}
    for permissions, allow, runs in [
        ("read-only", "echo *", False),
        ("workspace-write", "ls *", False),
        ("ask", "echo *", True),
    ]:
        policy = Policy(permissions, allow, ask=lambda approval: asked.append(approval.summary))
        for tool, arguments in (("job_start", now), ("schedule", later)):
            assert (await me.call(tool, arguments, policy=policy)).is_error != runs
    assert asked[1:] == [f"On a schedule (every_s=3600.0). {asked[0]}"]
    assert "only prompts" in (await me.call("schedule", later, tools=["agents"])).text
    assert len(await me.schedules()) == 1


async def test_an_environment_survives_pruning_and_holds_no_key(owner, store, monkeypatch):
    me = await owner.session("me")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-commands")
    monkeypatch.setenv("COLOUR", "teal")
    arguments = {"action": "create", "command": "echo $COLOUR$OPENAI_API_KEY", "after_s": 0.3}
    schedule = await owner.schedule((await me.call("schedule", arguments)).data["schedule"]["id"])
    with suppress(callboard.CallboardError):  # On a slow machine it has fired already.
        await schedule.pause()
    monkeypatch.delenv("COLOUR")
    await owner.prune()
    files = [path for path in store.rglob("*") if path.is_file() and path.suffix != ".lock"]
    environments = [path for path in files if "env" in path.parent.name]
    assert environments
    assert not any(b"sk-not-for-commands" in path.read_bytes() for path in environments)
    if (await schedule.info()).status == "paused":
        await schedule.resume()
    (info,) = await soon(me.jobs)
    job = await owner.job(info.id)
    await job.wait()
    assert await job.output() == "teal\n"


async def test_a_run_overlaps_the_last_only_if_asked(owner):
    me = await owner.session("me")
    alone = await me.schedule(command=GATE, after=0, every=1)
    crowded = await me.schedule(command=GATE, after=0, every=1, overlap=True)

    async def both_came_again():
        return (await alone.info()).skipped and (await crowded.info()).fired > 1

    try:
        await soon(both_came_again)
        assert (await alone.info()).fired == 1
    finally:
        Path("go").touch()
        await me.cancel()
