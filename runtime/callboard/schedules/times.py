"""From what people write to Unix times."""

import math
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from callboard.kernel.errors import InvalidInputError
from callboard.schedules.events import Recurrence

_ZONE_HINT = "Give an IANA name, such as 'Europe/Paris' or 'UTC'."
_FURTHEST_S = 1e9
_SPANS = {"minutes": 60, "hours": 24, "days": 31, "months": 12, "days of the week": 7}


def zone_of(name: str | None, needed_by: str) -> ZoneInfo:
    if name is None:
        raise InvalidInputError(f"{needed_by} needs a zone. {_ZONE_HINT}")
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInputError(f"There is no time zone {name!r}. {_ZONE_HINT}") from None


def check_exists(moment: datetime) -> None:
    if moment.tzinfo and moment.astimezone(UTC).astimezone(moment.tzinfo) != moment:
        raise InvalidInputError(
            f"{moment:%Y-%m-%dT%H:%M} does not exist in {moment.tzinfo}: the clocks skip it."
        )


def instant(text: str, zone: str | None, now: float) -> float:
    """Of a time that a clock change repeats, the first."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone_of(zone, "A time with no offset"))
            check_exists(moment)
        at = moment.timestamp()
    except InvalidInputError:
        raise
    except (ValueError, OverflowError):
        raise InvalidInputError(f"{text!r} is not a time. Write it as 2030-01-31T09:00.") from None
    if at <= now:
        present = datetime.fromtimestamp(now, moment.tzinfo).isoformat(timespec="seconds")
        raise InvalidInputError(f"{text} is in the past: it is now {present}.")
    if at > now + _FURTHEST_S:
        raise InvalidInputError(f"{text} is more than 31 years away.")
    return at


def check_steps(cron: str) -> None:
    """Cron counts afresh in each hour, day, month or year, so `*/90` would mean each hour."""
    for field, (unit, span) in zip(cron.split(), _SPANS.items(), strict=True):
        if any(int(step) > span for step in re.findall(r"/(\d+)", field)):
            raise InvalidInputError(
                f"In {cron!r}, {field} has a step of over {span} {unit}, which cron cannot count. "
                "Give an interval instead."
            )
        if re.search(r"LW?/", field.upper().replace("JUL", "")):
            raise InvalidInputError(f"In {cron!r}, {field} gives a step to a single day.")


def following(recurrence: Recurrence, anchor: float, after: float) -> float | None:
    """The first occurrence later than `after`. Intervals count from `anchor`, so never drift."""
    if every_s := recurrence.every_s:
        return anchor + max(0, math.floor((after - anchor + 1e-3) / every_s) + 1) * every_s
    if recurrence.cron is None:
        return None
    if len(recurrence.cron.split()) != 5:
        raise InvalidInputError(
            f"{recurrence.cron!r} is not a cron line. It has five fields: minute, hour, day of "
            "the month, month and day of the week."
        )
    start = datetime.fromtimestamp(after, zone_of(recurrence.zone, "A cron line"))
    try:
        times = (moment.timestamp() for moment in CronSim(recurrence.cron, start))
        return next((at for at in times if at > after), None)
    except CronSimError as error:
        raise InvalidInputError(f"{recurrence.cron!r} is not a cron line. {error}.") from None
