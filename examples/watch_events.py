"""Print a store's job counts, then each job event as it is saved. Stop it with Ctrl-C.

python watch_events.py [STORE]
"""

import sys
from contextlib import suppress

import trio

import callboard


async def main(store: str) -> None:
    async with callboard.connect(store) as rt:
        while True:
            snapshot = await rt.snapshot()
            print(f"{sum(snapshot.counts.values())} jobs so far", flush=True)
            with suppress(callboard.ReloadError):  # Events that we had yet to read were pruned.
                async for event in rt.events(snapshot.seq, type="job"):
                    print(event["id"], event["type"], event.get("status", ""), flush=True)


with suppress(KeyboardInterrupt):
    trio.run(main, sys.argv[1] if len(sys.argv) > 1 else ".callboard")
