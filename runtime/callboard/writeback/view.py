"""A write-back plan: what it proposes, and its receipt."""

from functools import lru_cache, partial

from attrs import evolve, frozen

from callboard.agents.approvals.ops import describe
from callboard.agents.approvals.state import Approval
from callboard.agents.approvals.view import question_of, visible
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.operations import Name, operation
from callboard.kernel.scopes import off_loop
from callboard.kernel.text import shorten
from callboard.page.attention import Question
from callboard.page.nodes import Node, node_of, nodes
from callboard.writeback import showing
from callboard.writeback.state import Plan
from callboard.writeback.values import Proposal, Receipt

_MOST_PLANS, _FILE_CHARS = 20, 10_000


@node_of.register
def plan_node(plan: Plan, core: Core) -> Node:
    proposal, status = plan.proposed.proposal, plan.listing().status
    detail = shorten(", ".join(proposal.paths))
    return Node(plan.id, shorten(proposal.subject), status, detail, plan.changed_at)


def plans_of(core: Core, name: str) -> list[Node]:
    return nodes(core, core.journal.select(Plan.kind, owners=[name], limit=_MOST_PLANS))


@frozen
class ProposedFile:
    path: str
    action: str
    text: str
    is_diff: bool
    """It is the whole content if the repository no longer has the plan's base."""
    more_chars: int


@frozen
class PlanView:
    node: Node
    session: str
    root: str
    base: str
    question: Question | None
    """While it waits for a person. That holds the proposal, so `files` is then empty."""
    receipt: Receipt | None
    files: list[ProposedFile]


@lru_cache(maxsize=4)
def _changes(proposal: Proposal) -> list[str]:
    """The view is drawn whenever the store moves, and a commit's files never change."""
    return showing.changes(proposal)


@operation("page.plan")
async def view_plan(core: Core, *, id: Name, whole: int | None = None) -> PlanView:
    """A plan, with its pending approval or its receipt.

    Args:
        whole: The place of a file to give in full, counted from 0.
    """
    plan = core.entities.get(Plan, id)
    proposed, proposal = plan.proposed, plan.proposed.proposal
    question, files = None, []
    if proposed.approval and not plan.receipt and not plan.approved:
        question = question_of(describe(core.entities.get(Approval, proposed.approval)))
    else:
        try:
            texts, is_diff = await off_loop(partial(_changes, proposal)), True
        except CallboardError:
            texts, is_diff = [visible(write.content) for write in proposal.writes], False
        for place, (write, text) in enumerate(zip(proposal.writes, texts, strict=True)):
            shown = text if place == whole else text[:_FILE_CHARS]
            more = len(text) - len(shown)
            files.append(ProposedFile(visible(write.path), write.action, shown, is_diff, more))
    receipt = plan.receipt and evolve(plan.receipt, proposal="")
    return PlanView(
        plan_node(plan, core),
        proposed.lineage,
        proposal.root,
        proposal.base,
        question,
        receipt,
        files,
    )
