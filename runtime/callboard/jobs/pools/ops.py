from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.jobs.pools.events import PoolCreated, PoolRateSet, PoolResized
from callboard.jobs.pools.service import Rates
from callboard.jobs.pools.state import MAX_SIZE, Pool
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, Seconds, Wire, operation
from callboard.kernel.text import figure


@frozen
class PoolInfo:
    name: str
    size: int
    running: int
    queued: int
    rate: int | None = None
    per_s: float | None = None
    """At most `rate` of its jobs start in any `per_s` seconds."""


def describe(core: Core, pool: Pool) -> PoolInfo:
    gate, per_s = core.service(Jobs).pool(pool.name), pool.per_s if pool.rate else None
    return PoolInfo(pool.name, gate.limit, gate.taken, len(gate.line), pool.rate, per_s)


def rate_in_words(info: PoolInfo) -> str | None:
    return f"{info.rate:,} in {figure(info.per_s)} s" if info.rate and info.per_s else None


@method("Runtime.pool")
@operation("pool.set")
def set_pool(
    core: Core,
    name: Name,
    size: Annotated[int, Field(ge=0, le=MAX_SIZE)] | None = None,
    *,
    rate: Annotated[int, Field(ge=1, le=MAX_SIZE)] | None = None,
    per: Annotated[Annotated[Seconds, Field(gt=0)] | None, Wire("per_s")] = None,
    clear_rate: bool = False,
) -> PoolInfo:
    """Create or change a limit that jobs of any session share. What you leave out stays as it is.

    Args:
        name: What those jobs give as their `pool`.
        size: How many may run at once. Shrinking stops no job, and 0 holds every new one back.
        rate: How many may start in any `per` seconds, counting retries, and across restarts.
        per: The seconds to which `rate` applies. At first it is 60.
        clear_rate: Take the rate away.

    Raises:
        InvalidInputError: A new pool has neither a size nor a rate, or `per` has no rate.
    """
    pool = core.entities.keyed(Pool, None, [name]).get(name)
    if clear_rate and (rate or per):
        raise InvalidInputError("Either set a rate or clear it, not both.")
    if pool is None and size is None and rate is None:
        raise InvalidInputError(f"There is no pool named {name!r}. Give it a size or a rate.")
    rate = None if clear_rate else rate or (pool.rate if pool else None)
    if per and not rate:
        raise InvalidInputError(f"Pool {name!r} has no rate for `per` to apply to. Give one too.")
    if pool is None:
        id = core.entities.new_id(Pool)
        pool = core.emit(PoolCreated(id, name, MAX_SIZE if size is None else size))
    elif size is not None and pool.size != size:
        core.emit(PoolResized(pool.id, size))
    core.service(Jobs).size_pool(name, pool.size)
    if (rate, per or pool.per_s) != (pool.rate, pool.per_s):
        core.emit(PoolRateSet(pool.id, rate, per or pool.per_s))
        core.service(Rates).follow(pool)
    core.react()
    return describe(core, pool)


@method("Runtime.pools")
@operation("pool.list", reads=True)
def list_pools(core: Core) -> list[PoolInfo]:
    """Every pool, by name."""
    return [describe(core, pool) for pool in every_pool(core)]


def every_pool(core: Core) -> list[Pool]:
    """By name."""
    return sorted(core.entities.scan(Pool, core.every(Pool)), key=lambda pool: pool.name)
