from typing import Annotated, ClassVar

from attrs import frozen
from pydantic import Field

from callboard.jobs.pools.events import PoolCreated, PoolResized
from callboard.jobs.pools.state import Pool
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, Operation, Request


@frozen
class PoolInfo:
    name: str
    size: int
    running: int
    queued: int


def describe(core: Core, name: str) -> PoolInfo:
    gate = core.service(Jobs).pool(name)
    return PoolInfo(name, gate.limit, gate.taken, len(gate.line))


class SetPool(Request[PoolInfo]):
    """Create a pool, or resize it. Shrinking stops no job, and size 0 holds every new one back."""

    op: ClassVar[str] = "pool.set"
    name: Name
    size: Annotated[int, Field(ge=0, le=1_000_000)]


def set_pool(core: Core, request: SetPool) -> PoolInfo:
    pool = core.entities.keyed(Pool, None, [request.name]).get(request.name)
    if pool is None:
        core.emit(PoolCreated(core.entities.new_id(Pool), request.name, request.size))
    elif pool.size != request.size:
        core.emit(PoolResized(pool.id, request.size))
    core.service(Jobs).size_pool(request.name, request.size)
    core.react()
    return describe(core, request.name)


class ListPools(Request[list[PoolInfo]]):
    """Every pool, by name."""

    op: ClassVar[str] = "pool.list"


def list_pools(core: Core, request: ListPools) -> list[PoolInfo]:
    return [describe(core, name) for name in sorted(core.service(Jobs).pools)]


OPERATIONS = (Operation(SetPool, set_pool), Operation(ListPools, list_pools))
