"""Windows of output join up, whichever way they are read."""

import random
import re
from pathlib import Path

import pytest

from tests import feed
from tests.support import GATE

WINDOW_BYTES = 12 << 10


def text_of(*spans):
    return "".join(text for each in spans for _, text in each)


async def both_ways(owner, job):
    def read(**where):
        return feed.ask(owner, "page.output", job=job.id, attempt=1, **where)

    await (await owner.session("test")).wait(job)
    forward, backward = [await read(cursor=0)], [await read()]
    while forward[-1].end < forward[-1].size:
        forward.append(await read(cursor=forward[-1].end))
        assert forward[-2].end == forward[-1].start < forward[-1].end
    while backward[0].start:
        backward.insert(0, await read(cursor=backward[0].start, backward=True))
        assert backward[0].start < backward[0].end == backward[1].start
    assert backward[-1].end == forward[-1].end == forward[-1].size
    return forward, backward


@pytest.mark.parametrize("seed", range(12))
async def test_windows_tile_the_output_forwards_and_backwards(owner, seed):
    chance = random.Random(seed)
    lengths = chance.choices([0, 5, 40, WINDOW_BYTES // 3, WINDOW_BYTES], [20, 80, 80, 2, 1], k=400)
    lines = ["".join(chance.choices("ab é😀", k=length)) for length in lengths]
    lines = [chance.choice(["{}", "\x1b[32m{}\x1b[0m", "{}\r"]).format(line) for line in lines]
    data = ("\n".join(lines) + chance.choice(["", "\n"])).encode()
    Path("data").write_bytes(data)
    cap = [1 << 24, len(data) // 2, len(data) - 3000][seed % 3]
    job = await (await owner.session("test")).run("cat data", max_output=cap)

    for windows in await both_ways(owner, job):
        shown, expected = text_of(*(each.spans for each in windows)), await job.output()
        if seed % 3:  # The gap has a line of its own, whether or not it falls between windows.
            shown, expected = (re.sub(r"\n?\[\.\.\. ", "[", each) for each in (shown, expected))
            assert shown.count("bytes dropped") == 1
        assert shown == expected


async def test_a_progress_bar_longer_than_a_window_leaves_only_its_last_state(owner):
    bar = "".join(f"\r{n} of 9999 done" for n in range(10_000))
    Path("data").write_text(f"before\n{bar}\nafter\n")
    job = await (await owner.session("test")).run("cat data")
    for windows in await both_ways(owner, job):
        assert text_of(*(each.spans for each in windows)) == "before\n9999 of 9999 done\nafter\n"


async def test_an_unfinished_line_is_given_again_when_it_is_whole(owner):
    job = await (await owner.session("test")).run(f"printf 'one\\ntw'; {GATE}; echo o")
    first = await feed.ask(owner, "page.output", job=job.id, attempt=1, cursor=0, seen=0)
    assert (text_of(first.spans), text_of(first.unfinished), first.done) == ("one\n", "tw", False)
    Path("go").touch()
    rest = await feed.ask(
        owner, "page.output", job=job.id, attempt=1, cursor=first.end, seen=first.size
    )
    assert text_of(rest.spans) == "two\n"
