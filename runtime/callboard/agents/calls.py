"""The tool calls of one message. Each result is saved as it comes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import trio
from attrs import evolve

from callboard.agents.conversations.stopping import order_calls
from callboard.agents.conversations.values import Message, ToolCall
from callboard.agents.driver import DriverContext
from callboard.agents.in_a_tool import awaited_by
from callboard.agents.tools.calling import call_tool
from callboard.agents.tools.resuming import resume_call
from callboard.agents.tools.tool import Reply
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
        hold_s = _HOLD_S if is_last else None
        ctx = evolve(self._tools, call_id=call.id, hold_s=hold_s, brings_news=True)
        name = hash_of([*self._origin, call.id, call.name, call.arguments])
        policy = self._context.agent.policy
        with awaited_by(self._tools.session):
            if call.id in self._context.blanked:
                reply = Reply(_HELD_A_SECRET, is_error=True)
            else:
                resume = partial(resume_call, may_have_begun=is_first)
                run = resume if self._resuming else call_tool
                reply = await run(ctx, call.name, call.arguments, policy, name, held=asking)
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
