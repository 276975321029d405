import random
import re

import pytest

from callboard import InvalidInputError, NotFoundError
from tests.tasks.by_hand import files

__all__ = ["files"]

PROSE = [
    "", "  ", "## Later", "### 进行中", "Some prose — with #1 in it.", "\tindented", "> [ ] quoted",
    "- a plain bullet", "- [x](a/link)", "[x]: a/definition",
    "```\n- [ ] #1 code\n## Checklist\n```",
    "    ~~~\n    - [ ] deep\n    ~~~", "<!-- remark -->", "a\x0cb\u2028c", "- [ ]",
]  # fmt: skip


async def saved(files, *orders, drop=()):
    await files.task.save("Saved.", items=orders, drop=drop)
    return files.read("state")


async def edited(files, text, *orders, drop=()):
    files.start_over(state=text)
    return await saved(files, *orders, drop=drop)


async def items(files):
    return (await files.task.briefing()).items


@pytest.mark.parametrize("seed", range(25))
async def test_an_edit_keeps_every_other_byte(files, seed):
    chance = random.Random(seed)
    for _ in range(4):
        end = chance.choice(["\n", "\r\n"])
        rows = [chance.choice(PROSE) for _ in range(12)]
        for id in range(1, 6):
            bullet = chance.choice(["- ", "* ", "  + ", "", "1. "])
            rows.append(f"{bullet}[{chance.choice(' ~!X')}]  #{id}  item {id} ")
        chance.shuffle(rows)
        head = chance.choice(["", "\ufeff"]) + "## CHECKLIST：\n"
        text = (head + "\n".join(rows) + "\n").replace("\n", end)
        row = {id: next(r for r in rows if f"item {id}" in r) for id in (1, 2)}

        files.start_over(state=text, handoff=text)
        assert [item.id for item in await items(files)].count(1) == 1
        assert await saved(files) == text
        reworded = text.replace(row[1][row[1].index("[") :], "[~] #1 new")
        assert await saved(files, "[~] #1 new") == reworded
        noted = files.read("handoff")
        assert noted.startswith(text)
        zone = r"\s*<!-- auto:begin -->\s*Version 3\.[^<]*<!-- auto:end -->\s*"
        assert re.fullmatch(zone, noted[len(text) :])
        assert await edited(files, text, drop=[2]) == text.replace(row[2] + end, "")
        grown = await edited(files, text, "more")
        assert text in (grown.replace(f"{gap}- [ ] #6 more{end}", "") for gap in ("", end))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
async def test_an_id_never_names_a_second_item(files, seed):
    chance, text, present, named = random.Random(seed), "## Checklist\n", [], {}
    for round in range(60):
        if chance.random() < 0.4:
            id = chance.choice([None, *(set(named) - set(present))])
            text += f"* [ ] {f'#{id} ' * bool(id)}by hand {round}\n"
        if present and chance.random() < 0.4:
            present.remove(gone := chance.choice(present))
            text = "".join(row for row in text.splitlines(True) if f"#{gone} " not in row)
        files.write(state=text)
        drop = [max(present)] if present and chance.random() < 0.5 else []
        text = await saved(files, f"saved {round}", drop=drop)
        present = [item.id for item in await items(files)]
        for item in await items(files):
            assert named.setdefault(item.id, item.text) == item.text


async def test_closing_attributes_and_reopening_keeps_a_dash_that_is_punctuation(files):
    await saved(files, "校准——前级", "校准——后级")
    await saved(files, "[x] #1", "[x] #2 —— moved to #9")
    assert [item.text for item in await items(files)] == [
        "校准——前级 —— done by me",
        "校准——后级 —— moved to #9",
    ]
    await saved(files, "[x] #2", "[ ] #1")
    assert [item.text for item in await items(files)] == ["校准——前级", "校准——后级 —— moved to #9"]


async def test_words_find_an_open_item_but_closed_work_can_come_up_again(files):
    await saved(files, "test", "test", "[x] test", "test")
    assert [(i.id, i.status) for i in await items(files)] == [(1, "closed"), (2, "todo")]


async def test_orders_that_cannot_be_followed_say_why(files):
    with pytest.raises(NotFoundError, match="no item #4"):
        await edited(files, "", "[x] #4")
    with pytest.raises(InvalidInputError, match="needs text"):
        await edited(files, "", "[x]")
    with pytest.raises(InvalidInputError, match="#1 is on lines 1 and 3"):
        await edited(files, "- [ ] #1 a\n\n- [ ] #1 b\n", "[x] #1")
    with pytest.raises(InvalidInputError, match="Ids stop at"):
        await edited(files, "- [ ] #999999999 a\n")


async def test_milestones_count_and_the_self_check_finds_what_dangles(files):
    goal = "## milestones\n* M1 发布：#1 #2 #7\n```\n#8\n```\n\nThe colour `#123`, and a/b#5."
    files.write(state="- [x] #1 a\n- [!] #2 b\n- [ ] c\n", goal=goal)
    briefing = await files.task.briefing()
    [first] = briefing.milestones
    assert (first.name, first.closed, first.total, first.blocked) == ("M1 发布", 1, 3, 1)
    assert briefing.problems == [
        "Items on lines 3 of state.md have no id. The next save numbers them.",
        "Closed with no attribution after ——: #1.",
        "goal.md mentions #7, which the checklist does not have.",
    ]


async def test_a_few_huge_log_entries_are_archived_too(files):
    entries = "".join(f"## 2027-01-0{day}\n\n{'x' * 600_000}\n" for day in (1, 2))
    files.write(log=f"# Log\n{entries}")
    await files.task.save("The last round.")
    assert re.fullmatch(r"# Log\n## [^\n]*\n\nThe last round\.\s*", files.read("log"))
    assert files.read("archive/log-before-v2") == f"{entries}\n"


async def test_a_key_given_many_times_is_set_everywhere_and_the_rest_is_kept(files):
    ours = files.read("meta").splitlines()[1:-1]
    rest = [row for row in ours if not row.startswith(("status:", "version:"))]
    rows = ["---", "Status：active", "mine: 1", "status: review", "version: 1", *rest, "---"]
    files.write(meta="\r\n".join([*rows, "version: prose", ""]).replace("savedBy:", "other:"))
    await files.task.save("Saved.", status="paused")
    text = files.read("meta")
    assert text.startswith("---\r\nstatus: paused\r\nmine: 1\r\nstatus: paused\r\nversion: 2\r\n")
    assert re.search(r"\r\nsavedBy: me[^\n]*\r\n---\r\nversion: prose\r\n\Z", text)


async def test_a_very_long_line_is_read_like_a_short_one(files):
    text = f"- [ ] #1 a{' ' * 500_000}b {'<!-- auto:begin ' * 50_000}\n"
    files.write(state=text, frozen=text, handoff=text)
    briefing = await files.task.briefing()
    assert [item.id for item in briefing.items] == [1]
    assert len(briefing.facts) == 1
    assert briefing.by_hand == text.strip()
