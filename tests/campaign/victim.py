"""One life of the program that gets killed: it opens the store, and goes on with its loads."""

import itertools
import random

import trio

import callboard
from tests.campaign.ledger import note
from tests.campaign.loads import LOADS


async def live(seed, loads, done, begun=None):
    """`done` counts each load's finished items. Given `begun`, it stops when those are done."""

    async def keep_at(load):
        for n in range(done[load], begun[load]) if last else itertools.count(done[load]):
            item = f"{load}_{n}"
            note("begun", load=load, item=item, n=n)
            await LOADS[load](rt, item, n, dice := random.Random(f"{seed} {item}"))
            note("done", load=load, item=item, n=n)
            await trio.sleep(dice.uniform(0, 0.02))

    last = begun is not None
    note("opening")
    # Its write-backs change tracked files, and nobody is there to answer.
    async with callboard.open_runtime("store", resume="keep") as rt:
        note("opened")
        async with trio.open_nursery() as nursery:
            for load in loads:
                nursery.start_soon(keep_at, load)
        for each in await rt.tasks():
            await describe_task(await rt.task(each.name))


async def describe_task(task):
    """Its history is in a format of Callboard's own, so the audit has it read out."""
    briefing, versions = await task.briefing(), await task.versions(last=1000)
    note(
        "task",
        folder=briefing.task.folder,
        version=briefing.task.version,
        problems=briefing.problems,
        summaries={each.number: each.summary for each in versions},
        patches={v.number: (await task.diff(v.number - 1, v.number)).patch for v in versions[:-1]},
    )
