"""The example's team as a program that dies by `kill -9`: after mishaps, or at a seeded moment."""

import os
import random
import runpy
import signal
import sys
from pathlib import Path

import trio

import callboard
from callboard.models import ScriptedModel, call

EXAMPLE = Path(__file__).parents[2] / "examples" / "team_board.py"
example = runpy.run_path(str(EXAMPLE))


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


async def with_mishaps(runtime, nursery):
    """With a ticket in each member's hands: bob hands off, ann is cancelled, and it is killed."""
    holding = {f"lead/{name}": trio.Event() for name in example["MEMBERS"]}

    async def reply(prompt):
        if prompt.purpose == "turn" and "You hold" in prompt.card and ": Build" in prompt.card:
            if prompt.session == "lead/bob" and prompt.messages[0].sender != "handoff":
                return call("handoff")
            holding[prompt.session].set()
            await trio.sleep_forever()
        return example["reply"](prompt)

    async def strike():
        for event in holding.values():
            await event.wait()
        await (await runtime.session("lead/ann")).cancel()
        crash()

    nursery.start_soon(strike)
    return reply


async def at_an_event(runtime, nursery, seed):
    async def strike():
        left = random.Random(seed).randint(1, 20)
        async for event in runtime.events(0):
            if event["type"].startswith("ticket.") and (left := left - 1) == 0:
                crash()

    nursery.start_soon(strike)
    return example["reply"]


async def main(seed=None):
    async with callboard.open_runtime() as runtime, trio.open_nursery() as nursery:
        if seed is None:
            reply = await with_mishaps(runtime, nursery)
        else:
            reply = await at_an_event(runtime, nursery, int(seed))
        agent = callboard.Agent(ScriptedModel(reply), tools=[*example["TOOLS"], "handoff"])
        await (await runtime.session("lead")).ask(agent, example["REQUEST"])


if __name__ == "__main__":
    trio.run(main, *sys.argv[1:])
