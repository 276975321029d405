"""Frameworks' agents beside their own engines. `python -m benchmarks.frameworks [ROW ...]`."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, contest, isolated, ratio_row, report

PLAIN, OURS, DBOS = "scripted_agent", "pydantic_ai_agents", "dbos_pydantic_ai"
TURNS = 100
AGENTS, TURNS_EACH = 200, 10


def seconds_for(agents: int, turns: int, rounds: int) -> list[float]:
    """With no durability, with ours, and with DBOS's."""
    calls = {
        who: partial(isolated, f"{who}:side_by_side", agents, turns) for who in (PLAIN, OURS, DBOS)
    }
    return [found["seconds"] for found in contest(calls, rounds).values()]


def turn() -> Iterator[Row]:
    plain, ours, dbos = (seconds * 1000 / TURNS for seconds in seconds_for(1, TURNS, rounds=3))
    share = (ours - plain) / (dbos - plain)
    yield Row(
        f"Time that durability adds to a Pydantic AI turn with one tool, over {TURNS} turns",
        f"{ours - plain:.1f} ms, to {plain:.1f} ms; DBOS {dbos - plain:.1f} ms",
        f"{share:.2f}x DBOS's",
        "at most 0.5x",
        share <= 0.5,
    )


def many() -> Iterator[Row]:
    plain, ours, dbos = seconds_for(AGENTS, TURNS_EACH, rounds=1)
    work = f"{AGENTS} Pydantic AI agents at once, {TURNS_EACH} turns each"
    figures = f"{ours:.1f} s; DBOS {dbos:.1f} s; with no durability {plain:.1f} s"
    yield ratio_row(work, figures, dbos / ours, 3, "DBOS")


ROWS = {row.__name__: row for row in (turn, many)}


def measure() -> Iterator[Row]:
    for row in ROWS.values():
        yield from row()


if __name__ == "__main__":
    sys.exit(report(ROWS, sys.argv[1:]))
