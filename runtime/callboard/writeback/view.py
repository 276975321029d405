"""A write-back plan: what it proposes, and its receipt."""

from attrs import evolve, frozen

from callboard.agents.approvals.ops import describe
from callboard.agents.approvals.state import Approval
from callboard.agents.approvals.view import question_of, visible
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.text import shorten
from callboard.page.attention import Question
from callboard.page.nodes import Node, node_of, nodes
from callboard.writeback.state import Plan
from callboard.writeback.values import Receipt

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


@operation("page.plan")
def view_plan(core: Core, *, id: Name, whole: int | None = None) -> PlanView:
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
        for place, write in enumerate(proposal.writes):
            text = write.content if place == whole else write.content[:_FILE_CHARS]
            more = len(write.content) - len(text)
            files.append(ProposedFile(visible(write.path), write.action, visible(text), more))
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
