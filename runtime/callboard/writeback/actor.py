"""One actor for each repository that has plans to apply. It takes them in order.

A plan is committed to the journal before Git is touched, and applying it twice is harmless, so
after a crash the actor simply applies it again.
"""

from collections import deque
from functools import partial

from attrs import evolve

from callboard.approvals.events import ApprovalDecided, ApprovalUsed
from callboard.approvals.state import Approval
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.feature import Service
from callboard.kernel.scopes import off_loop
from callboard.waits.actor import Waits
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.state import Wait
from callboard.writeback import applying
from callboard.writeback.events import PlanApproved, PlanProposed, PlanSettled
from callboard.writeback.state import Plan
from callboard.writeback.values import Mode, Receipt


class Plans(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._due: dict[str, deque[str]] = {}
        core.service(Waits).kinds[Plan.kind] = PlanLeaf(core)
        core.subscribe(PlanProposed, self._consider)
        core.subscribe(PlanApproved, self._consider)
        core.subscribe(ApprovalDecided, self._on_decided)

    def recover(self) -> None:
        for plan in self.core.entities.live(Plan):
            self._consider(plan)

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
            self._settle(plan, Receipt("denied", "manual", reason, plan.proposed.proposal.base))

    def _consider(self, changed: Plan | PlanProposed | PlanApproved) -> None:
        if (plan := self.core.entities.get(Plan, changed.id)).is_due:
            self.core.after_commit(partial(self._send, plan.proposed.proposal.root, plan.id))

    def _send(self, root: str, id: str) -> None:
        if root not in self._due:
            self._due[root] = deque()
            self.core.supervisor.start(f"write-back to {root}", partial(self._run, root))
        self._due[root].append(id)

    async def _run(self, root: str) -> None:
        due = self._due[root]
        while due:
            plan = self.core.entities.get(Plan, due[0])
            proposal, mode = plan.proposed.proposal, _mode(plan)
            try:
                receipt = await off_loop(
                    partial(applying.apply, proposal, approved=plan.approved), writes=True
                )
            except (CallboardError, OSError) as error:
                receipt = Receipt("refused", mode, str(error), proposal.base)
            if self.core.failure:
                return
            with self.core.step():
                self._settle(plan, receipt)
            due.popleft()
        del self._due[root]

    def _settle(self, plan: Plan, receipt: Receipt) -> None:
        self.core.emit(
            PlanSettled(plan.id, evolve(receipt, plan=plan.id, approval=plan.proposed.approval))
        )


def _mode(plan: Plan) -> Mode:
    return "manual" if plan.proposed.approval else "safe-auto"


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
