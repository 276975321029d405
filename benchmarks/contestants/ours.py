"""Callboard with its default settings, through its public interface."""

import os
import re
import statistics
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import trio

import callboard
from benchmarks.contestants import ROUND_TRIPS, timed


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


@dataclass
class Record:
    n: int
    name: str
    scores: list[float]


def flaky(n):
    if n % 10 == 9:
        raise ValueError(f"{n} is unlucky")
    return n


WORK = {
    "echo": lambda n: n,
    "text": lambda n: {"n": n, "text": "x" * 1000},
    "record": lambda n: Record(n, f"item {n}", [n / 2, n / 3]),
    "flaky": flaky,
}


def functions(jobs: int, form: dict) -> dict[str, float]:
    plain, threaded = WORK[form.pop("work", "echo")], form.pop("threaded", False)

    def expect(n):
        try:
            return plain(n)
        except ValueError as error:
            return str(error)

    def seen(result):
        return result.info.error.message if isinstance(result, callboard.JobError) else result

    async def coroutine(n):
        return plain(n)

    async def main():
        function, figures = plain if threaded else coroutine, {}
        expected = [expect(n) for n in range(jobs)]
        async with callboard.open_runtime("store") as runtime:
            session = await runtime.session()
            await (await session.map(function, range(3))).results()
            with timed(figures, "fan_out_s"):
                group = await session.map(function, range(jobs), **form)
                results = await group.results(return_exceptions=True)
            assert list(map(seen, results)) == expected
            with timed(figures, "round_trip_s", ROUND_TRIPS):
                for n in range(0, 2 * ROUND_TRIPS, 2):
                    assert await (await session.spawn(function, n)).result() == plain(n)
        return figures | {"peak_mb": peak_mb(os.getpid())}

    return trio.run(main)


async def in_batches(jobs: int, batch: int) -> list[tuple[float, float]]:
    """The time of each batch, and the peak memory by its end."""

    async def echo(n):
        return n

    samples, figures = [], {}
    async with callboard.open_runtime("store") as runtime:
        session = await runtime.session()
        for first in range(0, jobs, batch):
            numbers = range(first, first + batch)
            with timed(figures, "seconds"):
                assert await (await session.map(echo, numbers)).results() == list(numbers)
            samples.append((figures["seconds"], peak_mb(os.getpid())))
    return samples


def batches(jobs: int, batch: int) -> dict[str, float]:
    seconds, peaks = zip(*trio.run(in_batches, jobs, batch), strict=True)
    tenth = len(seconds) // 10
    return {
        "early_s": statistics.mean(seconds[tenth : 2 * tenth]),
        "late_s": statistics.mean(seconds[-tenth:]),
        "early_mb": peaks[2 * tenth - 1],
        "late_mb": peaks[-1],
    }


def opening(jobs: int, batch: int) -> dict[str, float]:
    """Until a session is in hand. Both stores exist already, and are in the page cache."""

    async def seconds_to_open(store):
        started = time.perf_counter()
        async with callboard.open_runtime(store) as runtime:
            await runtime.session()
            return time.perf_counter() - started

    trio.run(in_batches, jobs, batch)
    trio.run(seconds_to_open, "empty")
    pairs = [[trio.run(seconds_to_open, store) for store in ("empty", "store")] for _ in range(21)]
    empty_s, full_s = map(statistics.median, zip(*pairs, strict=True))
    return {"empty_s": empty_s, "full_s": full_s}


async def keeper_of(session: callboard.Session) -> int:
    job = await session.run("echo $PPID")
    await job.result()
    return int(await job.output())


def flood(size: int) -> dict[str, float]:
    async def main():
        figures = {}
        async with callboard.open_runtime("store") as runtime:
            session = await runtime.session()
            keeper = await keeper_of(session)
            with timed(figures, "seconds"):
                job = await session.run(f"yes 'one more line of output' | head -c {size}")
                assert (await job.wait()).output_bytes == size
                assert len((await job.output(tail=10)).splitlines()) == 10
            return figures | {"runtime_mb": peak_mb(os.getpid()), "keeper_mb": peak_mb(keeper)}

    return trio.run(main)


def idle(sleepers: int, seconds: float) -> dict[str, float]:
    def switches(pid):
        threads = [t.id for t in psutil.Process(pid).threads() if t.id != threading.get_native_id()]
        return sum(sum(psutil.Process(thread).num_ctx_switches()) for thread in threads)

    def observe(pids):
        time.sleep(12)  # Trio's spare threads retire after 10 s.
        before = {name: switches(pid) for name, pid in pids.items()}
        time.sleep(seconds)
        return {name: switches(pid) - before[name] for name, pid in pids.items()}

    async def main():
        async with callboard.open_runtime("store") as runtime:
            session = await runtime.session()
            pids = {"runtime": os.getpid(), "keeper": await keeper_of(session)}
            group = await session.run_all(["sleep 600"] * sleepers)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(session.wait, group)
                figures = await trio.to_thread.run_sync(observe, pids)
                assert (await group.info()).counts["running"] == sleepers
                nursery.cancel_scope.cancel()
            return figures

    return trio.run(main)
