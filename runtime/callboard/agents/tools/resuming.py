"""A tool call that a crash or a handoff may have cut off, whichever driver made it.

1. One that was waiting for its jobs goes on waiting, and starts nothing.
2. One that may have begun runs again only if its tool is repeatable. The yes that it spent stands.
3. Any other runs now. The policy may have changed meanwhile, but a refusal stands.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from callboard.agents.approvals.ops import (
    ApprovalInfo,
    decide_approval,
    find_approval,
    use_approval,
)
from callboard.agents.conversations.transcript import UNKNOWN
from callboard.agents.policy import Effect, Policy
from callboard.agents.tools.calling import call_tool, drop_question, not_approved, permit
from callboard.agents.tools.holding import held_again
from callboard.agents.tools.tool import Reply, ToolContext
from callboard.kernel.errors import CallboardError, StaleError, StoreError


async def resume_call(
    ctx: ToolContext,
    name: str,
    arguments: Mapping[str, Any] | str,
    policy: Policy,
    call: str,
    *,
    may_have_begun: bool,
    resumable: bool = True,
    held: Callable[[], AbstractContextManager[None]] = nullcontext,
    starting: Callable[[], object] | None = None,
) -> Reply:
    """As `call_tool`. It calls `starting`, to record that, just before the tool runs.

    Without such a record, a call that has spent its yes may have run, whatever its caller thinks.
    """
    has_started = False

    async def start() -> None:
        nonlocal has_started
        await _spend(ctx, name, call)
        has_started = True
        if starting:
            starting()

    if not (may_have_begun or starting) and (approval := await _approval_of(ctx, call)):
        may_have_begun = approval.status == "used"
    if may_have_begun and (waited := await held_again(ctx)):
        reply = waited
    elif may_have_begun and not await _may_run_again(ctx, name, call):
        reply = Reply(UNKNOWN, is_error=True)
    else:
        reply = await call_tool(
            ctx,
            name,
            arguments,
            policy,
            call,
            resumable=resumable,
            held=held,
            starting=start,
            may_be_spent=may_have_begun or starting is not None,
        )
    if not has_started:  # Otherwise no question is open, and a cancel here would lose the reply.
        await _drop_open_question(ctx, call)
    return reply


async def resume_permit(
    ctx: ToolContext, name: str, effect: Effect, policy: Policy, call: str, *, may_be_spent: bool
) -> None:
    """As `permit`, for a tool that its driver runs, and may have asked about before."""
    try:
        await permit(ctx, name, lambda: effect, policy, call, may_be_spent=may_be_spent)
    except StoreError:
        raise
    except CallboardError:
        await _drop_open_question(ctx, call)
        raise
    await _spend(ctx, name, call)


def _approval_of(ctx: ToolContext, call: str) -> Awaitable[ApprovalInfo | None]:
    return ctx.client.call(find_approval(session=ctx.session, call=call))


async def _may_run_again(ctx: ToolContext, name: str, call: str) -> bool:
    """Yes if that is safe, or if it never began because its approval was never spent."""
    if (tool := ctx.tools.get(name)) and tool.repeatable:
        return True
    approval = await _approval_of(ctx, call)
    return approval is not None and approval.status != "used"


async def _drop_open_question(ctx: ToolContext, call: str) -> None:
    """Under other permissions or tools, it may have ended without asking."""
    approval = await _approval_of(ctx, call)
    if approval and approval.status == "pending" and not ctx.is_handing_off:
        await drop_question(ctx, approval)


async def _spend(ctx: ToolContext, name: str, call: str) -> None:
    """It may be about to run without asking. Left unspent, its approval would say it never did."""
    approval = await _approval_of(ctx, call)
    if approval is None or approval.status == "used":
        return
    if approval.status in ("denied", "withdrawn"):
        raise not_approved(name, approval)
    if approval.status == "pending":
        reason = "the policy allows it without asking"
        with suppress(StaleError):
            await ctx.client.call(decide_approval(approval=approval.id, allow=True, reason=reason))
    await ctx.client.call(use_approval(approval=approval.id))
