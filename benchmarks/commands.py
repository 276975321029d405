"""Throughput, memory and idleness, for command jobs."""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    CALLBOARD,
    Row,
    compile_callboard,
    contest,
    isolated,
    ratio_row,
    report,
    script,
    wall_time,
)

COMMANDS = 2000
KINDS = {
    "`echo`s, which the shell has built in": "echo {}",
    "plain commands, as `basename 7.jpg`": "basename {}.jpg",
    "commands with shell syntax, as `basename 7.jpg > out && echo ok`": (
        "basename {}.jpg > out && echo ok"
    ),
}
OURS = [CALLBOARD, "run", "-j", "8"]
PARALLEL = ["parallel", "-j8", "--joblog", "log", "--results", "results"]
FILLED = ["-k", "--tag", "echo {#} {} {/} {.}", "::::", "names"]


def write_commands(template: str, folder: Path) -> None:
    (folder / "commands").write_text("".join(f"{template.format(n)}\n" for n in range(COMMANDS)))


def write_names(folder: Path) -> None:
    (folder / "names").write_text("".join(f"photos/it's no. {n}.jpg\n" for n in range(COMMANDS)))


def against_parallel(
    work: str, ours: list[str], theirs: list[str], prepare: Callable[[Path], None]
) -> Row:
    lines = {"ours": [*OURS, *ours], "parallel": [*PARALLEL, *theirs]}
    found = contest({name: partial(wall_time, argv, prepare) for name, argv in lines.items()}, 3)
    ours_s, theirs_s = (found[name]["seconds"] for name in lines)
    figures = f"{ours_s:.2f} s; parallel {theirs_s:.2f} s"
    return ratio_row(work, figures, theirs_s / ours_s, 3, "GNU parallel")


def short_commands() -> Iterator[Row]:
    if not shutil.which("parallel"):
        raise SystemExit("This suite needs GNU parallel. On Debian: apt-get install parallel")
    compile_callboard()
    for kind, template in KINDS.items():
        work = f"`callboard run -j 8` on {COMMANDS:,} {kind}, whole process"
        prepare = partial(write_commands, template)
        yield against_parallel(work, ["-f", "commands"], ["::::", "commands"], prepare)


def measure() -> Iterator[Row]:
    yield from short_commands()
    work = f"The same with `-k --tag` and four placeholders, on {COMMANDS:,} names"
    yield against_parallel(work, FILLED, FILLED, write_names)

    echoes = partial(write_commands, "echo {}")
    bare = contest({"": partial(wall_time, script("bare_spawn"), echoes)})[""]["seconds"]
    yield Row(f"{COMMANDS:,} `echo`s by bare `posix_spawn`", f"{bare:.2f} s", "the limit")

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


if __name__ == "__main__":
    sys.exit(report({"short": short_commands}, sys.argv[1:]))
