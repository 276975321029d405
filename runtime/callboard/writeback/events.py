from attrs import frozen

from callboard.kernel.events import Event
from callboard.writeback.values import Proposal, Receipt


@frozen
class PlanProposed(Event):
    tag = "plan.proposed"
    lineage: str
    key: str
    proposal: Proposal
    approval: str | None
    """With none, it is to be applied at once."""
    origin: str | None = None
    """Where the store was, so that a copy of it leaves the repository alone."""


@frozen
class PlanApproved(Event):
    tag = "plan.approved"


@frozen
class PlanSettled(Event):
    tag = "plan.settled"
    receipt: Receipt
