from pathlib import Path

import pytest


@pytest.fixture
async def me(owner):
    session = await owner.session("me")
    goal = "Port it.\n\n## Milestones\n- M1: #1 #2 #7"
    await session.call("task_create", {"name": "port", "goal": goal, "items": ["lexer", "parser"]})
    return session


async def call(session, tool, *, fails=False, **arguments):
    reply = await session.call(f"task_{tool}", {"name": "port", **arguments})
    assert reply.is_error == fails, reply.text
    return reply.text


async def test_one_reply_is_enough_to_go_on(owner, me):
    await call(me, "advance")
    assert await call(me, "freeze", facts=["`timeout` is 30 s"]) == "Froze 1 fact."
    assert "'because'" in await call(me, "freeze", facts=["3 because"], fails=True)
    assert "`timeout` is 30 s" in await me.card()
    notes = {"blockers": ["no key"], "errors": ["oops"], "reviews": ["too long"]}
    saved = await call(me, "save", summary="Set timeout.", next="Parse.", items=["[x] #1"], **notes)
    assert "Warning: This touches 'timeout'" in saved
    assert "timeout" not in await me.card()

    reply = await call(await owner.session("next"), "advance")

    for part in (
        "port [blocked; version 2; 1/2 closed; held by next", "## Next step\nParse.", "Port it.",
        "[x] #1 lexer —— done by me", "[ ] #2 parser", "`timeout` is 30 s", "no key", "oops",
        "too long", "closed #1", "M1: 1/3 closed", "goal.md mentions #7",
        " s ago", "## Last round\nSet timeout.",
    ):  # fmt: skip
        assert part in reply
    assert "next" in await call(me, "save", summary="Mine.", fails=True)


async def test_a_large_document_is_read_only_in_parts(me):
    folder = Path((await (await me.task("port")).info()).folder)
    (folder / "notes.md").write_text("".join(f"row {n}\n" for n in range(1, 3001)))

    assert "notes: 25,893 bytes, 3,000 lines." in await call(me, "get")
    assert "Port it." in await call(me, "get", docs=["Goal.md", "state"])
    assert "lines or grep" in await call(me, "get", docs=["notes"], fails=True)
    assert await call(me, "get", docs=["notes"], lines="2-3") == "2: row 2\n3: row 3"
    assert await call(me, "get", docs=["notes"], grep="w 29$") == "29: row 29"
    assert "more lines" in await call(me, "get", docs=["notes"], lines="1-")
    assert "1-3000" in await call(me, "get", docs=["notes"], lines="4000", fails=True)
    assert "exactly one" in await call(me, "get", grep="a", fails=True)
    assert "no document" in await call(me, "get", docs=["../port/goal"], fails=True)


async def test_completing_only_suggests_lessons(me):
    await call(me, "save", summary="Wrote the lexer.", errors=["Forgot tabs."])
    assert "Nothing was installed" in await call(me, "complete")
    lessons = await call(me, "get", docs=["lessons"])
    assert "Forgot tabs." in lessons
    assert "Wrote the lexer." in lessons
    assert "port [completed; version 3" in (await me.call("task_list", {})).text


async def test_hard_facts_come_whole_even_past_the_limit(me):
    entries = [f"{n} {'值' * 600}" for n in range(6)]
    await call(me, "freeze", facts=entries)
    reply = await call(me, "advance")
    assert all(each in reply for each in [*entries, "Plan the work.", "#2 parser"])


async def test_a_pick_up_has_the_last_summary_and_the_decisions_and_ends_a_pause(me):
    await call(me, "save", summary="Chose a parser.", decisions=["Use LALR."])
    summary = "Wrote the lexer.\n\nTabs are still wrong:\n- in strings"
    await call(me, "save", summary=summary, decisions=["Keep tabs."], status="paused")

    reply = await call(me, "advance")

    assert f"## Last round\n{summary}\n\n## Recent decisions\n- Keep tabs.\n- Use LALR." in reply
    assert "Bytes" not in reply
    assert (await (await me.task("port")).info()).status == "active"
