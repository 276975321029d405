"""Windows of output join up, whichever way they are read."""

import random
import re
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from callboard.jobs.output.clean import clean, clean_in_colour
from callboard.jobs.output.files import Chunk
from callboard.jobs.view.output import WINDOW_BYTES
from tests.page.asking import result_of
from tests.support import GATE

PIECES = [
    "a", "word ", "é😀", "\n", "\n", "\r", "\r\n", "\b", "\t", "\0", "\x1b", "\x1b[31m", "\x1b[0m",
    "\x1b[1;38;5;200m", "\x1b[38:2::1:2:3m", "\x1b[m", "\x1b[K", "\x1b[2K", "\x1b[A", "\x1b[2B",
    "\x1b[J", "\x1b[H", "\x1b[C", "\x1b[G", "\x1b]0;title\x07", "\x1b[", "\x1b[>4;2m",
]  # fmt: skip


def text_of(*spans):
    return "".join(text for each in spans for _, text in each)


async def window_of(store, job, **where):
    return SimpleNamespace(**await result_of(store, "page.output", job=job.id, attempt=1, **where))


async def both_ways(owner, store, job):
    read = partial(window_of, store, job)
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
async def test_windows_tile_the_output_forwards_and_backwards(owner, store, seed):
    chance = random.Random(seed)
    lengths = chance.choices([0, 5, 40, WINDOW_BYTES // 3, WINDOW_BYTES], [20, 80, 80, 2, 1], k=400)
    lines = ["".join(chance.choices("ab é😀", k=length)) for length in lengths]
    lines = [chance.choice(["{}", "\x1b[32m{}\x1b[0m", "{}\r"]).format(line) for line in lines]
    data = ("\n".join(lines) + chance.choice(["", "\n"])).encode()
    Path("data").write_bytes(data)
    cap = [1 << 24, len(data) // 2, len(data) - 3000][seed % 3]
    job = await (await owner.session("test")).run("cat data", max_output=cap)

    for windows in await both_ways(owner, store, job):
        shown, expected = text_of(*(each.spans for each in windows)), await job.output()
        if seed % 3:  # The gap has a line of its own, whether or not it falls between windows.
            shown, expected = (re.sub(r"\n?\[\.\.\. ", "[", each) for each in (shown, expected))
            assert shown.count("bytes dropped") == 1
        assert shown == expected


async def test_a_progress_bar_longer_than_a_window_leaves_only_its_last_state(owner, store):
    bar = "".join(f"\r{n} of 9999 done" for n in range(10_000))
    Path("data").write_text(f"before\n{bar}\nafter\n")
    job = await (await owner.session("test")).run("cat data")
    for windows in await both_ways(owner, store, job):
        assert text_of(*(each.spans for each in windows)) == "before\n9999 of 9999 done\nafter\n"


async def test_an_unfinished_line_is_given_again_when_it_is_whole(owner, store):
    job = await (await owner.session("test")).run(f"printf 'one\\ntw'; {GATE}; echo o")
    first = await window_of(store, job, cursor=0, seen=0)
    assert (text_of(first.spans), text_of(first.unfinished), first.done) == ("one\n", "tw", False)
    Path("go").touch()
    second = await window_of(store, job, cursor=first.end, seen=first.size)
    assert text_of(second.spans) == "two\n"


@pytest.mark.parametrize("seed", range(3))
def test_colour_never_changes_the_text(seed):
    chance = random.Random(seed)
    for _ in range(2000):
        chunks = [
            Chunk("stdout", dropped=7)
            if chance.random() < 0.05
            else Chunk(stream, "".join(chance.choices(PIECES, k=chance.randrange(9))).encode())
            for stream in chance.choices(["stdout", "stderr"], k=chance.randrange(1, 4))
        ]
        assert text_of(clean_in_colour(chunks)) == clean(chunks), chunks


def test_colours_become_names():
    data = b"\x1b[1;31merror\x1b[22m: \x1b[38;2;0;200;0mok\x1b[0m <b>\x1b[41m!"
    assert clean_in_colour([Chunk("stdout", data)]) == [
        ("bold red", "error"), ("red", ": "), ("green", "ok"), ("", " <b>!"),
    ]  # fmt: skip
