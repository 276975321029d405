from typing import Literal, Self

from attrs import define

from callboard.agents.approvals.events import ApprovalAsked, ApprovalDecided, ApprovalUsed
from callboard.kernel.events import Entity, Listing

ApprovalStatus = Literal["pending", "allowed", "denied", "withdrawn", "used"]


@define
class Approval(Entity):
    kind = "approval"
    events = (ApprovalAsked, ApprovalDecided, ApprovalUsed)

    asked: ApprovalAsked
    asked_at: float
    status: ApprovalStatus = "pending"
    reason: str = ""

    @classmethod
    def create(cls, event: ApprovalAsked, seq: int, at: float) -> Self:
        return cls(event.id, event, at)

    def apply(self, event: ApprovalDecided | ApprovalUsed, seq: int, at: float) -> None:
        if isinstance(event, ApprovalDecided):
            self.status, self.reason = event.status, event.reason
        else:
            self.status = "used"

    @property
    def key(self) -> str:
        return self.asked.call

    def listing(self) -> Listing:
        return Listing(
            self.status in ("pending", "allowed"), self.status, self.asked.lineage, self.key
        )
