"""Runs each contestant in a process and a folder of its own, in turn, and takes medians."""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

ROUNDS = 5
ROOT = Path(__file__).parents[1]
CALLBOARD = str(Path(sys.executable).with_name("callboard"))


@dataclass(frozen=True)
class Row:
    work: str
    figures: str
    result: str
    target: str = ""
    met: bool | None = None


def ratio_row(work: str, figures: str, ratio: float, target: float | None, than: str) -> Row:
    if target is None:
        return Row(work, figures, f"{ratio:.1f}x {than}")
    return Row(work, figures, f"{ratio:.1f}x {than}", f"{target:g}x", ratio >= target)


def report(parts: dict[str, Callable[[], Iterator[Row]]], chosen: list[str]) -> int:
    """Print the chosen parts, or all, as a Markdown table. Returns 1 if a target is missed."""
    if unknown := set(chosen) - set(parts):
        sys.exit(f"No such benchmark: {', '.join(unknown)}. Choose from: {', '.join(parts)}.")
    print("| Work | Measured | Result | Target |\n|---|---|---|---|")
    missed = False
    for name in chosen or parts:
        for row in parts[name]():
            missed |= row.met is False
            verdict = " (missed)" if row.met is False else ""
            print(
                f"| {row.work} | {row.figures} | {row.result} | {row.target}{verdict} |", flush=True
            )
    return int(missed)


def compile_callboard() -> None:
    """An installer has done this for the peers, and does not for an editable install."""
    compileall.compile_dir(ROOT / "runtime/callboard", quiet=1)


def script(name: str, *arguments: str) -> list[str]:
    return [sys.executable, str(ROOT / f"benchmarks/contestants/{name}.py"), *arguments]


def isolated(target: str, *arguments: object) -> dict[str, float]:
    """Call `module:function`, from `benchmarks.contestants`, in a fresh process."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, "-m", "benchmarks.contestants", target, json.dumps(arguments)],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'runtime'}"},
            stdout=subprocess.PIPE,
            check=True,
        )
    return json.loads(done.stdout.splitlines()[-1])


def wall_time(
    argv: list[str], prepare: Callable[[Path], object] = lambda _: None
) -> dict[str, float]:
    """A whole process, with its output going to a file."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as sink:
        prepare(Path(folder))
        started = time.perf_counter()
        subprocess.run(argv, cwd=folder, stdout=sink, stderr=sink, check=True)
        return {"seconds": time.perf_counter() - started}


@contextmanager
def slow_fsync() -> Iterator[None]:
    """In each process that is started meanwhile, an fsync takes 5 ms longer. It needs `cc`."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = ROOT / "benchmarks/slow_fsync.c", f"{folder}/slow_fsync.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
        with patch.dict(os.environ, LD_PRELOAD=library):
            yield


def contest(
    contestants: dict[Any, Callable[[], dict[str, float]]], rounds: int = ROUNDS
) -> dict[Any, dict[str, float]]:
    """Interleaved, so that a slow minute of the machine falls on all of them."""
    samples = [{name: run() for name, run in contestants.items()} for _ in range(rounds)]
    return {
        name: {key: statistics.median(each[name][key] for each in samples) for key in first}
        for name, first in samples[0].items()
    }
