from attrs import frozen

from callboard.kernel.events import Event


@frozen
class LimitReached(Event):
    tag = "account.limit_reached"
    name: str
    reason: str
    until: float
    in_a_row: int
    """How many limits have followed straight on the end of the one before."""


@frozen
class LimitLifted(Event):
    tag = "account.limit_lifted"
