"""Whole processes that do next to nothing: a cold start, and commands against a daemon."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    CALLBOARD,
    Row,
    compile_callboard,
    contest,
    ratio_row,
    script,
    wall_time,
)

ROUNDS = 9
COMMANDS = ("run true", "call todo_list", "todos", "logs job-2", "task list")


def within_row(work: str, figures: str, ratio: float, most: float, than: str) -> Row:
    return Row(
        work, figures, f"{ratio:.1f}x the time of {than}", f"within {most:g}x", ratio <= most
    )


def cold_starts() -> Iterator[Row]:
    scripts = {
        "ours": script("ours_cold"),
        "DBOS": script("dbos_cold"),
        "bare": script("bare_cold"),
        "ours, left": script("ours_cold", "--leave"),
        "DBOS, left": script("dbos_cold", "--leave"),
    }
    found = contest({name: partial(wall_time, argv) for name, argv in scripts.items()}, ROUNDS)
    ours, theirs, bare, ours_left, theirs_left = (found[name]["seconds"] for name in scripts)
    work = "Cold start, up to the first result"
    yield within_row(work, f"{ours:.2f} s; {bare:.2f} s", ours / bare, 2, "bare Trio and SQLite")
    yield ratio_row(work, f"{ours:.2f} s; DBOS {theirs:.2f} s", theirs / ours, 3, "DBOS")
    figures = f"{ours_left:.2f} s; DBOS {theirs_left:.2f} s"
    work = "Cold start, a first result and an ordinary exit"
    yield ratio_row(work, figures, theirs_left / ours_left, 3, "DBOS")


def against_a_daemon() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        store = f"--store={Path(folder, 'store')}"
        quiet = partial(subprocess.run, check=True, capture_output=True, cwd=folder)
        lines = {name: [CALLBOARD, *name.split(), store] for name in ("ps", *COMMANDS)}
        lines["DBOS"] = script("dbos_cold")
        quiet([CALLBOARD, "run", store, "--detach", "sleep 600", *["seq 100"] * 20])
        try:
            quiet([CALLBOARD, "call", store, "todo_create", '{"todos": [{"title": "Read"}]}'])
            quiet([CALLBOARD, "task", "create", store, "paper", "Write the paper."])
            found = contest(
                {name: partial(wall_time, argv) for name, argv in lines.items()}, ROUNDS
            )
        finally:
            quiet([CALLBOARD, "cancel", store, "job-1"])
            quiet([CALLBOARD, "shutdown", store])
    ps, theirs = found["ps"]["seconds"], found["DBOS"]["seconds"]
    work = "`callboard ps` against a daemon, whole process"
    yield ratio_row(work, f"{ps:.2f} s; DBOS's cold start {theirs:.2f} s", theirs / ps, 2, "DBOS")
    for name in COMMANDS:
        ours = found[name]["seconds"]
        figures = f"{ours * 1e3:.0f} ms; `ps` {ps * 1e3:.0f} ms"
        yield within_row(f"`callboard {name}` against a daemon", figures, ours / ps, 1.5, "`ps`")


def measure() -> Iterator[Row]:
    compile_callboard()
    yield from cold_starts()
    yield from against_a_daemon()
