"""One actor for each repository that has plans to apply. It takes them in order.

A plan is committed to the journal before Git is touched, and applying it twice is harmless. After
a crash or a fault its commit may have been made, so that is looked for first: the receipt must
say what happened, whatever has been done to the branch since.
"""

from collections import deque
from functools import partial

from attrs import evolve

from callboard.agents.approvals.events import ApprovalDecided, ApprovalUsed
from callboard.agents.approvals.state import Approval
from callboard.kernel import origins, values
from callboard.kernel.actor import RestartBudget
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.feature import Service
from callboard.kernel.scopes import off_loop
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.service import Waits
from callboard.waits.state import Wait
from callboard.writeback import applying, judging
from callboard.writeback.events import PlanApproved, PlanProposed, PlanSettled
from callboard.writeback.git import COMMIT_ID, Repository
from callboard.writeback.state import Plan
from callboard.writeback.values import Mode, Proposal, Receipt


class Plans(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._due: dict[str, deque[str]] = {}
        self._tried = set[str]()
        core.service(Waits).kinds[Plan.kind] = PlanLeaf(core)
        core.subscribe(PlanProposed, self._consider)
        core.subscribe(PlanApproved, self._consider)
        core.subscribe(ApprovalDecided, self._on_decided)

    def recover(self) -> None:
        for plan in self.core.entities.live(Plan):
            if plan.is_due:
                self._tried.add(plan.id)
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
        self._due.setdefault(root, deque()).append(id)
        if len(self._due[root]) == 1:
            self._start(root)

    def _start(self, root: str) -> None:
        plan = self.core.entities.get(Plan, self._due[root][0])
        self.core.supervisor.start(
            f"write-back to {root}",
            partial(self._run, plan),
            budget=RestartBudget(restarts=1),
            on_give_up=partial(self._give_up, plan),
        )

    async def _run(self, plan: Plan) -> None:
        root = plan.proposed.proposal.root
        if original := origins.original(self.core.store, plan.proposed.origin, root):
            reason = (
                f"This store is a copy of {original}, and the plan is the original's to apply to "
                f"{root}. Nothing was written from here."
            )
            self._finish(plan, _refused(plan, reason))
            return
        work = partial(_apply, plan, again=plan.id in self._tried)
        self._tried.add(plan.id)
        self._finish(plan, await off_loop(work, writes=True))

    def _give_up(self, plan: Plan, error: Exception) -> None:
        why = f"{type(error).__name__}: {error}".removesuffix(".")
        reason = (
            f"Applying it failed twice, with {why}. It may have been committed. Submitting it "
            "again is safe, and will tell."
        )
        self._finish(plan, _refused(plan, reason))

    def _finish(self, plan: Plan, receipt: Receipt) -> None:
        if self.core.failure:
            return
        with self.core.step():
            self._settle(plan, receipt)
        self._tried.discard(plan.id)
        self._due[root := plan.proposed.proposal.root].popleft()
        if self._due[root]:
            self._start(root)
        else:
            del self._due[root]

    def _settle(self, plan: Plan, receipt: Receipt) -> None:
        self.core.emit(
            PlanSettled(plan.id, evolve(receipt, plan=plan.id, approval=plan.proposed.approval))
        )


def _apply(plan: Plan, *, again: bool) -> Receipt:
    proposal = plan.proposed.proposal
    # Outside the `try`: if this fails the outcome is unknown, which is not a refusal.
    if again and (receipt := _landed(proposal, _mode(plan))):
        return receipt
    try:
        return applying.apply(proposal, approved=plan.approved)
    except (CallboardError, OSError) as error:
        return _refused(plan, str(error))


def _landed(proposal: Proposal, mode: Mode) -> Receipt | None:
    """The receipt of the commit that this plan made on its base, if a branch has one."""
    applying.finish_interrupted(repository := Repository.at(proposal.root))
    if not COMMIT_ID.fullmatch(base := proposal.base):
        return None
    marked = f"--grep=^{judging.TRAILER}: {proposal.digest}$"
    listed = repository.git(
        "rev-list", "--ignore-missing", "--parents", marked, "--branches", f"^{base}", "--"
    )
    for commit, *parents in map(str.split, listed.splitlines()):
        if parents == [base]:
            names = repository.git("diff-tree", "-r", "-z", "--name-only", base, commit)
            changed, undo = tuple(names.split("\0")[:-1]), f"git revert {commit}"
            return Receipt("committed", mode, "Committed.", base, commit, changed, undo)
    return None


def _refused(plan: Plan, reason: str) -> Receipt:
    storable = reason[:4000].encode(errors="replace").decode()
    return Receipt("refused", _mode(plan), storable, plan.proposed.proposal.base)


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
