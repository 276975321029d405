"""The fan-out and the round trip of `ours.functions`, through the other entry points."""

import asyncio
import subprocess

import trio

import callboard
from benchmarks.contestants import ROUND_TRIPS, timed
from benchmarks.harness import CALLBOARD


async def echo(n):
    return n


async def through(opening, jobs: int) -> dict[str, float]:
    figures = {}
    async with opening as runtime:
        session = await runtime.session()
        await (await session.map(echo, range(3))).results()
        with timed(figures, "fan_out_s"):
            assert await (await session.map(echo, range(jobs))).results() == list(range(jobs))
        with timed(figures, "round_trip_s", ROUND_TRIPS):
            for n in range(ROUND_TRIPS):
                assert await (await session.spawn(echo, n)).result() == n
    return figures


def asyncio_host(jobs: int) -> dict[str, float]:
    return asyncio.run(through(callboard.aio.open_runtime("store"), jobs))


def attached(jobs: int) -> dict[str, float]:
    try:
        return trio.run(through, callboard.connect("store"), jobs)
    finally:
        subprocess.run([CALLBOARD, "shutdown", "--store=store"], check=True, capture_output=True)


def sync_host(jobs: int) -> dict[str, float]:
    figures = {}
    with callboard.sync.open_runtime("store") as runtime:
        session = runtime.session()
        session.map(abs, range(3)).results()
        with timed(figures, "fan_out_s"):
            assert session.map(abs, range(jobs)).results() == list(range(jobs))
        with timed(figures, "round_trip_s", ROUND_TRIPS):
            for n in range(ROUND_TRIPS):
                assert session.spawn(abs, n).result() == n
    return figures
