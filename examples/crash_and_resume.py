"""Die by `kill -9` halfway through ten commands. Run it again, and it finishes them.

Each command adds a line to ledger.txt, which shows that none of them ran twice.
"""

import os
import signal

import trio

import callboard


async def main() -> None:
    commands = [f"sleep 0.2; echo step {n} | tee -a ledger.txt" for n in range(1, 11)]
    async with callboard.open_runtime() as rt:
        session = await rt.session("crash")
        steps = await session.run_all(commands, limit=2, key="steps")
        jobs = await steps.jobs()

        if not (await jobs[0].info()).reused:
            await session.wait(jobs, count=5)
            print("Five are done. Crashing: run me again.", flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

        await session.wait(steps)
        for job in jobs:
            print(await job.output(), end="")

    print("All ten are done. See ledger.txt.")


trio.run(main)
