"""Fan-out, round trip and scale, for function jobs."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, contest, isolated, ratio_row

JOBS = 3000
PEERS = {"huey": "peers:huey", "LangGraph": "peers:langgraph", "DBOS": "peers:dbos"}
FORMS = {
    "`async def`": ({}, 5),
    "plain `def`": ({"threaded": True}, 5),
    "with a key": ({"key": "work"}, None),
    "with `limit=8`": ({"limit": 8}, None),
    "with 1 KB results": ({"payload": 1000}, None),
}


def measure() -> Iterator[Row]:
    ours = {form: partial(isolated, "ours:functions", JOBS, o) for form, (o, _) in FORMS.items()}
    others = {**PEERS, "bare": "peers:bare"}
    found = contest(ours | {name: partial(isolated, at, JOBS) for name, at in others.items()})
    rates = {name: JOBS / each["fan_out_s"] for name, each in found.items()}
    fastest = max(PEERS, key=rates.__getitem__)
    peers = ", ".join(f"{name} {rates[name]:,.0f}" for name in PEERS)
    yield Row(f"Fan-out of {JOBS:,} no-ops, the peers", f"{peers} jobs/s", "")
    yield Row("The same on bare Trio and SQLite", f"{rates['bare']:,.0f} jobs/s", "the limit")
    for form, (_, target) in FORMS.items():
        ratio = rates[form] / rates[fastest]
        yield ratio_row(f"`map`, {form}", f"{rates[form]:,.0f} jobs/s", ratio, target, fastest)

    trips = {name: each["round_trip_s"] * 1000 for name, each in found.items()}
    peers = ", ".join(f"{name} {trips[name]:.2f}" for name in others)
    yield Row("One job's round trip, the peers", f"{peers} ms", "")
    for form in list(FORMS)[:2]:
        ratio = trips["DBOS"] / trips[form]
        yield ratio_row(f"Round trip, {form}", f"{trips[form]:.2f} ms", ratio, 2, "DBOS")

    large = contest({"": partial(isolated, "ours:functions", 100_000, {})}, rounds=3)[""]
    rate = 100_000 / large["fan_out_s"]
    share = rate / rates["`async def`"]
    yield Row(
        "`map` of 100,000",
        f"{rate:,.0f} jobs/s, {large['peak_mb']:.0f} MB",
        f"{share:.0%} of the rate at {JOBS:,}",
        "50%, 250 MB",
        share >= 0.5 and large["peak_mb"] < 250,
    )
