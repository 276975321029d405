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
