import re
from pathlib import Path

import pytest

from callboard import CallboardError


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


def underlined(text):
    return re.sub(r"(?m)^## (.*)", r"\1\n---", text)


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda text: text.replace("\n", "\r"),
        lambda text: re.sub(r"([][]|#(?=\d))", r"\\\1", text),
        lambda text: re.sub(r"(?m)^## (.*)", r"## **\1**", text).replace("[fixed]", "**[fixed]**"),
        underlined,
    ],
    ids=["cr", "escaped", "bold", "underlined"],
)
async def test_documents_as_editors_save_them_read_and_change_alike(task, folder, saved_as):
    def read(found):
        items = [(item.id, item.status, item.text) for item in found.items]
        hard = [fact.hard for fact in found.facts]
        return items, hard, found.task.next, found.milestones, found.errors, found.problems

    await task.save("One.", items=["[x] #1"], errors=["oops"], frozen=["port is 80", "x is 1"])
    clean = read(await task.briefing())
    for name in ("goal", "state", "frozen", "notes"):
        path = folder / f"{name}.md"
        path.write_bytes(saved_as(path.read_text()).encode())
    line_feeds = b"\n" in (folder / "state.md").read_bytes()

    assert read(await task.advance()) == clean
    assert await task.freeze("port is 80") == []
    saved = await task.save("Two.", next="Parse.", items=["[x] #2"])
    assert (saved.task.next, saved.task.closed, saved.task.total) == ("Parse.", 2, 3)
    assert b"- [x] #2 parser" in (state := (folder / "state.md").read_bytes())
    assert (b"\n" in state, (await task.briefing()).problems) == (line_feeds, [])


async def test_a_heading_that_comes_twice_is_read_twice_or_named(task, folder):
    await task.save("One.", errors=["first"])
    for name, more in {
        "goal": "## Milestones\n- M2: #3",
        "notes": "## Errors\n- second",
        "state": "## Next step\nOr this.",
    }.items():
        with (folder / f"{name}.md").open("a") as file:
            file.write(f"\n{more}\n")
    await task.save("Two.", errors=["third"])

    found = await task.briefing()
    assert [each.name for each in found.milestones] == ["M1", "M2"]
    assert "M2" not in found.goal
    assert [row.split()[-1] for row in found.errors] == ["first", "second", "third"]
    assert "a second next step on line 13" in found.problems[0]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
async def test_utf_16_is_refused_by_name(task, folder, encoding):
    (folder / "frozen.md").write_text("- [fixed] port is 80\n", encoding)
    with pytest.raises(CallboardError, match=r"frozen\.md is not UTF-8"):
        await task.briefing()


async def test_a_tag_makes_a_fact_hard_wherever_it_stands(owner):
    task = await owner.create_task("Tags", "They are read.")
    hard = [
        "- port 80 [fixed]",
        "| [settled] | port 81 |",
        "- [**fixed**] 82",
        "- \u200b[fixed] 83",
    ]
    soft = ["- the log prints `[fixed]`", "- see [fixed](bugs.md)"]
    Path((await task.info()).folder, "frozen.md").write_text("\n".join(hard + soft))
    assert [fact.hard for fact in (await task.briefing()).facts] == [True] * 4 + [False] * 2
