import re

import pytest

from callboard import InvalidInputError, NotFoundError
from tests.tasks.by_hand import files

__all__ = ["files"]


async def facts_of(files):
    return (await files.task.briefing()).facts


def undated(entries):
    found = [re.fullmatch(r"(.*) \(\d{4}-\d\d-\d\d\)", each) for each in entries]
    return [each[1] for each in found]


async def test_reasons_consequences_and_guesses_are_refused_by_their_words(files):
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
            await files.task.freeze("The port is 80", entry)


async def test_ordinary_facts_pass(files):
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
    added = await files.task.freeze(*entries)
    assert undated(added) == [f"[fixed] {each}" for each in entries]
    assert [fact.text for fact in await facts_of(files) if fact.hard] == added


async def test_a_fact_is_added_once_but_a_shorter_one_is_not_its_duplicate(files):
    await files.task.freeze("port is 8080")
    added = await files.task.freeze("- [fixed] port  is 8080", "spec: port is 80")
    assert undated(added) == ["[settled] port is 80"]


async def test_facts_go_to_the_section_that_is_named(files):
    files.write(frozen="# Frozen\n\n## 2. Timing\nprose\n\n## Rapid\n")
    for section, fact in [("timing", "a"), ("C#", "b"), ("## c#", "c"), ("API", "d"), (None, "e")]:
        await files.task.freeze(fact, section=section)
    with pytest.raises(InvalidInputError, match="section"):
        await files.task.freeze("f", section="#")
    found = [fact.section for fact in await facts_of(files) if fact.hard]
    assert found == ["2. Timing", "C#", "C#", "API", "Facts"]
    assert files.read("frozen").count("## C#") == 1


async def test_tags_and_key_sections_make_entries_hard(files):
    text = (
        "\ufeff## Red lines\r\n* a\r\n  and more\r\n### Under\r\n| b | 1 |\r\n|---|---|\r\n"
        "## Other\r\n- c\r\n* [FIXED] d\r\n```\r\n- [fixed] e\r\n```\r\n"
    )
    files.write(frozen=text)
    assert [(fact.text, fact.hard) for fact in await facts_of(files)] == [
        ("a and more", True),
        ("| b | 1 |", True),
        ("c", False),
        ("[FIXED] d", True),
    ]


async def test_hard_facts_have_a_ceiling(files):
    with pytest.raises(InvalidInputError, match="stop at 64 KB"):
        await files.task.freeze(*(f"{n} {'x' * 1000}" for n in range(70)))


async def test_unfreezing_removes_one_entry_or_lists_the_candidates(files):
    text = "- [fixed] port 80\n  (ops.md)\n- [fixed] port 22\nkept"
    files.write(frozen=text)
    with pytest.raises(InvalidInputError, match=r"line 1, .* line 3, "):
        await files.task.unfreeze("port")
    with pytest.raises(NotFoundError):
        await files.task.unfreeze("443")
    await files.task.unfreeze("PORT 80")
    assert files.read("frozen") == "- [fixed] port 22\nkept"


async def test_only_terms_and_measures_count_as_touching(files):
    files.write(frozen="- `gain` is 2 and fixed\n- 载波 20 kHz\n- 3 of them\n")
    assert (await files.task.save("again 2 and 3 of 120 kHz")).warnings == []
    gain, carrier = (await files.task.save("把gain调高，改20kHz")).warnings
    assert "'gain', frozen on line 1" in gain
    assert "'20 kHz', frozen on line 2" in carrier
