"""A command's output comes in the call that starts it, and its end is told once."""

import subprocess
import sys
from pathlib import Path

import pytest
import trio

import callboard
from callboard.models import AgentInterruptedError, call
from tests.agents.scripting import agent_of, asking, assert_well_formed, texts, until
from tests.support import CALLBOARD, GATE, soon

SLOW = f"echo ran >> log; {GATE}; echo $((6 * 7))"
START = call("job_start", commands=[SLOW], wait_s=600)


@pytest.fixture
async def me(owner):
    yield (session := await owner.session("me"))
    Path("go").touch()
    await session.cancel()


def said(messages):
    return "\n".join(each.text for each in messages if each.role != "assistant")


async def test_a_short_command_returns_its_output_and_wakes_nobody(me):
    commands = ["seq 100", "seq 200 250; exit 3"]
    reply = await me.call("job_start", {"commands": commands, "wait_s": 60})
    for numbers in (range(1, 101), range(200, 251)):
        assert "\n".join(f"> {n}" for n in numbers) in reply.text
    assert [job["exit_code"] for job in reply.data["results"]] == [0, 3]
    assert (reply.parks, await me.next_wake()) == (False, None)


async def test_what_outlasts_the_wait_goes_on_and_shows_its_output_so_far(me, owner):
    start = {"commands": [f"echo port $((8000 + 80)); {GATE}"], "key": "server"}
    (id,) = (await me.call("job_start", start)).data["jobs"]
    await me.wait((await owner.job(id)).printed("port"))
    reply = await me.call("job_start", start | {"wait_s": 0.01})
    assert f"{id} is still running" in reply.text
    assert "> port 8080" in reply.text
    assert (reply.parks, await me.next_wake()) == (False, None)
    Path("go").touch()
    await me.wait(id)
    assert f"{id} succeeded" in await me.next_wake()


async def test_successes_share_the_room_that_failures_leave(me):
    commands = ["seq 100000", "echo $((6 * 7))", "echo $((9 * 9)); exit 1"]
    started = await me.call("job_start", {"commands": commands})
    await me.call("wait_create", {"ids": started.data["jobs"]})
    digest = await me.next_wake()
    assert all(text in digest for text in ("> 42", "> 81", "> …", "> 100000", "job_output"))
    assert 5000 < len(digest.encode()) <= 6000


async def test_a_reused_job_is_not_said_to_have_started_and_can_be_retried(me):
    start = {"commands": ["cat made"], "key": "k"}
    (id,) = (await me.call("job_start", start | {"wait_s": 60})).data["jobs"]
    text = (await me.call("job_start", start)).text
    assert text.startswith("Nothing was started")
    assert "1 failed" in text
    assert "woken" not in (await me.call("wait_create", {"ids": [id]})).text
    await me.next_wake()
    Path("made").write_text("mended")
    retry, asked = {"ids": [id], "wait_s": 60}, []
    for policy in (callboard.Policy("read-only"), callboard.Policy(ask=asked.append)):
        assert (await me.call("job_retry", retry, policy=policy)).is_error
    assert "$ cat made" in asked[0].summary
    reply = await me.call("job_retry", retry, policy=callboard.Policy(allow=["cat *"]))
    assert f"{id} succeeded (exit code 0): cat made\n> mended" in reply.text
    assert await me.next_wake() is None


async def test_a_model_retries_only_its_own(me, owner):
    theirs = await (await owner.session("other")).call("job_start", {"commands": ["true"]})
    assert "You have no" in (await me.call("job_retry", {"ids": theirs.data["jobs"]})).text


async def test_calls_of_one_reply_wait_for_each_other(me):
    first = call("job_start", commands=["sleep 0.1; echo built > f"], wait_s=60)
    await me.ask(agent_of([[first, call("job_start", commands=["cat f"], wait_s=60)], "ok"]), "go")
    assert texts(await me.transcript(), "tool")[1].endswith("> built")
    assert texts(await me.transcript(), sender="runtime") == []


async def begun(session):
    async def is_waiting():
        return await session.waits() and Path("log").exists()

    await soon(is_waiting)


async def test_an_interrupted_call_says_that_its_job_goes_on(me):
    async with asking(me, agent_of([START])) as end:
        await begun(me)
        await me.interrupt()
    assert isinstance(end.error, AgentInterruptedError)
    assert "did not stop the work" in texts(await me.transcript(), "tool")[0]
    Path("go").touch()
    await me.ask(agent_of(lambda prompt: "ok"), "go on")
    assert said(await me.transcript()).count("> 42") == 1


@pytest.mark.slow
async def test_a_killed_call_goes_on_waiting_and_starts_nothing(store):
    program = f"""if True:
        import trio, callboard
        from callboard.models import ScriptedModel, call
        async def main():
            async with callboard.open_runtime({str(store)!r}) as runtime:
                model = ScriptedModel([call("job_start", commands=[{SLOW!r}], wait_s=600)])
                agent = callboard.Agent(model, policy=callboard.Policy("full"))
                async with trio.open_nursery() as nursery:
                    nursery.start_soon((me := await runtime.session("me")).ask, agent, "go")
                    while not await me.waits():
                        await trio.sleep(0.01)
                    print(flush=True)
        trio.run(main)
    """
    process = await trio.lowlevel.open_process(
        [sys.executable, "-c", program], stdout=subprocess.PIPE
    )
    async with process.stdout:
        await process.stdout.receive_some()
        process.kill()
        await process.wait()
    Path("go").touch()
    async with callboard.open_runtime(store) as runtime:
        me, agent = await runtime.session("me"), agent_of(lambda prompt: prompt.messages[-1].text)
        assert "> 42" in await me.ask(agent)
        assert said(await me.transcript()).count("> 42") == 1
    assert (agent.model.calls, Path("log").read_text()) == (1, "ran\n")


@pytest.mark.slow
async def test_a_long_command_parks_and_outlives_a_handoff_at_no_further_call(me):
    turns = []

    def script(prompt):
        if prompt.purpose == "summary":
            return "Waiting."
        turns.append(prompt)
        return START if len(turns) == 1 else prompt.messages[-1].text

    async with asking(me, agent_of(script)) as end:
        await until(me, "waiting")
        await me.handoff(plan_first=False)
        Path("go").touch()
    assert ("> 42" in end.answer, len(turns)) == (True, 2)
    assert said(turns[-1].messages).count("> 42") == 1
    assert_well_formed(await me.transcript())


@pytest.mark.slow
async def test_a_shell_is_promised_no_wake_up(me, store):
    async def wait_for(id):
        line = [CALLBOARD, "call", "wait_create", f'{{"ids": ["{id}"]}}', "--session", "me"]
        return (await trio.run_process([*line, "--store", store], capture_stdout=True)).stdout

    (id,) = (await me.call("job_start", {"commands": [SLOW]})).data["jobs"]
    assert b"callboard wait wait-1" in (pending := await wait_for(id))
    Path("go").touch()
    await me.wait(id)
    assert b"> 42" in (ended := await wait_for(id))
    assert b"woken" not in pending + ended
