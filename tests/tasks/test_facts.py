import pytest

from callboard import InvalidInputError, NotFoundError
from callboard.tasks.documents import facts

DAY = "2027-01-02"


def test_reasons_consequences_and_guesses_are_refused_by_their_words():
    for entry, word in {
        "The port is 80 Because of the proxy": "Because",
        "The pool is small, so it queues": "so",
        "Use 3 since the server is slow": "since",
        "A larger pool will break the proxy": "will break",
        "Retries are off to avoid doubles": "to avoid",
        "The leak is probably in the lexer": "probably",
        "I assume that it is 5": "I assume",
        "因为发热，频率取 20 kHz": "因为",
        "改了会导致过流": "导致",
        "这说明滤波不够": "说明",
        "也许是接地问题": "也许",
        "噪声可能来自电源": "可能",
        "限流 2 A，以免烧管": "以免",
        "频率because发热": "because",
    }.items():
        with pytest.raises(InvalidInputError, match=f"has '{word}'"):
            facts.add("", ["The port is 80", entry], None, DAY)


def test_ordinary_facts_pass():
    entries = [
        "The port has been 80 since May (ops.md:3)",
        "The entry point is guess.py, and it loads libfoo.so",
        "`because` is a reserved word (lexer.py:9)",
        "The test results in out.csv have 40 rows",
        "The reason code is 7",
        "Thusnelda signed off mighty-lib 2.1",
        "额定电压 12 V（说明书第 3 页）",
        "状态估计器采样 10 kHz",
        "原因码 7 表示超时",
    ]
    text, added = facts.add("", entries, None, DAY)
    assert added == [f"[fixed] {each} ({DAY})" for each in entries]
    assert [fact.text for fact in facts.parse(text) if fact.hard] == added


def test_a_fact_is_added_once_but_a_shorter_one_is_not_its_duplicate():
    text, _ = facts.add("", ["port is 8080"], None, DAY)
    _, added = facts.add(text, ["- [fixed] port  is 8080", "spec: port is 80"], None, DAY)
    assert added == [f"[settled] port is 80 ({DAY})"]


def test_facts_go_to_the_section_that_is_named():
    text = "# Frozen\n\n## 2. Timing\nprose\n\n## Rapid\n"
    for section, fact in [("timing", "a"), ("C#", "b"), ("## c#", "c"), ("API", "d"), ("#", "e")]:
        text, _ = facts.add(text, [fact], section, DAY)
    found = [fact.section for fact in facts.parse(text) if fact.hard]
    assert found == ["2. Timing", "C#", "C#", "API", "Facts"]
    assert text.count("## C#") == 1


def test_tags_and_key_sections_make_entries_hard():
    text = (
        "\ufeff## Red lines\r\n* a\r\n  and more\r\n### Under\r\n| b | 1 |\r\n|---|---|\r\n"
        "## Other\r\n- c\r\n* [FIXED] d\r\n```\r\n- [fixed] e\r\n```\r\n"
    )
    assert [(fact.text, fact.hard) for fact in facts.parse(text)] == [
        ("a and more", True),
        ("| b | 1 |", True),
        ("c", False),
        ("[FIXED] d", True),
    ]


def test_hard_facts_have_a_ceiling():
    with pytest.raises(InvalidInputError, match="stop at 64 KB"):
        facts.add("", [f"{n} {'x' * 1000}" for n in range(70)], None, DAY)


def test_unfreezing_removes_one_entry_or_lists_the_candidates():
    text = "- [fixed] port 80\n  (ops.md)\n- [fixed] port 22\nkept"
    assert facts.remove(text, "PORT 80")[0] == "- [fixed] port 22\nkept"
    with pytest.raises(InvalidInputError, match=r"line 1, .* line 3, "):
        facts.remove(text, "port")
    with pytest.raises(NotFoundError):
        facts.remove(text, "443")


def test_only_terms_and_measures_count_as_touching():
    found = facts.parse("- `gain` is 2 and fixed\n- 载波 20 kHz\n- 3 of them\n")
    assert list(facts.touched(found, "again 2 and 3 of 120 kHz")) == []
    gain, carrier = facts.touched(found, "把gain调高，改20kHz")
    assert "'gain', frozen on line 1" in gain
    assert "'20 kHz', frozen on line 2" in carrier
