"""The actor of a repository that has plans to apply. It takes them in order.

A plan is committed to the journal before Git is touched, and applying it twice is harmless. After
a crash or a fault its commit may have been made, so that is looked for first: the receipt must
say what happened, whatever has been done to the branch since.
"""

from functools import partial
from typing import Any

from attrs import evolve, frozen

from callboard.kernel import origins
from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.oserrors import lack_of_descriptors
from callboard.kernel.scopes import off_loop
from callboard.kernel.store import Store
from callboard.kernel.text import encodable
from callboard.writeback import applying, judging
from callboard.writeback.events import PlanSettled
from callboard.writeback.git import COMMIT_ID
from callboard.writeback.state import Plan
from callboard.writeback.values import Mode, Proposal, Receipt


@frozen
class ApplyPlan:
    plan: str
    again: bool = False
    """An earlier try may have made its commit."""


class RepositoryActor(Actor[ApplyPlan]):
    """Its name is the repository's root."""

    kind = "repository"

    def __init__(self, supervisor: Supervisor, parent: Actor[Any], name: str, core: Core) -> None:
        super().__init__(supervisor, parent, name)
        self._core = core
        self._crashed_on: str | None = None

    async def run(self) -> None:
        if self._crashed_on:  # It keeps its place, ahead of the mail.
            await self.handle(ApplyPlan(self._crashed_on, again=True))

    async def handle(self, message: ApplyPlan) -> None:
        plan = self._core.entities.find(Plan, message.plan)
        if self._core.failure or not (plan and plan.is_due):
            return
        try:
            work = partial(_apply, self._core.store, plan, again=message.again)
            receipt = await off_loop(work, writes=True)
        except Exception as error:
            if self._crashed_on == plan.id and not lack_of_descriptors(error):
                self._finish(plan, _failed_twice(plan, error))
            else:
                self._crashed_on = plan.id
            raise
        self._finish(plan, receipt)

    def gave_up(self, error: Exception) -> None:
        """Each plan ends within two tries, so the rest of the queue can safely have theirs."""
        if self._core.failure:
            return
        with self._core.step():
            for plan in self._core.entities.live(Plan):
                if plan.is_due and plan.proposed.proposal.root == self.name:
                    self._core.after_commit(partial(self.tell, ApplyPlan(plan.id, again=True)))

    def _finish(self, plan: Plan, receipt: Receipt) -> None:
        self._crashed_on = None
        if not self._core.failure:
            with self._core.step():
                settle_plan(self._core, plan, receipt)


def settle_plan(core: Core, plan: Plan, receipt: Receipt) -> None:
    core.emit(PlanSettled(plan.id, evolve(receipt, plan=plan.id, approval=plan.proposed.approval)))


def _failed_twice(plan: Plan, error: Exception) -> Receipt:
    why = f"{type(error).__name__}: {error}".removesuffix(".")
    reason = (
        f"Applying it failed twice, with {why}. It may have been committed. Submitting it "
        "again is safe, and will tell."
    )
    return _refused(plan, reason)


def _apply(store: Store, plan: Plan, *, again: bool) -> Receipt:
    proposal = plan.proposed.proposal
    if original := origins.original(store, plan.proposed.origin, proposal.root):
        reason = (
            f"This store is a copy of {original}, and the plan is the original's to apply to "
            f"{proposal.root}. Nothing was written from here."
        )
        return _refused(plan, reason)
    # Outside the `try`: if this fails the outcome is unknown, which is not a refusal.
    if again and (receipt := _landed(proposal, _mode(plan))):
        return receipt
    try:
        return applying.apply(proposal, approved=plan.approved)
    except (CallboardError, OSError) as error:
        return _refused(plan, str(error))


def _landed(proposal: Proposal, mode: Mode) -> Receipt | None:
    """The receipt of the commit that this plan made on its base, if a branch has one."""
    repository = applying.open_repository(proposal.root)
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
    storable = encodable(reason[:4000])
    return Receipt("refused", _mode(plan), storable, plan.proposed.proposal.base)


def _mode(plan: Plan) -> Mode:
    return "manual" if plan.proposed.approval else "safe-auto"
