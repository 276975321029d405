"""Throughput, memory and idleness, for command jobs."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import CALLBOARD, Row, contest, isolated, ratio_row, wall_time

COMMANDS = 2000
OURS = [CALLBOARD, "run", "-j", "8", "-f", "commands"]
PARALLEL = ["parallel", "-j8", "--joblog", "log", "--results", "results", "::::", "commands"]


def write_commands(folder: Path) -> None:
    (folder / "commands").write_text("".join(f"echo {n}\n" for n in range(COMMANDS)))


def measure() -> Iterator[Row]:
    if not shutil.which("parallel"):
        raise SystemExit("This suite needs GNU parallel. On Debian: apt-get install parallel")
    found = contest({
        "ours": partial(wall_time, OURS, write_commands),
        "parallel": partial(wall_time, PARALLEL, write_commands),
    })  # fmt: skip
    ours, theirs = found["ours"]["seconds"], found["parallel"]["seconds"]
    work = f"`callboard run -j 8` on {COMMANDS:,} `echo`s, whole process"
    yield ratio_row(
        work, f"{ours:.2f} s; parallel {theirs:.2f} s", theirs / ours, 2, "GNU parallel"
    )

    flood = isolated("ours:flood", 10**9)
    yield Row(
        "A job that prints 1 GB",
        f"{flood['seconds']:.1f} s",
        f"runtime {flood['runtime_mb']:.0f} MB, keeper {flood['keeper_mb']:.0f} MB",
        "100 MB each",
        max(flood["runtime_mb"], flood["keeper_mb"]) < 100,
    )

    idle = isolated("ours:idle", 200, 10)
    yield Row(
        "200 sleeping commands and an open wait",
        "context switches in 10 s",
        f"runtime {idle['runtime']:.0f}, keeper {idle['keeper']:.0f}",
        "0",
        not any(idle.values()),
    )
