from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.agents.approvals.events import ApprovalAsked, ApprovalDecided, ApprovalUsed
from callboard.agents.approvals.service import Approvals
from callboard.agents.approvals.state import Approval, ApprovalStatus
from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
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
    effect: str | None = None
    """For a tool call: `command`, `write`, or `authority` for a change to what is granted."""


def describe(approval: Approval) -> ApprovalInfo:
    asked = approval.asked
    return ApprovalInfo(
        id=approval.id,
        session=asked.lineage,
        tool=asked.tool,
        summary=asked.summary,
        status=approval.status,
        reason=approval.reason,
        asked_at=approval.asked_at,
        plan=asked.call if asked.lasting else None,
        effect=asked.effect,
    )


@operation("approval.find", reads=True)
def find_approval(core: Core, *, session: SessionName, call: Name) -> ApprovalInfo | None:
    """The approval of a tool call, if one was asked for."""
    approval = core.entities.keyed(Approval, session, [call]).get(call)
    return describe(approval) if approval else None


@operation("approval.ask")
def ask_approval(
    core: Core,
    *,
    session: SessionName,
    call: Name,
    tool: Name,
    summary: Annotated[str, Field(max_length=4 << 20)],
    attended: bool = False,
    call_id: str = "",
    effect: Name | None = None,
    heritable: bool = False,
) -> ApprovalInfo:
    """Ask, or find it already asked. Unless `attended` or a page is open, it is denied.

    Args:
        heritable: The question passes along a chain, to a successor's call that would do the same.
    """
    core.service(Sessions).check(session)
    head = core.service(Sessions).get(session).head if heritable else None
    approval = find_approval.function(core, session=session, call=call)
    if head and not approval:
        approval = _inherited(core, session, head, summary)
    if approval is None:
        id = core.entities.new_id(Approval)
        asked = ApprovalAsked(id, session, call, tool, summary, False, call_id, effect, head)
        approval = describe(core.emit(asked))
    if approval.status == "pending" and not (attended or core.service(Approvals).page_is_open):
        return describe(core.emit(ApprovalDecided(approval.id, "denied", NOBODY)))
    return approval


def _inherited(core: Core, lineage: str, head: str, summary: str) -> ApprovalInfo | None:
    for approval in core.service(Approvals).of(lineage):
        if approval.asked.session not in (None, head) and approval.asked.summary == summary:
            return describe(approval)
    return None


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
    if (status := core.entities.get(Approval, approval).status) != "pending":
        raise StaleError(f"{approval} is already {status}.")
    reason = reason or ("" if allow else "a person said no")
    return describe(core.emit(ApprovalDecided(approval, "allowed" if allow else "denied", reason)))


@operation("approval.use")
def use_approval(core: Core, *, approval: Name) -> None:
    """Spend an approval, just before its call runs. Each is good once."""
    if (status := core.entities.get(Approval, approval).status) != "allowed":
        raise StaleError(f"{approval} is {status}, so its call cannot run.")
    core.emit(ApprovalUsed(approval))


@method(
    "Session.approvals", doc="Those pending in this session and below it. `rt.approve` answers one."
)
@operation("approval.list", reads=True)
def list_approvals(core: Core, *, session: SessionName | None = None) -> list[ApprovalInfo]:
    """The pending approvals of a lineage and its descendants, or of the store; oldest first."""
    pending = [
        describe(each) for each in core.service(Approvals).live() if each.status == "pending"
    ]
    return [each for each in pending if is_within(each.session, session or each.session)]


@operation("approval.page_is_open", reads=True)
def is_page_open(core: Core) -> bool:
    """Whether a page is open, where a person would see that an agent needs them."""
    return core.service(Approvals).page_is_open
