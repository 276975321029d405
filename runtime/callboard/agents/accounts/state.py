"""An account's last usage limit, and the rule for how long the next one lasts."""

from typing import Self

from attrs import define

from callboard.agents.accounts.events import LimitLifted, LimitReached
from callboard.kernel.events import Entity, Listing

_FIRST_GUESS_S, _LONGEST_GUESS_S = 60.0, 3600.0
_LONGEST_S = 31 * 86400.0
_STRAIGHT_AFTER_S = 600.0


@define
class Account(Entity):
    kind = "account"
    events = (LimitReached, LimitLifted)
    prunable = False

    name: str
    limit: LimitReached | None
    """The last one, which may be over."""

    @classmethod
    def create(cls, event: LimitReached, seq: int, at: float) -> Self:
        return cls(event.id, event.name, event)

    def apply(self, event: LimitReached | LimitLifted, seq: int, at: float) -> None:
        self.limit = event if isinstance(event, LimitReached) else None

    @property
    def key(self) -> str:
        return self.name

    def listing(self) -> Listing:
        return Listing(False, "limited" if self.limit else "lifted", None, self.key)


def next_limit(last: LimitReached | None, now: float, reset_s: float | None) -> tuple[float, int]:
    """When a limit that is met `now` ends, and its `in_a_row`.

    Every session that was at work meets the same limit, which counts once. A reset that keeps
    proving false is trusted less each time, so no answer of a vendor's can make us retry in a loop.
    """
    reset_s = min(reset_s or 0, _LONGEST_S)
    if last and now < last.until:
        return now + reset_s if reset_s else last.until, last.in_a_row
    in_a_row = last.in_a_row + 1 if last and now < last.until + _STRAIGHT_AFTER_S else 0
    first_s = 1.0 if reset_s else _FIRST_GUESS_S
    return now + max(reset_s, min(first_s * 2 ** min(in_a_row, 20), _LONGEST_GUESS_S)), in_a_row
