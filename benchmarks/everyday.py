"""What people write first, beside the peers: on this disk, and on one with a slow fsync."""

from collections.abc import Iterator
from functools import partial

from benchmarks.contestants import ROUND_TRIPS
from benchmarks.functions import JOBS, PEERS
from benchmarks.harness import Row, contest, isolated, ratio_row, slow_fsync

JOBS_ON_A_SLOW_DISK = 500
"""huey would take most of a minute for 3,000."""
FAN_OUTS = {
    "A keyed `map`": ("keyed_map", "Trio", 12),
    "A keyed `map`, from asyncio": ("keyed_map", "asyncio", 10),
    "A keyed `map`, with `limit=16`": ("limited_map", "Trio", 7),
    "A loop of `group.start_soon`": ("start_soon_loop", "Trio", 10),
    "A loop of `await session.spawn`, then each result": ("spawn_loop", "Trio", 1.2),
}
ROUND_TRIP = "One job's round trip"


def measure() -> Iterator[Row]:
    yield from beside_peers(JOBS, rounds=3)


def on_a_slow_disk() -> Iterator[Row]:
    """The disk's delay outweighs the machine's noise, so one round is enough."""
    with slow_fsync():
        for row in beside_peers(JOBS_ON_A_SLOW_DISK, rounds=1):
            yield Row(f"{row.work}, with 5 ms for an fsync", row.figures, row.result)


def beside_peers(jobs: int, rounds: int) -> Iterator[Row]:
    ours = partial(partial, isolated, "everyday:run")
    found = contest(
        {work: ours(form, host, jobs) for work, (form, host, _) in FAN_OUTS.items()}
        | {ROUND_TRIP: ours("round_trips", "Trio", ROUND_TRIPS)}
        | {name: partial(isolated, at, jobs) for name, at in PEERS.items()},
        rounds,
    )

    rates = {name: jobs / found[name]["fan_out_s"] for name in PEERS}
    fastest = max(rates, key=rates.__getitem__)
    peers = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
    yield Row(f"Fan-out of {jobs:,} jobs, the peers", f"{peers} jobs/s", "")
    for work, (_, _, target) in FAN_OUTS.items():
        rate = 1 / found[work]["job_s"]
        yield ratio_row(work, f"{rate:,.0f} jobs/s", rate / rates[fastest], target, fastest)

    trips = {name: found[name]["round_trip_s"] * 1000 for name in PEERS}
    trip = found[ROUND_TRIP]["job_s"] * 1000
    peers = ", ".join(f"{name} {each:.2f}" for name, each in trips.items())
    yield Row(f"{ROUND_TRIP}, the peers", f"{peers} ms", "")
    yield ratio_row(ROUND_TRIP, f"{trip:.2f} ms", trips["LangGraph"] / trip, 1.2, "LangGraph")
