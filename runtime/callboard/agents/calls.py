"""The tool calls of one message. Each result is saved as it comes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

import trio
from attrs import evolve

from callboard.agents.approvals.ops import decide_approval, find_approval, use_approval
from callboard.agents.conversations.stopping import order_calls
from callboard.agents.conversations.transcript import UNKNOWN
from callboard.agents.conversations.values import Message, ToolCall
from callboard.agents.driver import DrivenModel, DriverContext
from callboard.agents.in_a_tool import awaited_by
from callboard.agents.tools.calling import call_tool
from callboard.agents.tools.holding import held_again
from callboard.agents.tools.tool import Reply
from callboard.kernel.errors import StaleError
from callboard.kernel.scopes import open_nursery
from callboard.waits.plan import hash_of

_HOLD_S = 10.0
"""After this, a call that waits for jobs parks, so that mail and a handoff can reach the agent."""
_HELD_A_SECRET = (
    "This call did not run, because its arguments held a secret. Leave it out; a command can "
    "read it from its environment variable."
)


class ToolCalls:
    """`origin` is where the message was first said, by which its approvals are found."""

    def __init__(self, context: DriverContext, origin: tuple[str, int], *, resuming: bool) -> None:
        self._context, self._tools = context, context.tools
        self._origin, self._resuming = origin, resuming
        self._lanes = self._in_lanes(context.history.unanswered())
        self._unfinished, self._awaiting_approval = len(self._lanes), 0
        self._stopping, self._scope = False, trio.CancelScope()

    async def run(self) -> bool:
        """False if they were stopped."""
        with self._scope:
            async with open_nursery() as nursery:
                for lane in self._lanes:
                    nursery.start_soon(self._run_lane, lane)
        return not self._scope.cancelled_caught

    def stop_when_safe(self) -> None:
        """A person may take hours, and while all that remain await one, nothing is half done."""
        self._stopping = True
        self._stop_if_safe()

    def _stop_if_safe(self) -> None:
        if self._stopping and 0 < self._awaiting_approval == self._unfinished:
            self._scope.cancel()

    @contextmanager
    def _held(self) -> Iterator[None]:
        self._awaiting_approval += 1
        self._stop_if_safe()
        try:
            yield
        finally:
            self._awaiting_approval -= 1

    def _in_lanes(self, calls: list[ToolCall]) -> list[list[ToolCall]]:
        """A model that writes a file and then runs it means that order. Plain functions overlap."""
        lanes: dict[str | None, list[ToolCall]] = {}
        for call in calls:
            tool = self._tools.tools.get(call.name)
            in_order = tool and (tool.set or tool.effect)
            lanes.setdefault(None if in_order else call.id, []).append(call)
        return list(lanes.values())

    async def _run_lane(self, lane: list[ToolCall]) -> None:
        if len(lane) > 1:
            ids = [call.id for call in lane]
            await self._tools.client.call(order_calls(session=self._tools.session, calls=ids))
        for call in lane:  # Each waits for the last one's result, so only the first had begun.
            result = await self.run_one(
                call, self._held, is_first=call is lane[0], is_last=call is lane[-1]
            )
            if not await self._context.save([result]):
                break  # An interrupt has told the model that the rest did not run.
        self._unfinished -= 1
        self._stop_if_safe()

    async def run_one(
        self,
        call: ToolCall,
        asking: Callable[[], AbstractContextManager[None]],
        *,
        is_first: bool = True,
        is_last: bool,
    ) -> Message:
        """The result of one of several calls that run in order. It is not yet saved.

        It waits for a person inside `asking`.
        """
        # A call that parked would let those after it run before its jobs had ended.
        hold_s, may_have_begun = _HOLD_S if is_last else None, self._resuming and is_first
        ctx = evolve(self._tools, call_id=call.id, hold_s=hold_s, brings_news=True)
        name = hash_of([*self._origin, call.id, call.name, call.arguments])
        policy = self._context.agent.policy
        if may_have_begun and (held := await held_again(ctx, call.id)):
            reply = held
        elif may_have_begun and not await self._may_run_again(call, name):
            reply = Reply(UNKNOWN, is_error=True)
        elif call.id in self._context.blanked:
            reply = Reply(_HELD_A_SECRET, is_error=True)
        else:
            with awaited_by(self._tools.session):
                reply = await call_tool(
                    ctx,
                    call.name,
                    call.arguments,
                    policy,
                    name,
                    held=asking,
                    starting=partial(self._spend_approval, name) if self._resuming else None,
                )
        if self._resuming:
            await self._drop_approval(name)
        agents_md = self._context.agents_md
        guidance = agents_md.on_the_way_to(reply.file[1]) if agents_md and reply.file else []
        return Message(
            "tool",
            "\n\n".join([reply.text, *guidance]),
            call_id=call.id,
            is_error=reply.is_error,
            parks=reply.parks,
            file=reply.file,
            images=reply.images,
            failed_job=reply.failed_job,
        )

    async def _may_run_again(self, call: ToolCall, name: str) -> bool:
        """Yes if that is safe, or if it never began because its approval was never spent."""
        if (tool := self._tools.tools.get(call.name)) is None:  # Another driver may have run it.
            return not isinstance(self._context.agent.model, DrivenModel)
        if tool.repeatable:
            return True
        finding = find_approval(session=self._tools.session, call=name)
        approval = await self._tools.client.call(finding)
        return approval is not None and approval.status != "used"

    async def _spend_approval(self, name: str) -> None:
        """A resumed call may run without asking. Left open, its question would say it never did."""
        client = self._tools.client
        approval = await client.call(find_approval(session=self._tools.session, call=name))
        if approval and approval.status == "pending":
            reason = "the policy allows it without asking"
            with suppress(StaleError):
                await client.call(decide_approval(approval=approval.id, allow=True, reason=reason))
        if approval and approval.status in ("pending", "allowed"):
            await client.call(use_approval(approval=approval.id))

    async def _drop_approval(self, name: str) -> None:
        """Under other permissions or tools, a resumed call may have ended without asking."""
        client = self._tools.client
        approval = await client.call(find_approval(session=self._tools.session, call=name))
        if approval and approval.status == "pending":
            with suppress(StaleError):
                await client.call(
                    decide_approval(approval=approval.id, allow=False, reason="its call has ended")
                )
