from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import plain, print_json, print_table
from callboard.client.opening import look_at, open_runtime
from callboard.jobs.pools.ops import PoolInfo, rate_in_words
from callboard.jobs.pools.state import MAX_SIZE
from callboard.kernel.errors import InvalidInputError, NotFoundError


def pool(
    name: Annotated[str | None, Parameter(help="The pool to create or change.")] = None,
    size: Annotated[
        int | None, options.AMOUNT, Parameter(help="How many of its jobs may run at once.")
    ] = None,
    /,
    *,
    rate: Annotated[
        int | None, options.AMOUNT, Parameter(help="How many may start in any --per.")
    ] = None,
    per: Annotated[
        str | None, Parameter(help="The rate's window, as in 1s, 1m or 1h. At first it is 1m.")
    ] = None,
    clear_rate: Annotated[bool, Parameter(help="Take the rate away.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    per_s = None if per is None else options.seconds_of(per, "a length of time")
    changes = clear_rate or (size, rate, per) != (None, None, None)
    if changes and name is None:
        raise InvalidInputError("Name the pool, as in: callboard pool api --rate 50 --per 1m")

    async def act() -> list[PoolInfo]:
        if name is not None and changes:
            async with open_runtime(store) as runtime:
                return [await runtime.pool(name, size, rate=rate, per=per_s, clear_rate=clear_rate)]
        async with look_at(store) as runtime:
            return [each for each in await runtime.pools() if name in (None, each.name)]

    pools = trio.run(act)
    if name is not None and not pools:
        raise NotFoundError(f"There is no pool named {name!r}. Give a size or a rate to create it.")
    if json:
        print_json(pools)
    elif pools:
        print_table([("POOL", "SIZE", "RUNNING", "QUEUED", "RATE"), *map(_row, pools)])
    else:
        print("No pools. Make one with: callboard pool NAME SIZE")


def _row(pool: PoolInfo) -> tuple[str, ...]:
    size = "-" if pool.size == MAX_SIZE else str(pool.size)
    return plain(pool.name), size, str(pool.running), str(pool.queued), rate_in_words(pool) or "-"
