"""Pending approvals, as a person reads them before answering."""

from callboard.agents.approvals import text
from callboard.agents.approvals.ops import ApprovalInfo, describe
from callboard.agents.approvals.state import Approval
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.page.attention import Question
from callboard.page.news import Telling, tell
from callboard.page.nodes import opening


def question_of(info: ApprovalInfo) -> Question:
    start = opening(info.summary)
    cut = start != info.summary
    return Question(info.id, info.session, info.tool, visible(start), cut, info.asked_at, info.plan)


def visible(lines: str) -> str:
    return "\n".join(map(text.visible, lines.split("\n")))


@operation("page.approval")
def read_summary(core: Core, *, id: Name) -> str:
    """The whole of what an approval would allow."""
    return visible(describe(core.entities.get(Approval, id)).summary)


tell(Approval, Telling(status=lambda status: "allowed" if status == "used" else status))
