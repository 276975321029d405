"""A LangGraph agent on `CallboardSaver`, beside `SqliteSaver`. Both have durability="sync"."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, contest, isolated, ratio_row, report

TURNS = 200


def measure() -> Iterator[Row]:
    calls = {who: partial(isolated, f"graphs:{who}", TURNS) for who in ("ours", "sqlite")}
    ours, theirs = contest(calls, rounds=3).values()
    yield ratio_row(
        f"A LangGraph agent's turn, at turn {TURNS}",
        f"{ours['turn_ms']:.1f} ms; SqliteSaver {theirs['turn_ms']:.1f} ms",
        theirs["turn_ms"] / ours["turn_ms"],
        1,
        "SqliteSaver",
    )
    yield ratio_row(
        f"Its bytes on disk, after {TURNS} turns",
        f"{ours['bytes'] / 1e6:.2f} MB; SqliteSaver {theirs['bytes'] / 1e6:.1f} MB",
        theirs["bytes"] / ours["bytes"],
        10,
        "SqliteSaver",
    )


if __name__ == "__main__":
    sys.exit(report({"graphs": measure}, sys.argv[1:]))
