"""How fast a team finishes a board, and what a claim and an idle team cost."""

from collections.abc import Iterator

from benchmarks.harness import Row, isolated, ratio_row

MEMBERS, SCHEDULES = 32, 1000
FEW, MANY = 100, 10_000
IDLE_S = 3


def measure() -> Iterator[Row]:
    # One round each, since a round is many seconds long.
    ours = MANY / isolated("teams:finish", MEMBERS, MANY)["seconds"]
    huey = MANY / isolated("teams:huey", MANY)["seconds"]
    yield ratio_row(
        f"{MEMBERS} members finish {MANY:,} tickets with dependencies",
        f"{ours:,.0f} tickets/s; huey {huey:,.0f} jobs/s",
        ours / huey,
        1,
        "huey",
    )

    found = isolated("teams:claim", FEW, MANY)
    few, many = found["few_s"] * 1e6, found["many_s"] * 1e6
    yield Row(
        f"A claim on a board of {FEW} and of {MANY:,}",
        f"{few:,.0f} and {many:,.0f} µs",
        f"{many / few:.2f}x",
        "the same, within 25%",
        many < 1.25 * few,
    )

    rest = isolated("teams:idle", MEMBERS, SCHEDULES, IDLE_S)
    yield Row(
        f"An idle team of {MEMBERS} and {SCHEDULES:,} pending schedules, for {IDLE_S} s",
        f"{rest['calls']} model calls",
        f"{rest['cpu_share']:.2%} of a core",
        "no call, under 0.1%",
        rest["calls"] == 0 and rest["cpu_share"] < 0.001,
    )
