"""One life of the program that gets killed: it opens the store, and goes on with its loads."""

import itertools
import random

import anyio

from tests.campaign.ledger import note


async def live(open_store, seed, loads, done, begun):
    """`done` counts each load's finished items. Given `begun`, it stops when those are done."""

    async def keep_at(load):
        for n in range(done[load], begun[load]) if last else itertools.count(done[load]):
            item = f"{load}_{n}"
            note("begun", load=load, item=item, n=n)
            await loads[load](rt, item, n, dice := random.Random(f"{seed} {item}"))
            note("done", load=load, item=item, n=n)
            await anyio.sleep(dice.uniform(0, 0.02))

    last = begun is not None
    note("opening")
    async with open_store() as rt:
        note("opened")
        async with anyio.create_task_group() as group:
            for load in loads:
                group.start_soon(keep_at, load)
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
