"""What the programs of test_kills.py share. Each is run with the URL of a mock provider."""

import asyncio
import os
import signal
import sys
from pathlib import Path

import callboard.aio

URL, KEY = sys.argv[1:]
OPTIONS = {"tools": ["jobs"], "repeatable": ["look"]}


def take_effect(line):
    """Returns whether that was its first time."""
    with open("ledger", "a") as ledger:
        ledger.write(f"{line}\n")
    return Path("ledger").read_text().splitlines().count(line) == 1


def note(text: str) -> str:
    """Write a note."""
    take_effect(f"note {text}")
    return f"noted {text}"


def charge(text: str) -> str:
    """Charge a card."""
    if take_effect(f"charge {text}"):
        os.kill(os.getpid(), signal.SIGKILL)
    return f"charged {text}"


def look(text: str) -> str:
    """Look something up."""
    if take_effect(f"look {text}"):
        os.kill(os.getpid(), signal.SIGKILL)
    return f"found {text}"


TOOLS = [note, charge, look]


async def show_status(rt):
    """The test reads it here, since opening the store could make the test its owner."""
    while True:
        for each in await rt.sessions():
            if each.name.startswith("shop/job-1/"):
                info = await (await rt.session(each.name)).agent_info()
                Path(f"{os.getpid()}-{info.status}").touch()
        await asyncio.sleep(0.05)


def main(workflow):
    async def run():
        async with callboard.aio.open_runtime("store", workflows=[workflow]) as rt:
            if not Path("started").exists():  # After a kill, nobody starts it again.
                shop = await rt.session("shop")
                await shop.configure_handoff(window=100_000, policy="replace", asking="auto")
                Path("started").touch()
                await shop.start(workflow, "Mend the build.")
            showing = asyncio.create_task(show_status(rt))
            print(await (await rt.job("job-1")).result())
            showing.cancel()

    asyncio.run(run())
