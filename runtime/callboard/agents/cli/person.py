"""Commands that speak for a person, and so are not for an agent's jobs to run."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import trio
from cyclopts import Parameter

from callboard.agents.approvals.ops import ApprovalInfo, list_approvals
from callboard.agents.conversations.messages import interrupt_agent, send_message
from callboard.agents.conversations.ops import get_agent
from callboard.agents.images import images_of
from callboard.cli import options
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.text import plain, print_json, quoted
from callboard.client.opening import connect, look_at
from callboard.client.runtime import DEFAULT_SESSION, Runtime
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.store import require

if TYPE_CHECKING:
    from callboard.writeback.values import Receipt

Images = Annotated[
    list[str] | None, Parameter(help="A PNG, JPEG, GIF or WebP file to send with it; repeat it.")
]


def approve(
    id: Annotated[
        str | None, Parameter(help="The approval. With none, list those pending.")
    ] = None,
    /,
    *,
    deny: Annotated[bool, Parameter(help="Say no.")] = False,
    reason: Annotated[str, Parameter(help="Why; with --deny, the model reads it.")] = "",
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    async def pending() -> list[ApprovalInfo]:
        async with look_at(store) as runtime:
            return await runtime._client.call(list_approvals(session=session))

    async def decide(id: str) -> "tuple[ApprovalInfo, Receipt | None]":
        async with connect(require(store)) as runtime:
            return await answer(runtime, id, not deny, reason)

    receipt = None
    if id is not None:
        refuse_inside_a_job("Answering an approval")
        if not os.isatty(0):
            raise CallboardError("Answering an approval needs a terminal. Use one, or the page.")
        decided, receipt = trio.run(decide, id)
        approvals = [decided]
    elif deny or reason:
        raise InvalidInputError("Give the approval's id. `callboard approve` lists them.")
    else:
        approvals = trio.run(pending)
    if json:
        print_json(approvals if id is None else approvals[0])
    else:
        print("\n".join(map(_shown, approvals)) or "No approval is pending.")
    if receipt:
        print(outcome_of(receipt), file=sys.stderr if json else sys.stdout)
    return int(receipt is not None and not receipt.persisted)


async def answer(
    runtime: Runtime, id: str, allow: bool, reason: str
) -> "tuple[ApprovalInfo, Receipt | None]":
    """A yes to a plan also waits for its commit."""
    approval = await runtime.approve(id, allow, reason=reason)
    if not allow or approval.plan is None:
        return approval, None
    from callboard.writeback.ops import get_plan

    return approval, await runtime._client.call(get_plan(plan=approval.plan))


def outcome_of(receipt: "Receipt") -> str:
    undo = f" To undo it: {receipt.undo}" * bool(receipt.undo)
    return plain(f"{receipt.plan} {receipt.status}. {receipt.reason}{undo}")


def _shown(approval: ApprovalInfo) -> str:
    head = f"{approval.id} {approval.status}: {approval.tool}, in {approval.session}"
    return f"{plain(head)}\n{quoted(approval.summary)}"


def message(
    text: Annotated[str | None, Parameter(help="It is read when the agent is free.")] = None,
    /,
    *,
    steer: Annotated[bool, Parameter(help="Have it read at the agent's next step.")] = False,
    interrupt: Annotated[bool, Parameter(help="First stop what the agent is doing.")] = False,
    image: Images = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    refuse_inside_a_job("Writing to an agent or interrupting it")
    if (text is None and (steer or image or not interrupt)) or (
        text is not None and not text.strip()
    ):
        raise InvalidInputError("Give the TEXT to send, or only --interrupt.")
    to, images = session or DEFAULT_SESSION, images_of(image or ())

    async def act() -> tuple[object, str]:
        async with connect(require(store)) as runtime:
            call = runtime._client.call
            if text is None:
                busy = await call(interrupt_agent(session=to))
                line = f"Interrupted {to}. Its jobs go on." if busy else f"{to} was not at work."
                return {"session": to, "interrupted": busy}, line
            sent = await call(
                send_message(
                    to=to,
                    text=text,
                    lane="steer" if steer else "queue",
                    interrupt=interrupt,
                    images=images,
                )
            )
            status = (await call(get_agent(session=sent.to))).status
            return sent, f"Sent {sent.id} to {sent.to} ({status.replace('_', ' ')})."

    value, line = trio.run(act)
    if json:
        print_json(value)
    else:
        print(plain(line))
