"""One tool call, from its raw arguments to its reply. Whatever goes wrong is told to the model."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from attrs import evolve
from pydantic import BaseModel, ValidationError

from callboard.agent.policy import Effect, Policy
from callboard.agent.tools.tool import REPLY_BYTES, Caller, Reply, Tool
from callboard.approvals.ops import (
    ApprovalInfo,
    AskApproval,
    AwaitApproval,
    DecideApproval,
    UseApproval,
)
from callboard.kernel.errors import CallboardError, InvalidInputError, StaleError, StoreError
from callboard.kernel.operations import explain
from callboard.kernel.scopes import open_background


async def call_tool(
    caller: Caller, name: str, arguments: Mapping[str, Any] | str, policy: Policy | None, call: str
) -> Reply:
    """`call` names this call for its approval. A store that fails is not the model's to mend."""
    try:
        if (tool := caller.tools.get(name)) is None:
            raise InvalidInputError(
                f"There is no tool {name!r}. The tools are: {', '.join(caller.tools)}."
            )
        parsed = _parse(tool, arguments)
        if policy:
            await _permit(
                caller, tool, tool.effect(caller, parsed) if tool.effect else None, policy, call
            )
        reply = await tool.run(caller, parsed)
    except StoreError:
        raise
    except CallboardError as error:
        reply = Reply(str(error), {"error": error.code}, is_error=True)
    return evolve(reply, text=_bounded(caller.redact(reply.text)) or "(nothing)")


def _parse(tool: Tool[Any], arguments: Mapping[str, Any] | str) -> BaseModel:
    try:
        given = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(
            f"The arguments of {tool.name} are not valid JSON: {error}. "
            "Call it again with one JSON object."
        ) from None
    if not isinstance(given, Mapping):
        raise InvalidInputError(f"The arguments of {tool.name} must be a JSON object.")
    fields = tool.arguments.model_fields
    # Some models send null for each argument that they mean to leave out.
    given = {
        k: v
        for k, v in given.items()
        if v is not None or k not in fields or fields[k].is_required()
    }
    try:
        parsed: BaseModel = tool.arguments.model_validate(given)
    except ValidationError as error:
        names = ", ".join(name + "?" * (not field.is_required()) for name, field in fields.items())
        raise InvalidInputError(
            f"{explain(f'arguments for {tool.name}', error)} It takes ({names})."
        ) from None
    return parsed


async def _permit(
    caller: Caller, tool: Tool[Any], effect: Effect | None, policy: Policy, call: str
) -> None:
    verdict = policy.judge(tool.name, effect)
    if verdict == "refuse":
        raise CallboardError(f"{tool.name} was refused: this session is read-only.")
    if verdict == "run" or effect is None:
        return
    summary, attended = caller.redact(effect.summary), policy.ask is not None or policy.wait
    asking = AskApproval(
        session=caller.session, call=call, tool=tool.name, summary=summary, attended=attended
    )
    approval = await caller.call(asking)
    assert approval
    if approval.status == "pending":
        async with open_background() as nursery:
            if policy.ask:
                nursery.start_soon(_put_to_a_person, caller, policy, approval)
            approval = await caller.call(AwaitApproval(approval=approval.id))
    if approval.status != "allowed":
        raise CallboardError(f"{tool.name} was not approved, and did not run: {approval.reason}.")
    await caller.call(UseApproval(approval=approval.id))


async def _put_to_a_person(caller: Caller, policy: Policy, approval: ApprovalInfo) -> None:
    assert policy.ask
    allow = await caller.invoke(policy.ask, approval) is True
    with suppress(StaleError):  # The page was quicker.
        await caller.call(DecideApproval(approval=approval.id, allow=allow))


def _bounded(text: str) -> str:
    if len(data := text.encode()) <= REPLY_BYTES:
        return text
    head, tail = (
        part.decode(errors="ignore") for part in (data[: REPLY_BYTES - 2100], data[-2000:])
    )
    return f"{head}\n[... {len(data) - REPLY_BYTES + 100:,} bytes left out ...]\n{tail}"
