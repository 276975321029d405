import signal
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from tests.mcp.talking import by_lines, talking
from tests.support import GATE, PATIENCE_S, cli, kill_daemon, soon


async def test_a_held_call_outlasts_a_killed_daemon_and_one_that_is_shut_down(launch):
    async with by_lines("--hold", 60) as lines:
        await lines.call("job_start", commands=[f"echo ran >> runs; {GATE}; exit 7"])
        held = await lines.hold(ids=["job-1"])
        await soon(Path("runs").exists)
        kill_daemon()
        assert "running" in await lines.call("job_list")
        assert cli("shutdown").returncode == 0
        Path("go").touch()
        assert "job-1 failed (exit code 7)" in (await lines.replies(held))[0]
    assert Path("runs").read_text() == "ran\n"


@pytest.mark.parametrize("how", ["closed stdin", "SIGTERM"])
async def test_a_server_that_ends_mid_wait_leaves_the_job_and_the_wait(owner, store, launch, how):
    async with by_lines("--store", store, "--hold", 600) as lines:
        await lines.call("job_start", commands=[GATE])
        await lines.hold(ids=["job-1"])
        lines.process.terminate() if how == "SIGTERM" else lines.process.stdin.close()
        assert await lines.exit_code() == (-signal.SIGTERM if how == "SIGTERM" else 0)
    Path("go").touch()
    await (await owner.session("onlooker")).wait("wait-1")
    async with talking("--store", store) as talk:
        assert "wait-1 is ready. 1 succeeded." in await talk.call("todo_list")


async def test_news_that_could_not_be_written_goes_to_the_next_client(owner, store):
    session = await owner.session("lead")
    async with by_lines("--store", store, "--session", "lead") as lines:
        await session.send("Mind the gap.")
        lines.process.stdout.close()
        lines.ask("todo_list")
        assert await lines.exit_code() == 0
    async with by_lines("--store", store, "--session", "lead") as lines:
        assert "Mind the gap." in await lines.call("todo_list")
        assert await lines.call("todo_list") == "no todos"
        lines.process.stdin.close()
        assert await lines.exit_code() == 0
    with trio.fail_after(30):
        assert await session.next_wake() is None


@pytest.mark.parametrize("how", ["closed stdin", "SIGKILL"])
async def test_news_is_told_again_unless_a_later_call_followed_its_reply(owner, store, launch, how):
    session = await owner.session("lead")
    async with by_lines("--store", store, "--session", "lead") as lines:
        await session.send("Read in time.")
        assert "[mail-1] Read in time." in await lines.call("job_start", commands=[GATE])
        Path("go").touch()
        await (await owner.session("onlooker")).wait("job-1")
        await session.send("Mind the gap.")
        assert "[mail-2] Mind the gap." in await lines.call("todo_list")
        lines.process.kill() if how == "SIGKILL" else lines.process.stdin.close()
        await lines.exit_code()
    await session.wait("mail:any", timeout=PATIENCE_S)
    async with by_lines("--store", store, "--session", "lead") as lines:
        again = await lines.call("todo_list")
        assert all(part in again for part in ("[mail-2]", "Mind the gap.", "job-1 succeeded"))
        assert "Read in time." not in again
        assert await lines.call("todo_list") == "no todos"


async def test_a_later_call_does_not_vouch_for_a_reply_that_was_cancelled(owner, store):
    session = await owner.session("lead")
    async with by_lines("--store", store, "--session", "lead") as lines:
        await session.send("Mind the gap.")
        await lines.replies(id := lines.ask("todo_list"))
        lines.cancel(id)
        await lines.call("job_list", session="elsewhere")
        lines.process.stdin.close()
        await lines.exit_code()
    async with by_lines("--store", store, "--session", "lead") as lines:
        assert "Mind the gap." in await lines.call("todo_list")


@pytest.mark.slow
async def test_mail_outlives_an_official_client_that_dies_with_the_reply_unread(owner, store):
    session, flags = await owner.session("lead"), ["--store", str(store), "--session", "lead"]
    program = [sys.executable, Path(__file__).with_name("dying_client.py"), *flags, "--hold", "60"]

    async def is_written():
        return not (await session.agent_info()).unread

    with subprocess.Popen(program, stdout=subprocess.PIPE) as client:  # noqa: ASYNC220
        try:
            assert await trio.to_thread.run_sync(client.stdout.readline) == b"held\n"
            client.send_signal(signal.SIGSTOP)
            await session.send("Mind the gap.")
            await soon(is_written)
        finally:
            client.kill()
    assert (await session.wait("mail:any", timeout=PATIENCE_S)).ok
    async with talking(*flags) as talk:
        again = await talk.call("todo_list")
        assert all(part in again for part in ("[mail-1] [Repeated", "Mind the gap."))
        assert await talk.call("todo_list") == "no todos"
