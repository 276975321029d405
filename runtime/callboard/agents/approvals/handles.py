"""The part of a runtime's handle that answers approvals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from callboard.client.parts import RuntimePart

if TYPE_CHECKING:
    from callboard.agents.approvals.ops import ApprovalInfo


class Approves(RuntimePart):
    async def approve(self, id: str, allow: bool = True, *, reason: str = "") -> ApprovalInfo:
        """Answer a pending approval, as a person.

        The answer is saved when this returns. A cancelled call may still have given it.

        Args:
            id: The approval's id.
            allow: Whether the tool call may go ahead.
            reason: What the model is told.

        Raises:
            NotFoundError: There is no such approval.
            StaleError: It is no longer pending.
        """
        from callboard.agents.approvals.ops import decide_approval

        return await self._client.call(decide_approval(approval=id, allow=allow, reason=reason))
