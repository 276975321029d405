"""Pools and other limits, as the page shows them."""

from collections.abc import Iterator
from itertools import islice

from attrs import frozen

from callboard.jobs.pools.ops import PoolInfo, describe, every_pool, rate_in_words
from callboard.jobs.pools.state import MAX_SIZE, Pool
from callboard.jobs.service import Jobs
from callboard.jobs.slots import Gate
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.text import count, shorten
from callboard.page.attention import SHOWN, Concern, Dismissals, concerns
from callboard.page.explorer import Heading, headings
from callboard.page.nodes import Node, nodes

_POOLS_LISTED, _JOBS_LISTED, _HOLDERS_LISTED = 10, 50, 20


def _node(id: str, info: PoolInfo) -> Node:
    status = "running" if info.running else "queued" if info.queued else "idle"
    if not info.size:
        status = "paused"
    return Node(id, shorten(info.name), status, f"{info.running:,} running, {info.queued:,} queued")


@headings.register
def pools_heading(core: Core) -> Heading:
    pools = every_pool(core)[:_POOLS_LISTED]
    return Heading("Pools", rows=[_node(pool.id, describe(core, pool)) for pool in pools])


def _pool_named(core: Core, name: str) -> Pool:
    return core.entities.keyed(Pool, None, [name])[name]


@concerns.register
def _shut(core: Core, dismissed: Dismissals) -> tuple[int, Iterator[Concern]]:
    found = []
    for name, gate in core.service(Jobs).pools.items():
        if gate.line and not gate.limit:
            pool = _pool_named(core, name)
            if (key := f"shut {pool.id} {pool.seq}") not in dismissed.keys:
                reason = f"its size is 0, so {count(len(gate.line), 'queued job')} cannot start"
                found.append(Concern(key, "warning", reason, _node(pool.id, describe(core, pool))))
    return len(found), iter(found[:SHOWN])


@frozen
class Occupancy:
    size: int | None
    """None if there is no limit."""
    taken: int
    holders: list[Node]
    """The first of the jobs that have its slots. One may be queued for a further slot."""


def _occupancy(core: Core, gate: Gate) -> Occupancy:
    claims = core.service(Jobs).claims.values()
    holders = (claim.job for claim in claims if gate in claim.gates[: claim.held])
    listed = list(islice(holders, min(gate.taken, _HOLDERS_LISTED)))
    return Occupancy(gate.limit if gate.limit < MAX_SIZE else None, gate.taken, nodes(core, listed))


@frozen
class JobSlots:
    pool: str | None
    """The id of the job's pool."""
    awaited: Occupancy | None
    """Of the pool, the group's limit or the runtime's own limit for which it is in line."""


def slots_of(core: Core, job: Job) -> JobSlots:
    claim = core.service(Jobs).claims.get(job.id)
    gate, pool = claim.stopped_at if claim else None, job.terms.pool
    # A limit of 0 that is not a pool's only means that there is no process to run the job.
    is_limit = gate and (gate.limit or gate is core.service(Jobs).pools.get(pool or ""))
    return JobSlots(
        _pool_named(core, pool).id if pool else None,
        _occupancy(core, gate) if gate and is_limit else None,
    )


@frozen
class PoolView:
    node: Node
    slots: Occupancy
    rate: str | None
    next: list[Node]
    """The first jobs in its line."""


@operation("page.pool")
def view_pool(core: Core, *, id: Name) -> PoolView:
    """A pool's limits, and the jobs that are next in its line."""
    info = describe(core, core.entities.get(Pool, id))
    gate = core.service(Jobs).pool(info.name)
    line = nodes(core, [claim.job for claim in islice(gate.line.values(), _JOBS_LISTED)])
    return PoolView(_node(id, info), _occupancy(core, gate), rate_in_words(info), line)
