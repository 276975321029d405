"""Cleaning output with its colours kept."""

import random

import pytest

from tests.client.work import emit
from tests.feed import ask, open_feed

PIECES = [
    "a", "word ", "é😀", "\n", "\n", "\r", "\r\n", "\b", "\t", "\0", "\x1b", "\x1b[31m", "\x1b[0m",
    "\x1b[1;38;5;200m", "\x1b[38:2::1:2:3m", "\x1b[m", "\x1b[K", "\x1b[2K", "\x1b[A", "\x1b[2B",
    "\x1b[J", "\x1b[H", "\x1b[C", "\x1b[G", "\x1b]0;title\x07", "\x1b[", "\x1b[>4;2m",
]  # fmt: skip


@pytest.mark.parametrize("seed", range(12))
async def test_colour_never_changes_the_text(owner, seed):
    chance, session = random.Random(seed), await owner.session("test")

    def write():
        data = "".join(chance.choices(PIECES, k=chance.randrange(9))).encode()
        past_the_cap = chance.random() < 0.05
        return chance.choice(["out", "err"]), data * (300 if past_the_cap else 1)

    outputs = [[write() for _ in range(chance.randrange(1, 4))] for _ in range(100)]
    jobs = [await session.spawn(emit, *writes, max_output=1024) for writes in outputs]
    await session.wait(*jobs)
    async with open_feed(owner) as request:
        for job, writes in zip(jobs, outputs, strict=True):
            window = await request("page.output", job=job.id, attempt=1, cursor=0)
            assert "".join(text for _, text in window.spans) == await job.output(), writes
    assert any([(await job.read()).dropped_bytes for job in jobs])


async def test_colours_become_names(owner):
    data = b"\x1b[1;31merror\x1b[22m: \x1b[38;2;0;200;0mok\x1b[0m <b>\x1b[41m!"
    job = await (await owner.session("test")).spawn(emit, data)
    await job.result()
    assert (await ask(owner, "page.output", job=job.id, attempt=1)).spans == [
        ["bold red", "error"], ["red", ": "], ["green", "ok"], ["", " <b>!"],
    ]  # fmt: skip
