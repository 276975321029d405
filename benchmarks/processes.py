"""CPU-bound process jobs against `ProcessPoolExecutor`, start-up included."""

import os
import timeit
from collections.abc import Iterator
from functools import partial

from benchmarks.contestants.calls import crunch
from benchmarks.harness import Row, compile_callboard, contest, isolated

LOADS = [(50, 0.1, 0.8), (1000, 0.001, 0.7)]
"""Jobs for each core, seconds for each job, and the share of the executor's rate to reach."""


def measure() -> Iterator[Row]:
    compile_callboard()
    step_s = min(timeit.repeat(partial(crunch, 100_000), number=1, repeat=20)) / 100_000
    for per_core, job_s, target in LOADS:
        jobs, steps = per_core * (os.cpu_count() or 1), round(job_s / step_s)
        names = ("ours", "executor")
        found = contest({n: partial(isolated, f"processes:{n}", jobs, steps) for n in names}, 3)
        ours, theirs = (found[name]["seconds"] for name in names)
        yield Row(
            f"{jobs:,} process jobs of {job_s * 1000:g} ms of CPU, with start-up",
            f"{ours:.2f} s; `ProcessPoolExecutor` {theirs:.2f} s",
            f"{theirs / ours:.0%} of its rate",
            f"{target:.0%}",
            theirs / ours >= target,
        )
