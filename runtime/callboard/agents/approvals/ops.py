from typing import Annotated, ClassVar

from attrs import frozen
from pydantic import Field

from callboard.agents.approvals.events import ApprovalAsked, ApprovalDecided, ApprovalUsed
from callboard.agents.approvals.service import Approvals
from callboard.agents.approvals.state import Approval, ApprovalStatus
from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.feature import Feature
from callboard.kernel.operations import Name, Operation, Request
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


class AwaitApproval(Request[ApprovalInfo]):
    """Wait until an approval is decided."""

    op: ClassVar[str] = "approval.await"
    approval: Name


async def await_approval(core: Core, request: AwaitApproval) -> ApprovalInfo:
    while (approval := core.entities.get(Approval, request.approval)).status == "pending":
        await core.changed(request.approval)
    return describe(approval)


class DecideApproval(Request[ApprovalInfo]):
    """A person's answer. No tool offers this."""

    op: ClassVar[str] = "approval.decide"
    approval: Name
    allow: bool
    reason: Annotated[str, Field(max_length=2000)] = ""


def decide_approval(core: Core, request: DecideApproval) -> ApprovalInfo:
    approval = core.entities.get(Approval, request.approval)
    if approval.status != "pending":
        raise StaleError(f"{approval.id} is already {approval.status}.")
    reason = request.reason or ("" if request.allow else "a person said no")
    return describe(
        core.emit(ApprovalDecided(approval.id, "allowed" if request.allow else "denied", reason))
    )


class UseApproval(Request[None]):
    """Spend an approval, just before its call runs. Each is good once."""

    op: ClassVar[str] = "approval.use"
    approval: Name


def use_approval(core: Core, request: UseApproval) -> None:
    if (status := core.entities.get(Approval, request.approval).status) != "allowed":
        raise StaleError(f"{request.approval} is {status}, so its call cannot run.")
    core.emit(ApprovalUsed(request.approval))


class ListApprovals(Request[list[ApprovalInfo]]):
    """The pending approvals of a lineage and its descendants, or of the store; oldest first."""

    op: ClassVar[str] = "approval.list"
    session: SessionName | None = None


def list_approvals(core: Core, request: ListApprovals) -> list[ApprovalInfo]:
    pending = [
        describe(each) for each in core.service(Approvals).live() if each.status == "pending"
    ]
    return [each for each in pending if is_within(each.session, request.session or each.session)]


APPROVALS = Feature(
    entities=(Approval,),
    operations=(
        Operation(FindApproval, find_approval),
        Operation(AskApproval, ask_approval),
        Operation(AwaitApproval, await_approval),
        Operation(DecideApproval, decide_approval),
        Operation(UseApproval, use_approval),
        Operation(ListApprovals, list_approvals),
    ),
    services=(Approvals,),
)
