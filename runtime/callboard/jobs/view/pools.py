"""Pools, as the page shows them."""

from itertools import islice

from attrs import frozen

from callboard.jobs.pools.ops import PoolInfo, describe, every_pool, rate_in_words
from callboard.jobs.pools.state import MAX_SIZE, Pool
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.text import shorten
from callboard.page.explorer import Heading, headings
from callboard.page.nodes import Node, nodes

_POOLS_LISTED, _JOBS_LISTED = 10, 50


def _node(id: str, info: PoolInfo) -> Node:
    status = "running" if info.running else "queued" if info.queued else "idle"
    return Node(id, shorten(info.name), status, f"{info.running:,} running, {info.queued:,} queued")


@headings.register
def pools_heading(core: Core) -> Heading:
    pools = every_pool(core)[:_POOLS_LISTED]
    return Heading("Pools", rows=[_node(pool.id, describe(core, pool)) for pool in pools])


@frozen
class PoolView:
    node: Node
    size: int | None
    rate: str | None
    next: list[Node]
    """The first jobs in its line."""


@operation("page.pool")
def view_pool(core: Core, *, id: Name) -> PoolView:
    """A pool's limits, and the jobs that are next in its line."""
    info = describe(core, core.entities.get(Pool, id))
    line = islice(core.service(Jobs).pool(info.name).line.values(), _JOBS_LISTED)
    size = None if info.size == MAX_SIZE else info.size
    return PoolView(_node(id, info), size, rate_in_words(info), nodes(core, [c.job for c in line]))
