from attrs import frozen

from callboard.kernel.events import Event


@frozen
class PoolCreated(Event):
    tag = "pool.created"
    name: str
    size: int


@frozen
class PoolResized(Event):
    tag = "pool.resized"
    size: int


@frozen
class PoolRateSet(Event):
    """At most `rate` of its jobs start in any `per_s` seconds. With no `rate`, any number."""

    tag = "pool.rate_set"
    rate: int | None
    per_s: float


@frozen
class StartCounted(Event):
    """A job's start has used some of the rate of the pool with this name."""

    tag = "start.counted"
    pool: str
