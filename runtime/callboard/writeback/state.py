from collections.abc import Iterable
from typing import Self

from attrs import define

from callboard.kernel.events import Entity, Listing
from callboard.writeback.events import PlanApproved, PlanProposed, PlanSettled
from callboard.writeback.values import Receipt


@define
class Plan(Entity):
    kind = "plan"
    events = (PlanProposed, PlanApproved, PlanSettled)

    proposed: PlanProposed
    changed_at: float
    approved: bool = False
    receipt: Receipt | None = None

    @classmethod
    def create(cls, event: PlanProposed, seq: int, at: float) -> Self:
        return cls(event.id, event, at)

    def apply(self, event: PlanApproved | PlanSettled, seq: int, at: float) -> None:
        self.changed_at = at
        if isinstance(event, PlanApproved):
            self.approved = True
        else:
            self.receipt = event.receipt

    @property
    def key(self) -> str:
        return self.proposed.key

    @property
    def is_due(self) -> bool:
        return self.receipt is None and (self.approved or self.proposed.approval is None)

    def listing(self) -> Listing:
        waiting = "applying" if self.is_due else "requires-approval"
        status = self.receipt.status if self.receipt else waiting
        return Listing(self.receipt is None, status, self.proposed.lineage, self.key)

    def names(self) -> Iterable[str]:
        return filter(None, [self.proposed.approval])
