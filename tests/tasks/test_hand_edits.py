from pathlib import Path

import pytest


@pytest.fixture
async def task(owner):
    session = await owner.session("me")
    goal = "Port it.\n\n## Milestones\n- M1: #1 #2\nShip before spring."
    return await session.create_task("port", goal, next="Lex.", items=["lexer", "parser", "docs"])


@pytest.fixture
async def folder(task):
    return Path((await task.info()).folder)


def change(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


async def test_untidy_documents_read_like_clean_ones_and_stay_as_they_are(task, folder):
    await task.save("One.", items=["[x] #1"], errors=["oops"], frozen=["port is 80"])
    clean = await task.briefing()
    for path in folder.glob("*.md"):
        rows = [r.upper() + "：" if r[:3] == "## " else r for r in path.read_text().split("\n")]
        text = "\r\n".join(rows).replace("\n- ", "\n* ").replace("[x]", "[X]")
        text = text.replace("M1:", "M1：").replace("status: ", "\r\nStatus：")
        path.write_bytes(("\ufeff" + text).encode())

    untidy = await task.advance()
    for part in ("items", "errors", "milestones", "problems", "by_hand"):
        assert getattr(untidy, part) == getattr(clean, part)
    assert untidy.task.next == "Lex."
    assert untidy.goal == "Port it.\n\n## MILESTONES：\nShip before spring."
    assert [(f.text, f.hard) for f in untidy.facts] == [(clean.facts[0].text, True)]

    await task.save("Two.", next="Parse.", items=["more"], errors=["again"], frozen=["x is 1"])
    for name in ("meta", "state", "notes", "frozen", "handoff", "log", "index"):
        text = (folder / f"{name}.md").read_bytes().decode()
        assert text.startswith("\ufeff")
        assert text.count("\n") == text.count("\r\n")
        assert not any(f"## {each}" in text for each in ("Next", "Checklist", "Errors", "Facts"))


async def test_what_a_person_edits_while_the_task_is_held_stands(task, folder):
    await task.advance()
    change(folder / "state.md", "#1 lexer", "#1 lexer, with tests")
    change(folder / "state.md", "- [ ] #3 docs", "* [ ] from a person")
    change(folder / "state.md", "Lex.", "Ask first.")
    change(folder / "notes.md", "## Errors\n", "## Errors\n### Old\n- mine\n")

    orders = ["[x] #1", "[x] #2", "[~] #3"]
    saved = await task.save("Done.", next="Ship.", items=orders, errors=["newer"])

    found = await task.briefing()
    assert [(item.id, item.status, item.text[:17]) for item in found.items] == [
        (1, "todo", "lexer, with tests"),
        (2, "closed", "parser —— done by"),
        (4, "todo", "from a person"),
    ]
    assert found.task.next == "Ask first.\n\nShip."
    assert [row.split()[-1] for row in found.errors] == ["mine", "newer"]
    assert len(saved.warnings) == 3


async def test_the_manual_zone_is_kept_even_if_it_quotes_the_markers(task, folder):
    mine = "### Mine\n```sh\n# run\n<!-- auto:begin -->\nkeep\n<!-- auto:end -->\n```  \nend"
    change(folder / "handoff.md", "## Added by hand\n", f"## Added by hand\n{mine}")
    await task.save("One.", decisions=["LL(1)"])
    assert (folder / "handoff.md").read_text().endswith(mine)
    assert (await task.briefing()).by_hand == mine


async def test_a_lost_marker_loses_no_text(task, folder):
    for name in ("handoff", "index"):
        change(folder / f"{name}.md", "<!-- auto:end -->", "my words")
    await task.save("One.")
    await task.save("Two.")
    for name in ("handoff", "index"):
        text = (folder / f"{name}.md").read_text()
        assert (text.count("my words"), text.count("auto:end")) == (1, 1)


async def test_what_a_save_says_cannot_change_the_structure(task, folder):
    said = "a\n## Checklist\r## Errors\n- [ ] #1 b\n<!-- auto:end -->\n## 2027-01-01\nc\n---\n```"
    lists = {key: [said] for key in ("items", "decisions", "errors", "reviews", "frozen")}
    for _ in range(2):
        await task.save(said, next=said, **lists)

    found = await task.briefing()
    assert [item.id for item in found.items] == [1, 2, 3, 4]
    assert (len(found.errors), len(found.reviews), len(found.facts)) == (2, 2, 1)
    assert (found.by_hand, found.problems) == ("", [])
    for name, sections in {"state": 2, "log": 3, "notes": 4, "handoff": 1}.items():
        text = (folder / f"{name}.md").read_text()
        assert (text.count("\n## "), text.count("\n---"), text.count("\n```")) == (sections, 0, 0)


async def test_items_outlive_the_deletion_of_their_heading(task, folder):
    change(folder / "state.md", "## Checklist\n", "")
    saved = await task.save("One.", next="Parse.", items=["[x] #1"])
    assert (saved.task.next, saved.task.closed, saved.task.total) == ("Parse.", 1, 3)
