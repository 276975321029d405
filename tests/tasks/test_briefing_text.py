"""Any briefing fits into a tool's reply."""

import random

import pytest

from tests.tasks.by_hand import files

__all__ = ["files"]


async def advance(owner):
    reply = await (await owner.session("me")).call("task_advance", {"name": "port"})
    assert not reply.is_error, reply.text
    return reply.text


@pytest.mark.parametrize("seed", range(10))
async def test_a_briefing_is_bounded_whatever_it_has(owner, files, seed):
    chance = random.Random(seed)

    def text(most=9000):
        return chance.choice(["x", "字", "a\n", "### \n"]) * chance.choice([0, 1, 30, 300, most])

    def line(most=9000):
        return text(most).replace("\n", " ")

    def rows(shape="- {}", most=60):
        count = chance.choice([0, 1, 5, most])
        return "".join(shape.format(line(500)) + "\n" for _ in range(count))

    for _ in range(4):
        hard = "h" * chance.choice([1, 3000, 7000, chance.randrange(7200, 8100), 20_000])
        fields = {"name": line(), "workspacePath": f"/missing/{line()}", "lastChanges": line()}
        # Items that share an id, and milestones that name a missing one, fill the self-check.
        items = "".join(rows(f"- [{mark}] #{n} {{}}", 30) for n, mark in enumerate(" x", 1))
        files.start_over(
            meta="status: active\nversion: 1\n" + "".join(f"{k}: {v}\n" for k, v in fields.items()),
            goal=f"{text()}\n\n## Milestones\n{rows('- {}: #9')}",
            handoff=text(),
            state=f"## Next step\n{text()}\n\n## Checklist\n{items}",
            frozen=f"- [fixed] {hard}\n\n## S\n{rows()}",
            notes="".join(
                f"## {each}\n{rows(most=5)}" for each in ("Blockers", "Errors", "Reviews")
            ),
        )
        reply = await advance(owner)
        assert f"[fixed] {hard}" in reply
        size = len(f"[fixed] {hard}")
        assert len(reply.encode()) < (8192 if size < 8192 else size + 4096)


async def test_a_long_briefing_keeps_open_items_and_every_section_of_facts(owner, files):
    closed = "".join(f"- [x] #{n} old work\n" for n in range(1, 1000))
    soft = "".join(f"- fact {n}\n" for n in range(1000))
    files.write(
        state=f"## Checklist\n{closed}- [ ] #1000 open work\n",
        frozen=f"## First\n{soft}## Last\n- rare\n",
    )
    reply = await advance(owner)
    more = '[979 more items: task_get(docs=["state"])]'
    for part in ("#1000 open work", "#999 old", "Last: rare", more):
        assert part in reply
