"""Fan-out, round trip and scale, for function jobs."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.harness import Row, contest, isolated, ratio_row

JOBS = 3000
BATCH = 10_000
PEERS = {"huey": "peers:huey", "LangGraph": "peers:langgraph", "DBOS": "peers:dbos"}
FORMS = {
    "`async def`": ({}, 10),
    "plain `def`": ({"threaded": True}, 10),
    "with a key": ({"key": "work"}, 5),
    "with 1 KB results": ({"work": "text"}, 5),
    "with dataclass results": ({"work": "record"}, None),
    "one in ten failing": ({"work": "flaky"}, None),
    "with `limit=8`": ({"limit": 8}, None),
}


def measure() -> Iterator[Row]:
    yield from beside_peers()
    yield from at_scale()
    yield from stalls()


def beside_peers() -> Iterator[Row]:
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
        for peer, target in (("DBOS", 2.5), ("LangGraph", 1)):
            ratio = trips[peer] / trips[form]
            yield ratio_row(f"Round trip, {form}", f"{trips[form]:.2f} ms", ratio, target, peer)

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


def stalls() -> Iterator[Row]:
    """Each host takes most of a minute, so the two run side by side."""
    hosts = ("Trio", "asyncio")
    with ThreadPoolExecutor() as threads:
        found = list(threads.map(partial(isolated, "stalls:longest_gaps", 100_000), hosts))
    for host, gaps in zip(hosts, found, strict=True):
        collector_ms = gaps.pop("collector") * 1000
        worst_ms = max(gaps.values()) * 1000
        yield Row(
            f"Longest stall of a host on {host}, with 100,000 jobs",
            ", ".join(f"{name} {gap_s * 1000:.0f} ms" for name, gap_s in gaps.items()),
            f"{worst_ms:.0f} ms; a full collection, {collector_ms:.0f} ms",
            "100 ms",
            worst_ms < 100,
        )


def at_scale() -> Iterator[Row]:
    opened = isolated("ours:opening", 300_000, BATCH)
    ratio = opened["full_s"] / opened["empty_s"]
    yield Row(
        "Opening a store with 300,000 settled jobs",
        f"{opened['full_s'] * 1000:.1f} ms, and an empty one {opened['empty_s'] * 1000:.1f} ms",
        f"{ratio:.1f}x the time",
        "at most 2x",
        ratio <= 2,
    )

    # The first tenth fills the caches, so the last is compared with the second.
    long = isolated("ours:batches", 1_000_000, BATCH)
    share, growth = long["early_s"] / long["late_s"], long["late_mb"] / long["early_mb"] - 1
    yield Row(
        f"1,000,000 jobs, {BATCH:,} at a time",
        f"{BATCH / long['late_s']:,.0f} jobs/s and {long['late_mb']:.0f} MB at the end",
        f"{share:.0%} of the early rate, {growth:+.0%} memory",
        "80%, +10%",
        share >= 0.8 and growth <= 0.1,
    )
