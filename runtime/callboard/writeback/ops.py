from functools import partial
from pathlib import Path
from typing import ClassVar, Self

from attrs import evolve
from pydantic import model_validator

from callboard.approvals.events import ApprovalAsked
from callboard.approvals.state import Approval
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.feature import Feature
from callboard.kernel.operations import Name, Operation, Request
from callboard.kernel.scopes import off_loop
from callboard.sessions.actor import Sessions
from callboard.sessions.ops import SessionName
from callboard.writeback import applying, authority, judging
from callboard.writeback.actor import Plans
from callboard.writeback.events import PlanProposed
from callboard.writeback.git import Repository
from callboard.writeback.state import Plan
from callboard.writeback.values import MOST_WRITES, Proposal, Receipt, sha256_of

_MOST_CHARS = 3 << 20


class SubmitPlan(Request[Receipt]):
    """Commit a plan, preview it or put it to a person, as its repository's authority file says."""

    op: ClassVar[str] = "plan.submit"
    session: SessionName
    proposal: Proposal

    @model_validator(mode="after")
    def _check(self) -> Self:
        it = self.proposal
        if not 1 <= len(it.writes) <= MOST_WRITES or len(it.text) > _MOST_CHARS:
            raise ValueError(f"a plan has 1 to {MOST_WRITES} files, and {_MOST_CHARS:,} characters")
        if not it.subject.isprintable() or not 1 <= len(it.subject) <= 200:
            raise ValueError("a commit's subject is one line of up to 200 characters")
        if not it.root.startswith("/") or len(it.identity) not in (0, 4):
            raise ValueError("a plan has the full path of its root, and an identity of four parts")
        if "\0" in (all := "".join([it.root, it.authority, it.base, *it.identity])):
            raise ValueError("a plan cannot have a NUL")
        (all + it.text).encode()
        judging.check_form(it)
        return self


async def submit_plan(core: Core, request: SubmitPlan) -> Receipt:
    core.service(Sessions).check(request.session)
    proposal = request.proposal
    granted = await off_loop(partial(authority.read, Path(proposal.root), proposal.authority))
    receipt = (
        await off_loop(partial(_foresee, proposal, granted))
        if granted.mode != "safe-auto"
        else None
    )
    if receipt is None:
        with core.step():
            id = _propose(core, request, asking=granted.mode == "manual").id
        receipt = await get_plan(core, GetPlan(plan=id))
    if receipt.status == "refused":
        raise InvalidInputError(receipt.reason)
    return evolve(
        receipt, reason=f"{granted.note} {receipt.reason}".strip(), proposal=proposal.text
    )


def _foresee(proposal: Proposal, granted: authority.Authority) -> Receipt | None:
    """So that nobody is shown, or asked about, a plan that could not be applied."""
    applying.finish_interrupted(repository := Repository.at(proposal.root))
    judged = judging.judge(repository, proposal, granted.mode)
    receipt = judged if isinstance(judged, Receipt) else None
    if granted.mode == "preview":
        reason = (
            f"This is the exact proposal. Nothing was written. {receipt.reason if receipt else ''}"
        )
        return Receipt("preview", "preview", reason, receipt.revision if receipt else proposal.base)
    if receipt is None and not proposal.identity:
        raise InvalidInputError(applying.NO_IDENTITY)
    return receipt


def _propose(core: Core, request: SubmitPlan, *, asking: bool) -> Plan:
    """Asking again for a plan that is not settled joins it."""
    lineage, proposal = request.session, request.proposal
    key = sha256_of(repr((proposal, asking)).encode())
    plan = core.entities.keyed(Plan, lineage, [key]).get(key)
    if plan and plan.receipt is None:
        return plan
    id, approval = core.entities.new_id(Plan), None
    if asking:
        approval = core.entities.new_id(Approval)
        core.emit(
            ApprovalAsked(approval, lineage, id, "write-back", _shown(proposal), lasting=True)
        )
    return core.emit(PlanProposed(id, lineage, key, proposal, approval))  # type: ignore[no-any-return]


def _shown(proposal: Proposal) -> str:
    """Each line of content is marked, so that none can pass for another file's heading."""
    rows = [f"Commit to {proposal.root}, on {proposal.base[:12]}: {proposal.subject}"]
    for write in proposal.writes:
        rows.append(f"\n{write.action.capitalize()} {write.path}")
        rows += (f"+ {line}" for line in write.content.removesuffix("\n").split("\n"))
    return "\n".join(rows)


class GetPlan(Request[Receipt]):
    """A plan's receipt. If it is being applied, that is waited for; its approval is not."""

    op: ClassVar[str] = "plan.get"
    plan: Name


async def get_plan(core: Core, request: GetPlan) -> Receipt:
    while (plan := core.entities.get(Plan, request.plan)).is_due:
        await core.changed(plan.id)
    proposal, approval = plan.proposed.proposal, plan.proposed.approval
    reason = (
        f"Nothing is written until a person approves {approval}, on the page or with "
        f"`callboard approve {approval}`. It is then committed. To be told, wait on {plan.id}."
    )
    pending = Receipt(
        "requires-approval", "manual", reason, proposal.base, plan=plan.id, approval=approval
    )
    return evolve(plan.receipt or pending, proposal=proposal.text)


WRITEBACK = Feature(
    entities=(Plan,),
    operations=(Operation(SubmitPlan, submit_plan), Operation(GetPlan, get_plan)),
    services=(Plans,),
)
