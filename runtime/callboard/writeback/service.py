"""Sends each plan that is due to its repository's actor, once the journal has it."""

from functools import partial

from callboard.agents.approvals.events import ApprovalDecided, ApprovalUsed
from callboard.agents.approvals.state import Approval
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.feature import Service
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.service import Waits
from callboard.waits.state import Wait
from callboard.writeback.actor import ApplyPlan, RepositoryActor, settle_plan
from callboard.writeback.events import PlanApproved, PlanProposed, PlanSettled
from callboard.writeback.state import Plan
from callboard.writeback.values import Receipt

_MOST_DUE = 1000


class Plans(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._due: set[str] = set()
        core.service(Waits).kinds[Plan.kind] = PlanLeaf(core)
        core.subscribe(PlanProposed, lambda event: self._consider(event.id))
        core.subscribe(PlanApproved, lambda event: self._consider(event.id))
        core.subscribe(PlanSettled, lambda event: self._due.discard(event.id))
        core.subscribe(ApprovalDecided, self._on_decided)

    def recover(self) -> None:
        for plan in self.core.entities.live(Plan):
            self._consider(plan.id, again=True)

    def check_room(self) -> None:
        if len(self._due) >= _MOST_DUE:
            raise CallboardError(f"{_MOST_DUE:,} plans are waiting to be applied. Try again later.")

    def is_busy(self) -> bool:
        return bool(self._due)

    def has_work_to_start(self) -> bool:
        return bool(self._due)

    def _on_decided(self, event: ApprovalDecided) -> None:
        asked = self.core.entities.get(Approval, event.id).asked
        plan = self.core.entities.find(Plan, asked.call) if asked.lasting else None
        if plan is None or plan.receipt:
            return
        if event.status == "allowed":
            self.core.emit(ApprovalUsed(event.id))
            self.core.emit(PlanApproved(plan.id))
        else:
            reason = f"It was not approved, and nothing was written: {event.reason}."
            base = plan.proposed.proposal.base
            settle_plan(self.core, plan, Receipt("denied", "manual", reason, base))

    def _consider(self, id: str, *, again: bool = False) -> None:
        if (plan := self.core.entities.get(Plan, id)).is_due:
            self._due.add(id)
            actor = self._actor_of(plan.proposed.proposal.root)
            self.core.after_commit(partial(actor.tell, ApplyPlan(id, again)))

    def _actor_of(self, root: str) -> RepositoryActor:
        return self.core.supervisor.actor(RepositoryActor, root, self.core)


class PlanLeaf(LeafKind):
    def bind(self, leaf: str) -> Binding:
        self.core.entities.get(Plan, leaf)
        return Binding()

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        def look() -> Verdict | None:
            plan = self.core.entities.get(Plan, leaf)
            if (receipt := plan.receipt) is None:
                return None
            told = (
                f"{receipt.reason} To undo it: {receipt.undo}" if receipt.undo else receipt.reason
            )
            return Verdict(receipt.status, receipt.persisted, plan.changed_at, values.dump(told))

        return self._follow(leaf, look, settle)
