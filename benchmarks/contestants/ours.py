"""Callboard with its default settings, through its public interface."""

import os
import re
import threading
import time
from pathlib import Path

import psutil
import trio

import callboard
from benchmarks.contestants import ROUND_TRIPS, timed


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def functions(jobs: int, form: dict) -> dict[str, float]:
    padding, threaded = form.pop("payload", 0), form.pop("threaded", False)

    def plain(n):
        return {"n": n, "text": "x" * padding} if padding else n

    async def coroutine(n):
        return plain(n)

    async def main():
        function, figures = plain if threaded else coroutine, {}
        expected = [plain(n) for n in range(jobs)]
        async with callboard.open_runtime("store") as runtime:
            session = await runtime.session()
            await (await session.map(function, range(3))).results()
            with timed(figures, "fan_out_s"):
                group = await session.map(function, range(jobs), **form)
                assert await group.results() == expected
            with timed(figures, "round_trip_s", ROUND_TRIPS):
                for n in range(ROUND_TRIPS):
                    assert await (await session.spawn(function, n)).result() == expected[n]
        return figures | {"peak_mb": peak_mb(os.getpid())}

    return trio.run(main)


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
