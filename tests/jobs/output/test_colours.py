"""Cleaning output with its colours kept."""

import random

import pytest

from callboard.jobs.output.clean import clean, clean_in_colour
from callboard.jobs.output.files import Chunk

PIECES = [
    "a", "word ", "é😀", "\n", "\n", "\r", "\r\n", "\b", "\t", "\0", "\x1b", "\x1b[31m", "\x1b[0m",
    "\x1b[1;38;5;200m", "\x1b[38:2::1:2:3m", "\x1b[m", "\x1b[K", "\x1b[2K", "\x1b[A", "\x1b[2B",
    "\x1b[J", "\x1b[H", "\x1b[C", "\x1b[G", "\x1b]0;title\x07", "\x1b[", "\x1b[>4;2m",
]  # fmt: skip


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
        assert "".join(text for _, text in clean_in_colour(chunks)) == clean(chunks), chunks


def test_colours_become_names():
    data = b"\x1b[1;31merror\x1b[22m: \x1b[38;2;0;200;0mok\x1b[0m <b>\x1b[41m!"
    assert clean_in_colour([Chunk("stdout", data)]) == [
        ("bold red", "error"), ("red", ": "), ("green", "ok"), ("", " <b>!"),
    ]  # fmt: skip
