from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.jobs.pools.events import PoolCreated, PoolResized
from callboard.jobs.pools.state import Pool
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation


@frozen
class PoolInfo:
    name: str
    size: int
    running: int
    queued: int


def describe(core: Core, name: str) -> PoolInfo:
    gate = core.service(Jobs).pool(name)
    return PoolInfo(name, gate.limit, gate.taken, len(gate.line))


@method("Runtime.pool")
@operation("pool.set")
def set_pool(core: Core, name: Name, size: Annotated[int, Field(ge=0, le=1_000_000)]) -> PoolInfo:
    """Create or resize a limit that jobs of any session share.

    Args:
        name: What those jobs give as their `pool`.
        size: How many may run at once. Shrinking stops no job, and 0 holds every new one back.
    """
    pool = core.entities.keyed(Pool, None, [name]).get(name)
    if pool is None:
        core.emit(PoolCreated(core.entities.new_id(Pool), name, size))
    elif pool.size != size:
        core.emit(PoolResized(pool.id, size))
    core.service(Jobs).size_pool(name, size)
    core.react()
    return describe(core, name)


@method("Runtime.pools")
@operation("pool.list", reads=True)
def list_pools(core: Core) -> list[PoolInfo]:
    """Every pool, by name."""
    return [describe(core, name) for name in sorted(core.service(Jobs).pools)]
