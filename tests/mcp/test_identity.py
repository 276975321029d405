from pathlib import Path

from tests.mcp.talking import by_lines, talking
from tests.support import GATE


async def test_two_clients_are_kept_apart_and_a_killed_one_finds_its_work(owner, store, launch):
    async with talking("--store", store) as second:
        async with by_lines("--store", store) as first:
            await first.call("job_start", commands=[f"{GATE}; exit 3"])
            assert "job-1" not in await second.call("job_list")
            assert "You have no 'job-1'" in await second.refused("job_cancel", ids=["job-1"])
            assert "in use" in await second.refused("session_resume", name="tester")
        async with talking("--store", store, "--hold", 30) as again:
            assert "taken up the session tester:" in await again.call("todo_list")
            Path("go").touch()
            assert "job-1 failed (exit code 3)" in await again.call("wait_create", ids=["job-1"])


async def test_another_make_of_client_is_offered_the_work_but_not_a_scripts(owner, store, launch):
    await owner.session("script")
    async with talking("--store", store, name="one") as one:
        await one.call("job_start", commands=[GATE])
    async with talking("--store", store, name="other") as other:
        assert "Left with work, for session_resume: one." in await other.call("job_list")
        assert "No MCP client" in await other.refused("session_resume", name="script")
        await other.call("session_resume", name="one")
        assert "job-1 running" in await other.call("job_list")


async def test_a_subagents_session_is_a_child_with_news_of_its_own(owner, store, launch):
    async with talking("--store", store, "--session", "lead") as talk:
        await talk.call("job_start", commands=[GATE], session="kid")
        Path("go").touch()
        await (await owner.session("lead/kid")).wait("job-1")
        assert "job-1 succeeded" in await talk.call("job_list")
        assert "job-1" not in await talk.call("job_list", session="sibling")
        assert await talk.call("todo_list") == "no todos"
        assert "job-1 succeeded" in await talk.call("todo_list", session="kid")
        assert "There is no tool" in await talk.refused("session_resume")


async def test_clients_of_different_makes_share_a_teams_pool_board_and_mail(owner, store, launch):
    flags = ("--store", store, "--tools", "jobs,team")
    async with (
        talking(*flags, name="claude-code") as lead,
        talking(*flags, name="codex-mcp-client", mode="legacy") as member,
    ):
        await lead.call("team", action="create", name="crew")
        await member.call("team", action="join", name="crew", member="codex")
        await lead.call("ticket", action="create", subject="Port it")
        assert "Port it" in await member.call("ticket", action="claim")
        await member.call("ticket", action="complete", ticket_id="ticket-1", result="Ported.")
        assert "is ready" in await lead.call("wait_create", ids=["board:crew"])
        await lead.call("team", action="send", member="codex", text="Thank you.")
        assert "> Thank you." in await member.call("job_list")
        await owner.pool("gpu", 1)
        await lead.call("job_start", commands=[GATE], pool="gpu")
        await member.call("job_start", commands=["true"], pool="gpu")
        assert "job-2 queued" in await member.call("job_list")
        Path("go").touch()
        assert "job-2 succeeded" in await member.call("wait_create", ids=["job-2"])
