"""Callboard from nothing to its first result. With --leave, it then exits in the ordinary way."""

import os
import sys

import trio

import callboard


async def first():
    return 1


async def main():
    async with callboard.open_runtime("store") as runtime:
        session = await runtime.session()
        job = await session.spawn(first)
        assert await job.result() == 1
        if "--leave" not in sys.argv:
            os._exit(0)


trio.run(main)
