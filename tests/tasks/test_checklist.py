import random

import pytest

from callboard import InvalidInputError, NotFoundError
from callboard.tasks.documents import checklist, facts, layout, log, markdown, meta

PROSE = [
    "", "  ", "## Later", "### 进行中", "Some prose — with #1 in it.", "\tindented", "> [ ] quoted",
    "- a plain bullet", "- [x](a/link)", "[x]: a/definition",
    "```\n- [ ] #1 code\n## Checklist\n```",
    "    ~~~\n    - [ ] deep\n    ~~~", "<!-- remark -->", "a\x0cb\u2028c", "- [ ]",
]  # fmt: skip


def edited(text, *orders, drop=()):
    edit = checklist.Edit(text, None, 1, None)
    for order in orders:
        edit.put(order, "me")
    for id in drop:
        edit.drop(id)
    return edit.text()


@pytest.mark.parametrize("seed", range(5))
def test_an_edit_keeps_every_other_byte(seed):
    chance = random.Random(seed)
    for _ in range(40):
        end = chance.choice(["\n", "\r\n"])
        rows = [chance.choice(PROSE) for _ in range(12)]
        for id in range(1, 6):
            bullet = chance.choice(["- ", "* ", "  + ", "", "1. "])
            rows.append(f"{bullet}[{chance.choice(' ~!X')}]  #{id}  item {id} ")
        chance.shuffle(rows)
        head = chance.choice(["", "\ufeff"]) + "## CHECKLIST：\n"
        text = (head + "\n".join(rows) + "\n").replace("\n", end)
        row = {id: next(r for r in rows if f"item {id}" in r) for id in (1, 2)}

        assert [item.id for item in checklist.items(text)].count(1) == 1
        assert edited(text) == text
        assert edited(text, "[~] #1 new") == text.replace(row[1][row[1].index("[") :], "[~] #1 new")
        assert edited(text, drop=[2]) == text.replace(row[2] + end, "")
        grown = edited(text, "more")
        assert text in (grown.replace(f"{gap}- [ ] #6 more{end}", "") for gap in ("", end))
        noted = markdown.set_zone(markdown.set_zone(text, "auto", "one"), "auto", "two")
        assert noted.startswith(text)
        assert noted[len(text) :].split() == markdown.marked("auto", "two").split()


@pytest.mark.parametrize("seed", range(3))
def test_an_id_never_names_a_second_item(seed):
    chance, text, next_id, marks, named = random.Random(seed), "## Checklist\n", 1, {}, {}
    for round in range(60):
        if chance.random() < 0.4:
            id = chance.choice([None, *(set(named) - set(marks))])
            text += f"* [ ] {f'#{id} ' * bool(id)}by hand {round}\n"
        if marks and chance.random() < 0.4:
            gone = f"#{chance.choice(list(marks))} "
            text = "".join(row for row in markdown.lines(text) if gone not in row)
        edit = checklist.Edit(text, None, next_id, marks)
        edit.put(f"saved {round}", "me")
        if present := [item.id for item in checklist.items(text) if item.id in marks]:
            edit.drop(max(present)) if chance.random() < 0.5 else None
        text, next_id = edit.text(), edit.next_id
        marks = checklist.marks_of(checklist.items(text))
        for item in checklist.items(text):
            assert named.setdefault(item.id, item.text) == item.text


def test_closing_attributes_and_reopening_keeps_a_dash_that_is_punctuation():
    text = edited(edited("", "校准——前级", "校准——后级"), "[x] #1", "[x] #2 —— moved to #9")
    assert [item.text for item in checklist.items(text)] == [
        "校准——前级 —— done by me",
        "校准——后级 —— moved to #9",
    ]
    assert checklist.items(edited(text, "[x] #2"))[1].text == "校准——后级 —— moved to #9"
    assert checklist.items(edited(text, "[ ] #1"))[0].text == "校准——前级"


def test_words_find_an_open_item_but_closed_work_can_come_up_again():
    text = edited("", "test", "test", "[x] test", "test")
    assert [(i.id, i.status) for i in checklist.items(text)] == [(1, "closed"), (2, "todo")]


def test_orders_that_cannot_be_followed_say_why():
    with pytest.raises(NotFoundError, match="no item #4"):
        edited("", "[x] #4")
    with pytest.raises(InvalidInputError, match="needs text"):
        edited("", "[x]")
    with pytest.raises(InvalidInputError, match="#1 is on lines 1 and 3"):
        edited("- [ ] #1 a\n\n- [ ] #1 b\n", "[x] #1")
    with pytest.raises(InvalidInputError, match="Ids stop at"):
        edited("- [ ] #999999999 a\n")


def test_milestones_count_and_the_self_check_finds_what_dangles():
    items = checklist.items("- [x] #1 a\n- [!] #2 b\n- [ ] c\n")
    goal = "## milestones\n* M1 发布：#1 #2 #7\n```\n#8\n```\n\nThe colour `#123`, and a/b#5."
    first = checklist.milestones(goal, items)[0]
    assert (first.name, first.closed, first.total, first.blocked) == ("M1 发布", 1, 3, 1)
    assert list(checklist.self_check(items, {"goal": goal})) == [
        "Items on lines 3 of state.md have no id. The next save numbers them.",
        "Closed with no attribution after ——: #1.",
        "goal.md mentions #7, which the checklist does not have.",
    ]
    assert len(checklist.milestones(goal, items)) == 1


def test_a_few_huge_log_entries_are_archived_too():
    entries = [f"## 2027-01-0{day}\n\n{'x' * 600_000}\n" for day in (1, 2)]
    assert log.rotate("# Log\n" + "".join(entries)) == ("# Log\n" + entries[1], entries[0])


def test_a_key_given_many_times_is_set_everywhere_and_the_rest_is_kept():
    text = "---\r\nStatus：active\r\nmine: 1\r\nstatus: x\r\n---\r\nversion: prose\r\n"
    assert meta.update(text, {"status": "paused", "version": 2}) == (
        "---\r\nstatus: paused\r\nmine: 1\r\nstatus: paused\r\nversion: 2\r\n---\r\n"
        "version: prose\r\n"
    )


def test_a_very_long_line_is_read_like_a_short_one():
    text = f"- [ ] #1 a{' ' * 500_000}b {'<!-- auto:begin ' * 50_000}\n"
    assert [item.id for item in checklist.items(text)] == [1]
    assert len(facts.parse(text)) == 1
    assert layout.by_hand(text) == text.strip()
