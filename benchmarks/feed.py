"""The feed under load, and the same work through each way in."""

from collections.abc import Iterator
from functools import partial

from benchmarks.functions import JOBS, PEERS
from benchmarks.harness import Row, contest, isolated, ratio_row

WAYS_IN = {
    "`aio`": "ways_in:asyncio_host",
    "`sync`": "ways_in:sync_host",
    "an attached client": "ways_in:attached",
}


def measure() -> Iterator[Row]:
    live = contest({"": partial(isolated, "watchers:latency", 50, 1000, 5)}, rounds=3)[""]
    yield Row(
        "50 watchers at 1,000 events/s",
        f"{live['events_per_s']:,.0f} events/s, median {live['p50_ms']:.1f} ms",
        f"p99 {live['p99_ms']:.1f} ms from commit to client",
        "25 ms",
        live["p99_ms"] < 25,
    )

    found = contest({n: partial(isolated, "watchers:fan_out", JOBS, n) for n in (0, 1)})
    share = found[0]["fan_out_s"] / found[1]["fan_out_s"]
    rate = f"{JOBS / found[1]['fan_out_s']:,.0f} jobs/s"
    yield Row("Fan-out with one watcher", rate, f"{share:.0%} of unwatched", "70%", share >= 0.7)

    found = contest({name: partial(isolated, at, JOBS) for name, at in (WAYS_IN | PEERS).items()})
    fastest = min(PEERS, key=lambda name: found[name]["fan_out_s"])
    for name in WAYS_IN:
        ours = found[name]
        rate, trip_ms = JOBS / ours["fan_out_s"], ours["round_trip_s"] * 1e3
        figures = f"{rate:,.0f} jobs/s; round trip {trip_ms:.1f} ms"
        ratio = found[fastest]["fan_out_s"] / ours["fan_out_s"]
        yield ratio_row(f"Fan-out through {name}", figures, ratio, 2, fastest)

    found = contest({n: partial(isolated, "watchers:stalled", 100_000, n) for n in (0, 1)}, 3)
    growth = found[1]["peak_mb"] - found[0]["peak_mb"]
    yield Row(
        "A stalled client through 100,000 events",
        f"peak {found[1]['peak_mb']:.0f} MB; with no client {found[0]['peak_mb']:.0f} MB",
        f"{growth:+.0f} MB",
        "20 MB",
        growth < 20,
    )
