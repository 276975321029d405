from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import plain, print_json, print_table
from callboard.client.opening import look_at, open_runtime
from callboard.jobs.pools.ops import PoolInfo
from callboard.kernel.errors import NotFoundError


def pool(
    name: Annotated[str | None, Parameter(help="The pool to create or resize.")] = None,
    size: Annotated[int | None, Parameter(help="How many of its jobs may run at once.")] = None,
    /,
    *,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    async def act() -> list[PoolInfo]:
        if name is not None and size is not None:
            async with open_runtime(store) as runtime:
                return [await runtime.pool(name, size)]
        async with look_at(store) as runtime:
            return [each for each in await runtime.pools() if name in (None, each.name)]

    pools = trio.run(act)
    if name is not None and not pools:
        raise NotFoundError(f"There is no pool named {name!r}. Give a size to create it.")
    if json:
        print_json(pools)
    elif pools:
        rows = [(plain(p.name), str(p.size), str(p.running), str(p.queued)) for p in pools]
        print_table([("POOL", "SIZE", "RUNNING", "QUEUED"), *rows])
    else:
        print("No pools. Make one with: callboard pool NAME SIZE")
