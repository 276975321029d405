import pytest
import trio

import callboard
from tests.client.work import emit
from tests.support import soon


async def printed(session, *writes, **options):
    job = await session.spawn(emit, *writes, **options)
    await job.result()
    return job


async def test_streams_read_together_in_order_or_apart(session):
    job = await printed(session, "a\n", ("err", "b\n"), "c\n")
    assert await job.output() == "a\nb\nc\n"
    assert await job.output(stream="stdout") == "a\nc\n"
    assert await job.raw_output(stream="stderr") == b"b\n"


async def test_cursors_are_independent(session):
    job = await printed(session, "one\ntwo\n")
    mine = await job.read(limit=5)
    assert (mine.text, mine.more, mine.done) == ("one\n", True, False)
    assert (await job.read()).text == "one\ntwo\n"
    rest = await job.read(mine.cursor)
    assert (rest.text, rest.done) == ("two\n", True)


async def test_tail_and_grep_pick_lines(session):
    job = await printed(session, "".join(f"line {n}\n" for n in range(30_000)), "end")
    assert await job.output(tail=2) == "line 29999\nend"
    assert await job.output(tail=0) == ""
    assert await job.output(tail=99_999) == await job.output()
    assert await job.output(grep=r" [12]$") == "line 1\nline 2\n"
    assert await job.output(grep=r" \d$", tail=1) == "line 9\n"
    assert await job.output(grep=r"1\sline") == ""


async def test_a_bad_read_is_refused(session):
    job = await printed(session, "a\n")
    for options in ({"grep": "("}, {"cursor": -1}, {"stream": "both"}, {"raw": True, "grep": "a"}):
        with pytest.raises(callboard.InvalidInputError):
            await job.read(**options)
    with pytest.raises(callboard.NotFoundError, match="attempts"):
        await job.output(attempt=2)


async def test_follow_gives_each_line_of_a_command_as_it_comes(session):
    job = await session.run("echo one; read go; echo two >&2; read go; printf end", stdin=True)
    lines = job.follow()
    for expected in ("one\n", "two\n"):
        assert await anext(lines) == expected
        await job.write("go\n")
    assert [line async for line in lines] == ["end"]


async def test_following_one_stream_keeps_its_lines_whole(session):
    gate = trio.Event()
    job = await session.spawn(emit, "one\ntw", ("err", "noise\n"), gate, "o\n")
    await soon(job.output)
    lines = job.follow(stream="stdout")
    assert await anext(lines) == "one\n"
    gate.set()
    assert [line async for line in lines] == ["two\n"]


async def flaky():
    job = callboard.current_job()
    job.write(f"try {job.attempt}\n")
    await trio.sleep(1)
    assert job.attempt == 3


async def test_follow_goes_on_through_retries(virtual, autojump_clock):
    job = await virtual.spawn(flaky, retries=5)
    assert [line async for line in job.follow()] == ["try 1\n", "try 2\n", "try 3\n"]
    assert await job.output() == "try 3\n"
    assert await job.output(attempt=1) == "try 1\n"


async def test_follow_ends_when_a_job_is_cancelled_between_attempts(virtual, autojump_clock):
    job = await virtual.spawn(emit, "partial", None, retries=1, backoff=60)
    lines = job.follow()
    assert await anext(lines) == "partial"
    await job.cancel()
    assert [line async for line in lines] == []


async def test_a_cap_keeps_head_and_tail_and_counts_the_rest(session):
    whole = b"".join(b"%07d\n" % n for n in range(10_000))
    job = await printed(session, whole, max_output=4096)
    info, kept = await job.info(), await job.raw_output()
    assert 3500 < len(kept) <= 4096
    assert kept == whole[:2048] + whole[2048 - len(kept) :]
    assert (info.output_bytes, info.dropped_bytes) == (len(whole), len(whole) - len(kept))
    assert f"[... {info.dropped_bytes:,} bytes dropped ...]\n" in await job.output()
    assert await job.output(tail=1) == "0009999\n"


async def test_a_long_tail_counts_all_that_the_cap_dropped(session):
    job = await printed(session, b"1234567\n" * 2_500_000, max_output=4 << 20)
    assert await job.output(tail=10**6) == await job.output()


async def test_output_that_just_fits_its_cap_loses_nothing(session):
    job = await printed(session, "x" * 1025, max_output=1025)
    assert await job.output() == "x" * 1025


async def test_a_pattern_that_would_never_finish_is_refused(session):
    job = await printed(session, "a" * 200 + "!\n")
    with pytest.raises(callboard.InvalidInputError, match="takes too long"):
        await job.output(grep="^(a|aa)+$")


async def test_a_search_does_not_deny_what_the_cap_may_have_dropped(session):
    job = await session.run("seq 10000", max_output=1024)
    info = await job.wait()
    mark = f"[... {info.dropped_bytes:,} bytes dropped ...]\n"
    assert await job.output(grep="^(1|5000|10000)$") == f"1\n{mark}10000\n"
    [leaf] = (await session.wait(job.printed("^5000$"))).leaves
    assert leaf.status == "not in what was kept"
