"""When schedules fire, on the virtual clock."""

import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import trio

import callboard

ZONE = "Europe/Paris"
PARIS, HOUR, DAY = ZoneInfo(ZONE), 3600, 86400


def next_change(hours):
    """When the clocks next move by so many hours, at least three days from now."""
    moment = datetime.now(UTC).replace(hour=1, minute=0, second=0, microsecond=0) + timedelta(3)
    while True:
        before, after = (each.astimezone(PARIS) for each in (moment - timedelta(0, 1), moment))
        if after.utcoffset() - before.utcoffset() == timedelta(hours=hours):
            return moment
        moment += timedelta(1)


async def firings(session, schedule, count):
    found = []
    for _ in range(count):
        assert (await session.wait(schedule)).ok
        found.append((await schedule.info()).fired_at)
        await session.inbox()
    return found


async def test_a_time_out_of_zero_is_no_limit(owner):
    session = await owner.session("a")
    schedule = await session.schedule(command="sleep 0.05", after=0, timeout=0)
    await session.wait(schedule)
    assert (await session.wait((await schedule.info()).last)).ok


async def test_a_delay_and_a_time_each_fire_once(virtual, autojump_clock):
    at = datetime.now(PARIS) + timedelta(2)
    timed = await virtual.schedule(prompt="second", at=at)
    delayed = await virtual.schedule(prompt="first", after=HOUR)
    await trio.sleep(HOUR - 1)
    assert await virtual.inbox() == []
    await trio.sleep(9 * DAY)
    assert [each.text.split("> ")[1] for each in await virtual.inbox()] == ["first", "second"]
    assert (await timed.info()).fired_at == pytest.approx(at.timestamp(), abs=0.1)
    assert (await delayed.info()).status == "done"
    assert await virtual.schedules() == []


async def test_an_interval_does_not_drift_and_missed_ones_collapse(virtual, autojump_clock):
    schedule = await virtual.schedule(prompt="x", after=5, every=60, overlap=True)
    first = (await schedule.info()).due
    found = await firings(virtual, schedule, 20)
    assert found == pytest.approx([first + 60 * n for n in range(20)], abs=0.005)
    autojump_clock.jump(1000 * 60 + 30)
    await trio.sleep(1)
    info = await schedule.info()
    assert (info.fired, len(await virtual.inbox())) == (21, 1)
    assert info.due == pytest.approx(first + 1020 * 60, abs=0.005)


@pytest.mark.parametrize(
    ("hours", "cron", "expected"),
    [
        (1, "30 2 * * *", ["Sun 03:00 +0200", "Mon 02:30 +0200"]),
        (1, "0,30 2,3 * * *", ["Sun 03:00 +0200", "Sun 03:30 +0200", "Mon 02:00 +0200"]),
        (1, "30 * * * *", ["Sun 00:30 +0100", "Sun 01:30 +0100", "Sun 03:30 +0200"]),
        (-1, "30 2 * * *", ["Sun 02:30 +0200", "Mon 02:30 +0100"]),
        (-1, "30 * * * *", ["Sun 01:30 +0200", "Sun 02:30 +0200", "Sun 02:30 +0100"]),
    ],
)
async def test_cron_crosses_a_clock_change(virtual, autojump_clock, hours, cron, expected):
    await trio.sleep(next_change(hours).timestamp() - 2 * HOUR - time.time())
    schedule = await virtual.schedule(prompt="x", cron=cron, zone=ZONE)
    found = await firings(virtual, schedule, len(expected))
    assert [f"{datetime.fromtimestamp(at, PARIS):%a %H:%M %z}" for at in found] == expected


async def test_a_skipped_time_is_refused_and_a_repeated_one_is_the_first(virtual, autojump_clock):
    skipped, repeated = (f"{next_change(hours):%Y-%m-%d}T02:30" for hours in (1, -1))
    for at in (skipped, datetime.fromisoformat(skipped).replace(tzinfo=PARIS)):
        with pytest.raises(callboard.InvalidInputError, match="the clocks skip it"):
            await virtual.schedule(prompt="x", at=at, zone=ZONE)
    first = next_change(-1).timestamp() - HOUR / 2
    second = datetime.fromisoformat(repeated).replace(tzinfo=PARIS, fold=1)
    for at, due in ((repeated, first), (second, first + HOUR)):
        assert (await (await virtual.schedule(prompt="x", at=at, zone=ZONE)).info()).due == due


async def test_cron_lines_mean_what_they_do_in_a_crontab(virtual, autojump_clock):
    either_day = await virtual.schedule(prompt="x", cron="0 0 31 2 MON", zone="UTC")
    assert f"{datetime.fromtimestamp((await either_day.info()).due, UTC):%a %b}" == "Mon Feb"
    short_range = await virtual.schedule(prompt="x", cron="1-1/5 * * * *", zone="UTC")
    first, second = await firings(virtual, short_range, 2)
    assert round(second - first) == HOUR


async def test_bad_input_is_refused_with_the_cause_and_stores_nothing(virtual, autojump_clock):
    utc = {"zone": "UTC"}
    for options, cause in [
        ({"at": "2020-01-01T00:00Z"}, "in the past"),
        ({"at": "9999-12-31T23:00-12:00"}, "31 years"),
        ({"at": "tomorrow"}, "not a time"),
        ({"at": "2040-02-30T09:00Z"}, "not a time"),
        ({"at": "2040-01-01T09:00"}, "needs a zone"),
        ({"cron": "0 9 * * *"}, "needs a zone"),
        *(({"after": 1, "zone": z}, "no time zone") for z in ("Mars/Base", "Europe", "../UTC")),
        ({"cron": "0 9 * *"} | utc, "five fields"),
        ({"cron": "0 0 9 * * *"} | utc, "five fields"),
        ({"cron": "61 9 * * *"} | utc, "Bad minute"),
        ({"cron": "*/0 9 * * *"} | utc, "Bad minute"),
        ({"cron": "0 9 30 2 *"} | utc, "Bad day-of-month"),
        ({"cron": "0 9 */31 2 1#5"} | utc, "no time that will come"),
        ({}, "one way"),
        ({"after": 1, "cron": "* * * * *"} | utc, "one way"),
        ({"every": 5, "cron": "* * * * *"} | utc, "one way"),
        ({"after": -1}, "after"),
        ({"every": 0}, "every"),
        ({"every": float("nan")}, "every"),
        ({"after": 1, "command": "true"}, "either a prompt or a command"),
        ({"after": 1, "timeout": 5}, "Only a command"),
        ({"after": 1, "prompt": None, "command": "true", "timeout": -1}, "timeout: .*to 0"),
        ({"after": 1, "prompt": None, "command": "true", "cwd": "missing"}, "not a folder"),
    ]:
        with pytest.raises(callboard.InvalidInputError, match=cause):
            await virtual.schedule(**{"prompt": "x"} | options)
    assert await virtual.schedules() == []


@pytest.mark.parametrize(
    "cron",
    [
        "*/90 * * * *",
        "0 0-23/36 * * *",
        "0 0 1,*/45 * *",
        "0 0 1 */18 *",
        "0 0 * * */14",
        "0 0 L/2 * *",
    ],
)
async def test_a_step_that_cron_cannot_count_is_refused(virtual, autojump_clock, cron):
    with pytest.raises(callboard.InvalidInputError, match="a step"):
        await virtual.schedule(prompt="Go.", cron=cron, zone=ZONE)
    whole = await virtual.schedule(prompt="Go.", cron="*/60 */24 * JUL/12 *", zone=ZONE)
    assert (await whole.info()).status == "active"
