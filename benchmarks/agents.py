"""What an agent costs: model calls and tokens, time for a turn, disk, and memory when parked."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, contest, isolated, ratio_row

TURN = 200
PARKED = 1000


def measure() -> Iterator[Row]:
    waits, polls = (isolated("agents:hour", polling) for polling in (False, True))
    yield Row(
        "Start 20 jobs, wait an hour, report",
        f"{waits['calls']} model calls, {waits['tokens']:,} tokens; "
        f"polling every 30 s, {polls['calls']} and {polls['tokens']:,}",
        f"{polls['tokens'] / waits['tokens']:,.0f}x fewer tokens",
        "3 model calls",
        waits["calls"] == 3,
    )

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
        "The `jobs` and `todos` schemas",
        f"{tokens['openai']:,} tokens in OpenAI's shape, {tokens['anthropic']:,} in Anthropic's",
        "",
        "2,500",
        max(tokens.values()) < 2500,
    )
