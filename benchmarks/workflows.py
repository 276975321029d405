"""Workflows beside DBOS. `python -m benchmarks.workflows [ROW ...]` runs only the rows named."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, contest, isolated, ratio_row, report

OURS, DBOS = "workflows", "dbos_workflows"
WORKFLOWS, SLEEPERS = 1000, 100_000
SHORT, LONG = 1000, 10_000
IDLE_S = 5


def seconds_for(workflows: int, steps: int, rounds: int) -> tuple[float, float]:
    calls = {
        who: partial(isolated, f"{who}:side_by_side", workflows, steps) for who in (OURS, DBOS)
    }
    found = contest(calls, rounds)
    return found[OURS]["seconds"], found[DBOS]["seconds"]


def steps() -> Iterator[Row]:
    ours, dbos = (seconds * 1000 / SHORT for seconds in seconds_for(1, SHORT, rounds=3))
    figures = f"{ours:.2f} ms; DBOS {dbos:.2f} ms"
    yield ratio_row("A workflow's steps, one after another", figures, dbos / ours, 3, "DBOS")


def many() -> Iterator[Row]:
    ours, dbos = (WORKFLOWS / seconds for seconds in seconds_for(WORKFLOWS, 3, rounds=3))
    figures = f"{ours:,.0f} a second; DBOS {dbos:,.0f}"
    yield ratio_row(f"{WORKFLOWS:,} workflows of three steps", figures, ours / dbos, 15, "DBOS")


def recovery() -> Iterator[Row]:
    def seconds(who: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            isolated(f"{who}:crash", folder, WORKFLOWS, 20)
            return isolated(f"{who}:recover", folder, WORKFLOWS, 20)["seconds"]

    # One round each, since DBOS takes a minute to get to its crash.
    ours, dbos = seconds(OURS), seconds(DBOS)
    work = f"Recovering {WORKFLOWS:,} workflows of 20 finished steps"
    yield ratio_row(work, f"{ours:.2f} s; DBOS {dbos:.2f} s", dbos / ours, 5, "DBOS")


def sleepers() -> Iterator[Row]:
    found = isolated("workflows:sleeping", SLEEPERS, IDLE_S)
    each_kb = found["bytes_each"] / 1000
    yield Row(
        f"{SLEEPERS:,} sleeping workflows, for {IDLE_S} s",
        f"{each_kb:.1f} KB each",
        f"{found['cpu_share']:.2%} of a core",
        "5 KB, under 0.1%",
        each_kb < 5 and found["cpu_share"] < 0.001,
    )


def length() -> Iterator[Row]:
    empty, short, long = (isolated("workflows:with_size", steps) for steps in (0, SHORT, LONG))
    short_ms, long_ms = short["seconds"] * 1000 / SHORT, long["seconds"] * 1000 / LONG
    short_bytes = (short["bytes"] - empty["bytes"]) / SHORT
    long_bytes = (long["bytes"] - empty["bytes"]) / LONG
    yield Row(
        f"A step, in a workflow of {SHORT:,} and of {LONG:,}",
        f"{short_ms:.2f} and {long_ms:.2f} ms; {short_bytes:.0f} and {long_bytes:.0f} bytes",
        f"{long_ms / short_ms:.2f}x the time, {long_bytes / short_bytes:.2f}x the space",
        "the same, within 25%",
        long_ms < 1.25 * short_ms and long_bytes < 1.25 * short_bytes,
    )


ROWS = {row.__name__: row for row in (steps, many, recovery, sleepers, length)}


def measure() -> Iterator[Row]:
    for row in ROWS.values():
        yield from row()


if __name__ == "__main__":
    sys.exit(report(ROWS, sys.argv[1:]))
