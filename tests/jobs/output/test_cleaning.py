import random

import pytest

from tests.client.work import emit


async def cleaned(owner, raw):
    job = await (await owner.session("test")).spawn(emit, raw)
    await job.result()
    return await job.output()


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        (b"\x1b[1;31mred\x1b[0m\r\n", "red\n"),
        (b"10%\r100%\rdone\n", "done\n"),
        (b"kept\r", "kept"),
        (b"a\nb\n\x1b[2A\x1b[2Kc\n\x1b[2Kd\n", "c\nd\n"),
        (b"\x1b]0;title\x07\x1b]8;;url\x1b\\link\x1b(B\n", "link\n"),
        (b"\x1b]never closed\nnext\n", "\nnext\n"),
        (b"error\n\x1b[2J\x1b[Hnew\n", "error\nnew\n"),
        (b"spin |\b/\b-\n", "spin -\n"),
        (b"a\x00\x07\tb\xff\xc2\x9b\n", "a\tb\ufffd\n"),
    ],
)
async def test_the_cleaned_view_is_what_a_terminal_is_left_showing(owner, raw, shown):
    assert await cleaned(owner, raw) == shown


async def test_ten_thousand_frames_leave_the_last_one_and_the_real_errors(session):
    frames = "".join(f"\r\x1b[32m█ {n}\x1b[0m" for n in range(5000)) + "\nA\nB\n"
    frames += "".join(f"\x1b[2A\x1b[2KA {n}\n\x1b[2KB {n}\n" for n in range(5000))
    raw = frames.encode()
    # The errors land inside characters and escapes.
    first, second = raw.index("█ 70".encode()) + 1, raw.rindex(b"[2A") + 1
    errors = [b"error: one\n", b"error: \xff\n"]
    writes = [raw[:first], ("err", errors[0]), raw[first:second], ("err", errors[1]), raw[second:]]
    job = await session.spawn(emit, *writes)
    await job.result()
    assert await job.output() == "█ 4999\nerror: one\nA 4999\nB 4999\nerror: \ufffd\n"
    assert await job.raw_output(stream="stdout") == raw
    assert await job.raw_output(stream="stderr") == b"".join(errors)


async def paged(job, limit, **view):
    pages = [await job.read(limit=limit, **view)]
    while not pages[-1].done:
        pages.append(await job.read(pages[-1].cursor, limit=limit, **view))
    return pages


async def paged_text(job, limit, **view):
    return "".join(page.text for page in await paged(job, limit, **view))


@pytest.mark.parametrize("seed", range(6))
async def test_paging_at_any_size_loses_and_repeats_nothing(virtual, seed, autojump_clock):
    rng = random.Random(seed)
    letters = {"out": "ab é€😀", "err": "XYÜ→🎉"}
    noise = ["\n", "\r\n", "\x1b[1;31m", "\x1b]0;title\x07", "\x1b]8;;url\x1b\\"]
    pieces = {name: rng.choices([*each * 2, *noise], k=80) for name, each in letters.items()}
    left = {name: "".join(each).encode() for name, each in pieces.items()}
    out = "".join("\n" if "\n" in p else p for p in pieces["out"] if not p.startswith("\x1b"))
    writes = []
    while names := [name for name in left if left[name]]:
        name, size = rng.choice(names), rng.randint(1, 12)
        writes.append((name, left[name][:size]))
        left[name] = left[name][size:]
    job = await virtual.spawn(emit, *writes)
    await job.result()
    for limit in (1, 2, 3, rng.randint(4, 20), rng.randint(21, 200), 10_000):
        raw = b"".join(page.data for page in await paged(job, limit, raw=True))
        assert raw == b"".join(data for _, data in writes)
        assert await paged_text(job, limit, stream="stdout") == out
        matching = [line for line in out.splitlines(keepends=True) if "a" in line]
        assert await paged_text(job, limit, stream="stdout", grep="a") == "".join(matching)
        both = await paged_text(job, limit)
        assert set(both) <= {"\n", *letters["out"], *letters["err"]}
        for name, own in letters.items():
            assert [c for c in both if c in own] == [p for p in pieces[name] if p in own]


N = 100_000
NASTY = {
    "open escapes": (b"\x1b[" * N, ""),
    "open titles": (b"\x1b]" * N, ""),
    "one long escape": (b"\x1b[" + b"1;" * (N * 10), ""),
    "backspaces": (b"x" * (N * 100) + b"\b" * N, "x" * (N * 99)),
    "moves": (b"a\n" * 900 + b"\x1b[999A\x1b[999B" * (N // 2), "a\n" * 900),
    "redraws": (b"long line\r" * N, "long line"),
}


@pytest.mark.parametrize("kind", NASTY)
async def test_cleaning_gets_through_nasty_input(owner, kind):
    raw, shown = NASTY[kind]
    assert await cleaned(owner, raw) == shown
