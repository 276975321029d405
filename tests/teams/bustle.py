"""Members that send keyed mail and work through a board. As a program, it dies by `kill -9`.

Each line that it prints is something that the runtime has acknowledged.
"""

import os
import random
import signal
import sys
import threading

import trio

import callboard

MEMBERS = ["ann", "bob", "cat", "dan"]
LETTERS, TICKETS = 15, 40


async def bustle(runtime, report):
    """From the start each time, as a script that is run again does."""
    team = await (await runtime.session("lead")).create_team("crew")
    await team.add_all(
        {"subject": f"Part {n}", "key": f"k{n}", "blocked_by": [f"k{n - 6}"] if n >= 6 else []}
        for n in range(TICKETS)
    )
    seats = {name: await (await runtime.session(name)).join("crew") for name in MEMBERS}

    async def write(name):
        for n in range(LETTERS):
            for sent in await seats[name].send(str(n), wake=False, key=f"letter-{n}"):
                report(f"sent {name} {sent.to} {n}")

    async def work(name):
        while ticket := await seats[name].next_ticket():
            report(f"claimed {name} {ticket.id} {ticket.lease}")
            await seats[name].complete(ticket, name)
            report(f"completed {name} {ticket.id} {ticket.lease}")

    async with trio.open_nursery() as nursery:
        for name in MEMBERS:
            nursery.start_soon(write, name)
            nursery.start_soon(work, name)


async def main(seed):
    dice = random.Random(seed)
    left = dice.randrange(10, 200)

    def report(line):
        nonlocal left
        os.write(sys.stdout.fileno(), f"{line}\n".encode())
        if (left := left - 1) == 0:  # From a thread, so that it can fall within a commit.
            threading.Timer(dice.uniform(0, 0.003), os.kill, (os.getpid(), signal.SIGKILL)).start()

    async with callboard.open_runtime("store") as runtime:
        await bustle(runtime, report)
        await trio.sleep_forever()


if __name__ == "__main__":
    trio.run(main, int(sys.argv[1]))
