"""One tool call, from its raw arguments to its reply. Whatever goes wrong is told to the model."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

import trio
from attrs import evolve

from callboard.agents.approvals.ops import (
    ApprovalInfo,
    ask_approval,
    await_approval,
    decide_approval,
    use_approval,
)
from callboard.agents.policy import Effect, Policy
from callboard.agents.tools.arguments import parse
from callboard.agents.tools.tool import REPLY_BYTES, Foreseen, Reply, ToolContext
from callboard.client.client import clean_up
from callboard.kernel.errors import CallboardError, InvalidInputError, StaleError, StoreError
from callboard.kernel.scopes import open_background


class MustStopError(CallboardError):
    """A handoff cannot wait for a person. The approval stands, for the successor's same call."""


async def call_tool(
    ctx: ToolContext,
    name: str,
    arguments: Mapping[str, Any] | str,
    policy: Policy | None,
    call: str,
    *,
    resumable: bool = True,
    held: Callable[[], AbstractContextManager[None]] = nullcontext,
    starting: Callable[[], Awaitable[None]] | None = None,
    may_be_spent: bool = False,
) -> Reply:
    """`call` names this call for its approval, which outlasts a cancel if it is `resumable`.

    It waits for a person inside `held`, and awaits `starting` just before the tool runs. A store
    that fails is not the model's to mend, so that is raised.
    """
    try:
        if (tool := ctx.tools.get(name)) is None:
            raise InvalidInputError(
                f"There is no tool {name!r}. The tools are: {', '.join(ctx.tools)}."
            )
        parsed = parse(ctx, tool, arguments)
        if policy is None and tool.set == "files":  # Trust does not reach to an authority file.
            policy = Policy("full")
        if policy and tool.effect:
            foresee = partial(tool.effect, ctx, parsed)
            await permit(ctx, name, foresee, policy, call, resumable, held, may_be_spent)
        if starting:
            await starting()
        reply = await tool.run(ctx, parsed)
    except StoreError:
        raise
    except CallboardError as error:
        reply = Reply(str(error), {"error": error.code}, is_error=True)
    text = ctx.redact(reply.text)
    with trio.CancelScope(shield=True):  # The call is made, so its reply must not be lost.
        text = await ctx.show(text if reply.whole else _bounded(text))
    return evolve(reply, text=text or ("(see the image)" if reply.images else "(nothing)"))


async def permit(
    ctx: ToolContext,
    tool: str,
    foresee: Callable[[], Foreseen],
    policy: Policy,
    call: str,
    resumable: bool = True,
    held: Callable[[], AbstractContextManager[None]] = nullcontext,
    may_be_spent: bool = False,
) -> None:
    """Raises CallboardError unless the policy, or a person, lets the call have its effect.

    With `may_be_spent`, a yes that this same call spent before a crash still stands. The caller
    must know that the effect will not happen twice.
    """
    if (effect := await _effect_of(foresee)) is None:
        return
    verdict = policy.judge(tool, effect)
    if verdict == "refuse":
        raise CallboardError(f"{tool} was refused: this session is read-only.")
    if verdict == "run":
        return
    summary, attended = ctx.redact(effect.summary), policy.ask is not None or policy.wait
    wanted = ctx.handoff_wanted
    asking = ask_approval(
        session=ctx.session,
        call=call,
        call_id=ctx.call_id,
        tool=tool,
        summary=summary,
        attended=attended,
        effect=effect.kind,
        heritable=wanted is not None,
    )
    approval = await ctx.client.call(asking, shield="once_sent")
    # One that is spent from here on was inherited, and another call has taken it.
    is_its_own = may_be_spent and approval.status == "used"
    try:
        if approval.status == "pending":
            async with open_background() as nursery:
                if policy.ask:
                    nursery.start_soon(_put_to_a_person, ctx, policy, approval)
                if wanted is not None:
                    nursery.start_soon(_cancel_when, wanted, nursery.cancel_scope)
                with held():
                    approval = await ctx.client.call(await_approval(approval=approval.id))
    finally:
        if approval.status == "pending" and not (resumable or ctx.is_handing_off):
            await drop_question(ctx, approval)
    if approval.status == "pending":
        raise MustStopError(f"{tool} did not run: {approval.id} is still pending. Call it again.")
    if approval.status == "allowed":
        await ctx.client.call(use_approval(approval=approval.id))
    elif approval.status != "used":
        raise not_approved(tool, approval)
    elif not is_its_own:
        raise CallboardError(
            f"{tool} has already used its approval, and may have run. Check before you repeat it."
        )
    # Meanwhile a link may have moved, or the agent have been resumed in another folder.
    effect = await _effect_of(foresee)
    if effect is None or ctx.redact(effect.summary) != approval.summary:
        raise CallboardError(
            f"{tool} did not run: it would no longer do what was approved. Call it again."
        )


def not_approved(tool: str, approval: ApprovalInfo) -> CallboardError:
    return CallboardError(f"{tool} was not approved, and did not run: {approval.reason}.")


async def drop_question(ctx: ToolContext, approval: ApprovalInfo) -> None:
    ending = decide_approval(approval=approval.id, allow=False, reason="its call has ended")
    await clean_up(ctx.client, ending)


async def _cancel_when(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()


async def _effect_of(foresee: Callable[[], Foreseen]) -> Effect | None:
    foreseen = foresee()
    return foreseen if foreseen is None or isinstance(foreseen, Effect) else await foreseen


async def _put_to_a_person(ctx: ToolContext, policy: Policy, approval: ApprovalInfo) -> None:
    assert policy.ask
    allow = await ctx.invoke(policy.ask, approval) is True
    with suppress(StaleError):  # The page was quicker.
        await ctx.client.call(decide_approval(approval=approval.id, allow=allow))


def _bounded(text: str) -> str:
    if len(data := text.encode()) <= REPLY_BYTES:
        return text
    head, tail = (
        part.decode(errors="ignore") for part in (data[: REPLY_BYTES - 2100], data[-2000:])
    )
    return f"{head}\n[... {len(data) - REPLY_BYTES + 100:,} bytes left out ...]\n{tail}"
