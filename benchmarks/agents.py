"""What an agent costs: model calls and tokens, time for a turn, disk, and memory when parked."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, contest, isolated, ratio_row

TURN = 200
PARKED = 1000
WAYS = ("wait_s", "blocking", "polling")


def _spent(run: dict[str, float]) -> str:
    return (
        f"{run['calls']} model calls, {run['tokens']:,} input tokens, "
        f"{run['cached'] / run['tokens']:.0%} cached, ${run['cost']:.4f}"
    )


def measure() -> Iterator[Row]:
    waits, blocks, polls = (isolated("agents:hour", way) for way in WAYS)
    yield Row(
        "Start 20 jobs, wait an hour, report",
        _spent(waits),
        "",
        "no more calls than a blocking shell",
        waits["calls"] <= blocks["calls"],
    )
    for work, theirs in (
        ("The same with one blocking shell tool", blocks),
        ("The same, polling every 30 s", polls),
    ):
        yield Row(work, _spent(theirs), f"{theirs['cost'] / waits['cost']:,.2f}x our cost")

    found = contest(
        {
            "ours": partial(isolated, "agents:turn", TURN),
            "theirs": partial(isolated, "agents:langgraph_turn", TURN),
        }
    )
    ours, theirs = (found[name]["turn_s"] * 1000 for name in ("ours", "theirs"))
    figures = f"{ours:.2f} ms; LangGraph {theirs:.2f} ms"
    yield ratio_row(
        f"A durable tool-calling turn, at turn {TURN}", figures, theirs / ours, 2, "LangGraph"
    )

    none, half, whole = (isolated("agents:disk", turns)["kb"] for turns in (0, 500, 1000))
    growth = (whole - half) / (half - none)
    yield Row(
        "The store after 500 and 1,000 turns",
        f"{half:,.0f} and {whole:,.0f} KB",
        f"the second half adds {growth:.2f}x the first",
        "linear",
        growth < 1.1,
    )

    parked = isolated("agents:parked", PARKED)
    yield Row(
        f"{PARKED:,} parked sessions",
        f"{parked['kb_each']:.0f} KB each, {parked['cpu_share']:.2%} of a core",
        "",
        "100 KB, no CPU",
        parked["kb_each"] < 100 and parked["cpu_share"] < 0.001,
    )

    tokens = isolated("agents:schemas")
    yield Row(
        "The default schemas of `callboard agent`",
        f"{tokens['sent']:,} tokens as sent, {tokens['spaced']:,} with spaces in the JSON",
        "",
        "2,500",
        tokens["sent"] < 2500,
    )
