"""The program whose syncs are watched: the campaign's loads, and some that write other files."""

import random
import sys
from pathlib import Path

import trio

import callboard
from callboard.copies import backup
from tests.campaign.ledger import note
from tests.campaign.loads import LOADS

FULL = callboard.Policy("full")
_OF_THE_CAMPAIGN = ("command", "function", "wait", "agent", "handoff", "mail", "ticket", "task")


async def shelf(rt, item, n, dice):
    """A new task, with a folder of references and a version that is restored."""
    while not await rt.tasks():  # noqa: ASYNC110 - The load `task` expects to make the first.
        await trio.sleep(0.01)
    task = await (await rt.session("librarian")).create_task(item, "Read.")
    page = Path((await task.advance()).task.workspace, "page")
    (source := Path("sources", item, "inner")).mkdir(parents=True)
    (source / "text").write_text(item)
    [reference] = await task.add_references(source.parent)
    copy = Path((await task.info()).folder, reference.path, "inner/text")
    note("written", path=str(copy), text=item)
    page.write_text("first")
    first = (await task.save("First.")).task.version
    page.write_text("second")
    await task.restore(first)
    note("written", path=str(page), text="first")
    note("shelved", item=item, workspace=str(page.parent))


async def edit(rt, item, n, dice):
    """A model is told that its file is written."""
    arguments = {"path": f"edited/{item}/file", "content": item}
    reply = await (await rt.session("editor")).call("file_write", arguments, policy=FULL)
    assert not reply.is_error, reply.text
    note("written", path=arguments["path"], text=item)


async def copy(rt, item, n, dice):
    path = f"backups/of/{item}"
    note("stored", path=path, seq=await trio.to_thread.run_sync(backup, "store", path))


async def nest(rt, item, n, dice):
    """Another store, below folders that are new too."""
    async with callboard.open_runtime(path := f"{item}/deep/store", serve=False) as other:
        await other.pool(item, 1)
        note("stored", path=path, seq=1)


async def live(seed, items):
    async def keep_at(load):
        for n in range(items):
            item = f"{load.__name__}_{n}"
            await load(rt, item, n, random.Random(f"{seed} {item}"))

    async with callboard.open_runtime("store", resume="keep") as rt:
        note("written", path="store/.gitignore", text=Path("store/.gitignore").read_text())
        async with trio.open_nursery() as nursery:
            for load in (*map(LOADS.get, _OF_THE_CAMPAIGN), shelf, edit, copy, nest):
                nursery.start_soon(keep_at, load)


if __name__ == "__main__":
    trio.run(live, sys.argv[1], int(sys.argv[2]))
