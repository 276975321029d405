from typing import Annotated, ClassVar

from attrs import frozen
from pydantic import Field

from callboard.agents.approvals.events import ApprovalAsked, ApprovalDecided, ApprovalUsed
from callboard.agents.approvals.service import Approvals
from callboard.agents.approvals.state import Approval, ApprovalStatus
from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.operations import Name, Operation, Request, operation
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within

NOBODY = "there is nobody to ask: no terminal, and no open page"


@frozen
class ApprovalInfo:
    id: str
    session: str
    tool: str
    summary: str
    status: ApprovalStatus
    reason: str
    asked_at: float
    plan: str | None = None
    """The write-back plan that a yes commits."""


def describe(approval: Approval) -> ApprovalInfo:
    asked = approval.asked
    return ApprovalInfo(
        approval.id, asked.lineage, asked.tool, asked.summary, approval.status, approval.reason,
        approval.asked_at, asked.call if asked.lasting else None,
    )  # fmt: skip


class FindApproval(Request[ApprovalInfo | None]):
    """The approval of a tool call, if one was asked for."""

    op: ClassVar[str] = "approval.find"
    session: SessionName
    call: Name


def find_approval(core: Core, request: FindApproval) -> ApprovalInfo | None:
    found = core.entities.keyed(Approval, request.session, [request.call]).get(request.call)
    return describe(found) if found else None


class AskApproval(FindApproval):
    """Ask, or find it already asked. Unless `attended` or a page is open, it is denied."""

    op: ClassVar[str] = "approval.ask"
    tool: Name
    summary: Annotated[str, Field(max_length=4 << 20)]
    attended: bool = False


def ask_approval(core: Core, request: AskApproval) -> ApprovalInfo | None:
    core.service(Sessions).check(request.session)
    if (found := find_approval(core, request)) is None:
        id = core.entities.new_id(Approval)
        asked = ApprovalAsked(id, request.session, request.call, request.tool, request.summary)
        found = describe(core.emit(asked))
    if found.status == "pending" and not (request.attended or core.service(Approvals).page_is_open):
        return describe(core.emit(ApprovalDecided(found.id, "denied", NOBODY)))
    return found


@operation("approval.await")
async def await_approval(core: Core, *, approval: Name) -> ApprovalInfo:
    """Wait until an approval is decided."""
    while (found := core.entities.get(Approval, approval)).status == "pending":
        await core.changed(approval)
    return describe(found)


@operation("approval.decide")
def decide_approval(
    core: Core, *, approval: Name, allow: bool, reason: Annotated[str, Field(max_length=2000)] = ""
) -> ApprovalInfo:
    """A person's answer. No tool offers this."""
    found = core.entities.get(Approval, approval)
    if found.status != "pending":
        raise StaleError(f"{found.id} is already {found.status}.")
    the_reason = reason or ("" if allow else "a person said no")
    return describe(
        core.emit(ApprovalDecided(found.id, "allowed" if allow else "denied", the_reason))
    )


@operation("approval.use")
def use_approval(core: Core, *, approval: Name) -> None:
    """Spend an approval, just before its call runs. Each is good once."""
    if (status := core.entities.get(Approval, approval).status) != "allowed":
        raise StaleError(f"{approval} is {status}, so its call cannot run.")
    core.emit(ApprovalUsed(approval))


@operation("approval.list")
def list_approvals(core: Core, *, session: SessionName | None = None) -> list[ApprovalInfo]:
    """The pending approvals of a lineage and its descendants, or of the store; oldest first."""
    pending = [
        describe(each) for each in core.service(Approvals).live() if each.status == "pending"
    ]
    return [each for each in pending if is_within(each.session, session or each.session)]


OPERATIONS = (Operation(FindApproval, find_approval), Operation(AskApproval, ask_approval))
