"""Throughput, memory and idleness, for command jobs, and the time that a cold start takes."""

import compileall
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import callboard
from benchmarks.harness import CALLBOARD, ROOT, Row, contest, isolated, ratio_row, wall_time

COMMANDS = 2000
OURS = [CALLBOARD, "run", "-j", "8", "-f", "commands"]
PARALLEL = ["parallel", "-j8", "--joblog", "log", "--results", "results"]
FILLED = ["-k", "--tag", "echo {#} {} {/} {.}", "::::", "names"]


def write_commands(folder: Path) -> None:
    (folder / "commands").write_text("".join(f"echo {n}\n" for n in range(COMMANDS)))


def write_names(folder: Path) -> None:
    (folder / "names").write_text("".join(f"photos/it's no. {n}.jpg\n" for n in range(COMMANDS)))


def placeholders() -> Row:
    lines = {
        "ours": [CALLBOARD, "run", "-j", "8", *FILLED],
        "parallel": [*PARALLEL, *FILLED],
    }
    found = contest({name: partial(wall_time, argv, write_names) for name, argv in lines.items()})
    ours, theirs = (found[name]["seconds"] for name in lines)
    work = f"The same with `-k --tag` and four placeholders, on {COMMANDS:,} names"
    return ratio_row(
        work, f"{ours:.2f} s; parallel {theirs:.2f} s", theirs / ours, 3, "GNU parallel"
    )


def script(name: str, *arguments: str) -> list[str]:
    return [sys.executable, str(ROOT / f"benchmarks/contestants/{name}.py"), *arguments]


def cold_starts() -> Iterator[Row]:
    scripts = {
        "ours": script("ours_cold"),
        "DBOS": script("dbos_cold"),
        "bare": script("bare_cold"),
        "ours, left": script("ours_cold", "--leave"),
        "DBOS, left": script("dbos_cold", "--leave"),
    }
    found = contest({name: partial(wall_time, argv) for name, argv in scripts.items()}, rounds=9)
    ours, theirs, bare, ours_left, theirs_left = (found[name]["seconds"] for name in scripts)
    figures = f"{ours:.2f} s; DBOS {theirs:.2f} s; bare Trio and SQLite {bare:.2f} s"
    yield ratio_row("Cold start, up to the first result", figures, theirs / ours, 3, "DBOS")
    figures = f"{ours_left:.2f} s; DBOS {theirs_left:.2f} s"
    work = "Cold start, a first result and an ordinary exit"
    yield ratio_row(work, figures, theirs_left / ours_left, 3, "DBOS")


def measure() -> Iterator[Row]:
    if not shutil.which("parallel"):
        raise SystemExit("This suite needs GNU parallel. On Debian: apt-get install parallel")
    # An installer has done this for the peers, and does not for an editable install.
    compileall.compile_dir(Path(callboard.__file__).parent, quiet=1)
    found = contest({
        "ours": partial(wall_time, OURS, write_commands),
        "parallel": partial(wall_time, [*PARALLEL, "::::", "commands"], write_commands),
        "bare": partial(wall_time, script("bare_spawn"), write_commands),
    })  # fmt: skip
    ours, theirs, bare = (found[name]["seconds"] for name in ("ours", "parallel", "bare"))
    work = f"`callboard run -j 8` on {COMMANDS:,} `echo`s, whole process"
    figures = f"{ours:.2f} s; parallel {theirs:.2f} s; bare `posix_spawn` {bare:.2f} s"
    yield ratio_row(work, figures, theirs / ours, 3, "GNU parallel")
    yield placeholders()
    yield from cold_starts()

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
