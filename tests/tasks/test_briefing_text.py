"""The pure function that fits any briefing into a reply."""

import random

import pytest
from attrs import evolve

from callboard.agents.tools.tool import REPLY_BYTES
from callboard.tasks import telling
from callboard.tasks.values import Fact, Item, Milestone


@pytest.fixture
async def me(owner):
    session = await owner.session("me")
    goal = "Port it.\n\n## Milestones\n- M1: #1 #2 #7"
    await session.call("task_create", {"name": "port", "goal": goal, "items": ["lexer", "parser"]})
    return session


async def test_a_briefing_is_bounded_whatever_it_has(me):
    base = await (await me.task("port")).briefing()

    def text(most=9000):
        return chance.choice(["x", "字", "a\n", "# \n"]) * chance.choice([0, 1, 30, 300, most])

    def rows(most=60):
        return [text(500).replace("\n", " ") for _ in range(chance.choice([0, 1, 5, most]))]

    for seed in range(40):
        chance = random.Random(seed)
        size = chance.choice([1, 3000, 7000, chance.randrange(7200, 8100), 20_000])
        hard = Fact("h" * size, "", True, 1)
        found = evolve(
            base, goal=text(), by_hand=text(), last_changes=text(), problems=rows(),
            task=evolve(base.task, name=text(), workspace=text(), next=text()),
            items=[Item(1, chance.choice(["todo", "closed"]), each, 1) for each in rows()],
            facts=[hard, *(Fact(each, "S", False, 2) for each in rows())],
            milestones=[Milestone(each, 1, 0, 0, [1]) for each in rows()],
            blockers=rows(5), errors=rows(5), reviews=rows(5),
        )  # fmt: skip
        reply = telling.briefing(found, REPLY_BYTES, "get {}")
        assert hard.text in reply, seed
        assert len(reply.encode()) < (8192 if size < 8192 else size + 4096), seed


async def test_a_long_briefing_keeps_open_items_and_every_section_of_facts(me):
    items = [Item(n, "closed", "old work", n) for n in range(1, 1000)]
    soft = [Fact(f"fact {n}", "First", False, n) for n in range(1000)]
    found = evolve(
        await (await me.task("port")).briefing(),
        items=[*items, Item(1000, "todo", "open work", 1000)],
        facts=[*soft, Fact("rare", "Last", False, 1001)],
    )
    reply = telling.briefing(found, REPLY_BYTES, "get {}")
    for part in ("#1000 open work", "#999 old", "Last: rare", "[979 more items: get state]"):
        assert part in reply
