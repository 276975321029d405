import re
from functools import partial
from pathlib import Path
from typing import Annotated

from attrs import evolve
from pydantic import AfterValidator

from callboard.agents.approvals.events import ApprovalAsked
from callboard.agents.approvals.service import Approvals
from callboard.agents.approvals.state import Approval
from callboard.kernel import origins
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
from callboard.kernel.oserrors import explained
from callboard.kernel.scopes import off_loop
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.writeback import applying, authority, judging, showing
from callboard.writeback.events import PlanProposed
from callboard.writeback.service import Plans
from callboard.writeback.state import Plan
from callboard.writeback.values import MOST_WRITES, Proposal, Receipt, sha256_of

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MOST_CHARS, _MOST_PENDING = 3 << 20, 50


def _checked(proposal: Proposal) -> Proposal:
    if not 1 <= len(proposal.writes) <= MOST_WRITES or len(proposal.text) > _MOST_CHARS:
        raise ValueError(f"a plan has 1 to {MOST_WRITES} files, and {_MOST_CHARS:,} characters")
    if not proposal.subject.isprintable() or not 1 <= len(proposal.subject) <= 200:
        raise ValueError("a commit's subject is one line of up to 200 characters")
    if not proposal.root.startswith("/") or len(proposal.identity) not in (0, 4):
        raise ValueError("a plan has the full path of its root, and an identity of four parts")
    if "\0" in (names := "".join([proposal.root, proposal.base, *proposal.identity])):
        raise ValueError("a plan cannot have a NUL")
    if _SURROGATE.search("".join([names, proposal.text, *proposal.paths])):
        raise ValueError("a plan cannot have a lone surrogate, which is not text")
    try:
        authority.check_name(proposal.authority)
        judging.check_form(proposal)
    except InvalidInputError as error:  # A request's refusal adds its own full stop.
        raise ValueError(str(error).removesuffix(".")) from None
    return proposal


@operation("plan.submit")
async def submit_plan(
    core: Core, *, session: SessionName, proposal: Annotated[Proposal, AfterValidator(_checked)]
) -> Receipt:
    """Commit a plan, preview it or put it to a person, as its repository's authority file says."""
    core.service(Sessions).check(session)
    granted = await off_loop(partial(authority.read, Path(proposal.root), proposal.authority))
    receipt, question = None, None
    if granted.mode != "safe-auto":
        receipt = await off_loop(partial(_foresee, proposal, granted))
    if receipt is None:
        if granted.mode == "manual":
            question = await off_loop(partial(showing.question, proposal))
        with core.step():
            id = _propose(core, session, proposal, question).id
        receipt = await get_plan.function(core, plan=id)
    if receipt.status == "refused":
        raise InvalidInputError(receipt.reason)
    return evolve(
        receipt, reason=f"{granted.note} {receipt.reason}".strip(), proposal=proposal.text
    )


def _foresee(proposal: Proposal, granted: authority.Authority) -> Receipt | None:
    """So that nobody is shown, or asked about, a plan that could not be applied."""
    with explained(f"read {proposal.root}"):
        judged = judging.judge(applying.open_repository(proposal.root), proposal, granted.mode)
    receipt = judged if isinstance(judged, Receipt) else None
    if granted.mode == "preview":
        what = proposal.paths[0] if len(proposal.writes) == 1 else f"{len(proposal.writes)} files"
        reason = f"Nothing was written. This is the exact proposal, for {what}."
        if receipt:
            return Receipt("preview", "preview", f"{reason} {receipt.reason}", receipt.revision)
        return Receipt("preview", "preview", reason, proposal.base)
    if receipt is None and not proposal.identity:
        raise InvalidInputError(applying.NO_IDENTITY)
    return receipt


def _propose(core: Core, lineage: str, proposal: Proposal, question: str | None) -> Plan:
    """Asking again for a plan that is not settled joins it."""
    key = sha256_of(repr((proposal, question is None)).encode())
    plan = core.entities.keyed(Plan, lineage, [key]).get(key)
    if plan and plan.receipt is None:
        return plan
    core.service(Plans).check_room()
    if question is not None:
        mine = [a for a in core.service(Approvals).live() if a.asked.lineage == lineage]
        if sum(each.asked.lasting for each in mine) >= _MOST_PENDING:
            raise InvalidInputError(
                f"{_MOST_PENDING} plans of this session await approval. Wait for an answer first."
            )
    id, approval = core.entities.new_id(Plan), None
    if question is not None:
        approval = core.entities.new_id(Approval)
        core.emit(ApprovalAsked(approval, lineage, id, "write-back", question, lasting=True))
    proposed = PlanProposed(id, lineage, key, proposal, approval, origins.origin_of(core.store))
    created: Plan = core.emit(proposed)
    return created


@method("Session.receipt")
@operation("plan.get", reads=True)
async def get_plan(core: Core, plan: Name) -> Receipt:
    """The receipt of a plan that was submitted earlier, as it now stands.

    If the plan is being applied, that is waited for; its approval is not.

    Args:
        plan: The id in an earlier receipt's `plan`.

    Raises:
        NotFoundError: There is no such plan.
    """
    while (saved := core.entities.get(Plan, plan)).is_due:
        await core.changed(saved.id)
    proposal, approval = saved.proposed.proposal, saved.proposed.approval
    reason = (
        f"Nothing is written until a person approves {approval}, on the page or with "
        f"`callboard approve {approval}`. It is then committed. To be told, wait on {saved.id}."
    )
    pending = Receipt(
        "requires-approval", "manual", reason, proposal.base, plan=saved.id, approval=approval
    )
    return evolve(saved.receipt or pending, proposal=proposal.text)
