import shlex
import subprocess
from pathlib import Path

import trio

from tests.mcp.talking import by_lines, talking
from tests.support import GATE


async def test_an_unknown_client_is_told_pending_with_or_without_progress(owner, store, launch):
    reports, texts = [], []

    async def note(progress, total, message):
        reports.append((progress, total))

    async def ask(callback):
        result = await talk.client.call_tool(
            "wait_create", {"ids": ["job-1"]}, progress_callback=callback
        )
        texts.append(result.content[0].text)

    async with talking("--store", store) as talk:
        await talk.call("job_start", commands=[GATE])
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ask, note)
            nursery.start_soon(ask, None)
    assert [text[:18] for text in texts] == ["wait-1 is pending."] * 2
    assert not any("background" in text for text in texts)
    assert reports == sorted(set(reports))
    assert {total for _, total in reports} == {4}


async def test_pending_counts_jobs_and_the_offered_line_takes_no_news(owner, store, launch):
    async with talking("--store", store, "--hold", 0, name="claude-code") as talk:
        await talk.call("job_start", commands=["exit 1", "true", GATE])
        await (await owner.session("onlooker")).wait("job-1", "job-2")
        for _ in range(2):
            text = await talk.call("wait_create", ids=["group-1"])
            assert text.startswith("wait-2 is pending. 2 of 3 jobs have ended. job-1 failed.")
        line = text.partition("background:\n")[2].splitlines()[0]
        Path("go").touch()
        done = await trio.run_process(shlex.split(line), stdout=subprocess.DEVNULL, check=False)
        assert done.returncode == 1
        assert "wait-2 is ready. 2 succeeded, 1 failed." in await talk.call("todo_list")
        assert await talk.call("todo_list") == "no todos"


async def test_whatever_ended_or_arrived_comes_once_with_the_next_reply(owner, store, launch):
    async with by_lines("--store", store, "--hold", 0) as lines:
        await lines.call("job_start", commands=[GATE, GATE, "sleep 120"])
        await lines.call("wait_create", ids=["job-2", "job-3"])
        Path("go").touch()
        await (await owner.session("onlooker")).wait("job-1", "job-2")
        await (await owner.session("tester")).send("Mind the gap.")
        heard = "\n".join(await lines.replies(*(lines.ask("todo_list") for _ in range(5))))
        await lines.call("job_cancel", ids=["job-3"])
    for news in ("job-1 succeeded", "job-2 succeeded", "Mind the gap."):
        assert heard.count(news) == 1


async def test_a_cancel_ends_the_call_and_not_the_job_or_the_wait(owner, store, launch):
    async with by_lines("--store", store, "--hold", 60) as lines:
        await lines.call("job_start", commands=[GATE])
        lines.cancel(await lines.hold(ids=["job-1"]))
        assert "wait-1 waiting" in await lines.call("wait_list")
        held = [await lines.hold(ids=["job-1"]) for _ in range(2)]
        Path("go").touch()
        texts = await lines.replies(*held)
    assert all(text.startswith("wait-1 is ready.") for text in texts)
    assert sum("job-1 succeeded" in text for text in texts) == 1


async def test_news_is_told_again_when_a_cancel_crosses_its_reply(owner, store):
    async with by_lines("--store", store, "--session", "lead") as lines:
        await (await owner.session("lead")).send("Mind the gap.")
        id = lines.ask("todo_list")
        assert "Mind the gap." in (await lines.replies(id))[0]
        lines.cancel(id)
        await lines.call("job_list", session="elsewhere")
        assert "Mind the gap." in await lines.call("todo_list")
        assert await lines.call("todo_list") == "no todos"


async def test_a_start_that_waits_gives_its_output_once(owner, store, launch):
    async with talking("--store", store, "--hold", 60) as talk:
        text = await talk.call("job_start", commands=["seq 500"], wait_s=60)
        assert "job-1 succeeded (exit code 0): seq 500\n> 1\n> 2\n" in text
        assert await talk.call("todo_list") == "no todos"


async def test_a_start_that_outlasts_the_hold_is_not_to_be_repeated(owner, store, launch):
    async with talking("--store", store, "--hold", 0) as talk:
        text = await talk.call("job_start", commands=[f"{GATE}; echo $((6 * 7))"], wait_s=600)
        assert text.startswith("Started job-1.")
        assert 'Call wait_create with ids ["wait-1"]' in text
        text += await talk.call("wait_create", ids=["wait-1"])
        Path("go").touch()
        await (await owner.session("onlooker")).wait("job-1")
        text += await talk.call("todo_list") + await talk.call("todo_list")
    assert text.count("> 42") == 1


async def test_the_inbox_gives_each_message_once(owner, store):
    async with talking("--store", store, "--session", "lead", "--tools", "inbox") as talk:
        await (await owner.session("lead")).send("Mind the gap.")
        assert (await talk.call("inbox")).count("Mind the gap.") == 1
        assert (await talk.call("inbox")).startswith("No unread messages.")
