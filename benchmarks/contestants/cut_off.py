"""Tells a benchmark, from inside its workflows, when they have all got to one point."""

import asyncio
import os


class Line:
    def __init__(self) -> None:
        self.blocked = False
        self.crossings = 0
        self.steps_run = 0

    async def counted(self, n: int) -> int:
        self.steps_run += 1
        return n

    async def last_step(self) -> None:
        """In the process that is to crash, every workflow stops here."""
        if self.blocked:
            self.cross()
            await asyncio.Event().wait()

    def cross(self) -> None:
        self.crossings += 1

    async def crossed_by(self, workflows: int) -> None:
        while self.crossings < workflows:  # noqa: ASYNC110 DBOS may recover on a loop of its own.
            await asyncio.sleep(0.005)

    def die(self) -> None:
        """Leave as a crash does, with nothing closed. The harness expects a line of figures."""
        print("{}", flush=True)
        os._exit(0)
