"""A provider's key is on disk only while a live job or schedule needs it."""

from pathlib import Path

import pytest

import callboard
from tests.keeper.keepers import crash_after
from tests.support import cli, lines_of

KEY, ROTATED = "sk-first-0123456789abcdef", "sk-second-0123456789abcdef"
USE = "echo $GEMINI_API_KEY $HEADER >> used"


def is_on_disk(store, key=KEY):
    return any(
        key.encode() in each.read_bytes() for each in Path(store).rglob("*") if each.is_file()
    )


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setenv("HEADER", f"Bearer:{KEY}")


async def test_it_goes_with_the_last_job_that_needs_it(session, store):
    first = await session.run(USE)
    last = await session.run(USE, after=callboard.signal("go"))
    await first.wait()
    assert is_on_disk(store)
    await session.signal("go")
    await last.wait()
    assert not is_on_disk(store)
    assert lines_of("used") == [f"{KEY} Bearer:{KEY}"] * 2


async def test_a_retry_in_the_same_runtime_has_the_key_that_was_given(session, store):
    job = await session.run(USE, env={"GEMINI_API_KEY": ROTATED, "HEADER": None})
    await job.wait()
    await job.retry()
    await job.wait()
    assert lines_of("used") == [ROTATED] * 2
    assert not is_on_disk(store, ROTATED)


def test_a_later_retry_takes_the_key_of_its_caller_or_is_refused(monkeypatch):
    assert cli("run", USE).returncode == 0
    assert not is_on_disk(".callboard")
    monkeypatch.delenv("GEMINI_API_KEY")
    refused = cli("retry", "job-1")
    assert refused.returncode == 2 and "GEMINI_API_KEY" in refused.stderr
    monkeypatch.setenv("GEMINI_API_KEY", ROTATED)
    monkeypatch.setenv("HEADER", "")
    assert cli("retry", "job-1").returncode == cli("wait", "job-1").returncode == 0
    assert lines_of("used") == [f"{KEY} Bearer:{KEY}", ROTATED]
    assert not is_on_disk(".callboard", ROTATED)


async def test_a_queued_job_keeps_its_key_through_a_crash(store, monkeypatch):
    crash_after(f"await session.run({USE!r}, after=callboard.signal('go'))")
    monkeypatch.delenv("GEMINI_API_KEY")
    async with callboard.open_runtime(store) as runtime:
        await (await runtime.session("test")).signal("go")
        await (await runtime.job("job-1")).result()
    assert lines_of("used") == [f"{KEY} Bearer:{KEY}"]
    assert not is_on_disk(store)


async def test_a_command_that_a_resumed_run_redoes_has_the_present_key(store, monkeypatch):
    crash_after(
        f"await session.run({USE!r}, key='k', after=await session.spawn(trio.sleep_forever))"
    )
    monkeypatch.setenv("GEMINI_API_KEY", ROTATED)
    async with callboard.open_runtime(store) as runtime:
        await (await runtime.job("job-2")).wait()
        await (await (await runtime.session("test")).run(USE, key="k")).result()
    assert lines_of("used") == [f"{ROTATED} Bearer:{KEY}"]


async def test_it_goes_with_its_schedule(owner, store):
    schedule = await (await owner.session()).schedule(command=USE, after=600, with_keys=True)
    await owner.prune(older_than=0)
    assert is_on_disk(store)
    await schedule.delete()
    assert not is_on_disk(store)
