"""Pending approvals, as a person reads them before answering."""

import trio
from attrs import frozen

from callboard.agents.approvals import text
from callboard.agents.approvals.ops import ApprovalInfo, describe
from callboard.agents.approvals.service import Approvals
from callboard.agents.approvals.state import Approval
from callboard.agents.view.nodes import session_address
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.page.attention import Question
from callboard.page.news import Telling, tell
from callboard.page.nodes import Node, opening


def question_of(info: ApprovalInfo) -> Question:
    start = opening(info.summary)
    cut = start != info.summary
    return Question(info.id, info.session, info.tool, visible(start), cut, info.asked_at, info.plan)


def visible(lines: str) -> str:
    return "\n".join(map(text.visible, lines.split("\n")))


@operation("page.attend")
async def attend(core: Core) -> None:
    """Count as an open page, where a person can answer, until this request is cancelled."""
    with core.service(Approvals).page_open():
        await trio.sleep_forever()


@operation("page.approval")
def read_summary(core: Core, *, id: Name) -> str:
    """The whole of what an approval would allow."""
    return visible(describe(core.entities.get(Approval, id)).summary)


@frozen
class ApprovalView:
    node: Node
    question: Question
    asker: str
    """The address of the session that asked."""


@operation("page.question")
def view_approval(core: Core, *, id: Name) -> ApprovalView:
    """An approval, pending or answered."""
    info = describe(core.entities.get(Approval, id))
    node = Node(id, f"Approval for {info.tool}", _in_words(info.status), info.reason, info.asked_at)
    return ApprovalView(node, question_of(info), session_address(core, info.session))


def _in_words(status: str) -> str:
    return "allowed" if status == "used" else status


tell(Approval, Telling(status=_in_words))
