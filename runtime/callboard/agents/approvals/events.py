from typing import Literal

from attrs import frozen

from callboard.kernel.events import Event


@frozen
class ApprovalAsked(Event):
    tag = "approval.asked"
    lineage: str
    call: str
    """Names one tool call with its arguments; or, if it is lasting, a plan."""
    tool: str
    summary: str
    """All that the call would do. It is never cut, since it is what a person agrees to."""
    lasting: bool = False
    """No call is held open for it, so it stands after its agent has answered or stopped."""
    call_id: str = ""
    """The id that the transcript has for its call, if that is known."""
    effect: str | None = None
    """The kind of its `Effect`, if that is known."""
    session: str | None = None
    """The session that asked, if one that succeeds it may have the answer."""


@frozen
class ApprovalDecided(Event):
    tag = "approval.decided"
    status: Literal["allowed", "denied", "withdrawn"]
    reason: str = ""


@frozen
class ApprovalUsed(Event):
    """The call is about to run, so after a crash its outcome is unknown."""

    tag = "approval.used"
