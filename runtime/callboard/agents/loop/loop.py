"""The agent loop. It keeps nothing that the journal does not: kill it anywhere, and it resumes.

Each turn asks the owner for the next move. To reply is one model call, whose message is saved
before any of its calls run; each result is saved as it comes. To sleep costs nothing.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import trio

from callboard.agents.agent import Agent, Happening
from callboard.agents.answers import AnswerType
from callboard.agents.approvals.ops import FindApproval, decide_approval
from callboard.agents.conversations.leases import Lease
from callboard.agents.conversations.ops import read_transcript
from callboard.agents.conversations.steps import GO_ON, AwaitInterrupt, NextStep, Sleep, Step
from callboard.agents.conversations.transcript import UNKNOWN
from callboard.agents.conversations.values import Message, ToolCall
from callboard.agents.in_a_tool import awaited_by
from callboard.agents.loop.batch import Batch
from callboard.agents.loop.completing import Completer
from callboard.agents.loop.history import History
from callboard.agents.slots import Slot
from callboard.agents.tools.calling import call_tool
from callboard.agents.tools.tool import Reply, ToolContext
from callboard.handoff.context import Context
from callboard.handoff.deciding import await_wanted
from callboard.handoff.planning import CARRY_ON
from callboard.kernel.errors import BudgetError, CallboardError, StaleError
from callboard.kernel.scopes import open_background, open_nursery
from callboard.waits.plan import hash_of

_MOST_PARTS = 20
_HELD_A_SECRET = (
    "This call did not run, because its arguments held a secret. Leave it out; a command can "
    "read it from its environment variable."
)


class AgentInterruptedError(CallboardError):
    """A person or a parent stopped the agent. Its transcript is whole, and its jobs go on."""


class Loop:
    def __init__(
        self,
        agent: Agent,
        ctx: ToolContext,
        lease: Lease,
        slot: Slot,
        completer: Completer,
        answer: AnswerType | None,
        context: Context,
        steps: Iterator[int],
        history: History,
    ) -> None:
        self._agent, self._ctx, self._slot, self._completer = agent, ctx, slot, completer
        self._session, self._epoch = ctx.session, lease.epoch
        self._history, self._messages = history, history.messages
        self._blanked: set[str] = set()  # Calls whose arguments held a secret.
        self._answer, self._context, self._steps = answer, context, steps
        self._parts = 0  # Replies in a row that the output limit has cut off.

    async def run(self) -> str:
        """Returns the agent's final text, or raises HandedOffError for a successor to go on."""
        await self._catch_up()
        cut_off, wanted = _unanswered(self._messages), False
        while True:
            step, cut_off = await self._work(cut_off, wanted) or await self._next_step(), []
            if step.move == "finish":
                return step.detail
            if step.move == "interrupted":
                raise AgentInterruptedError(
                    f"The agent in {self._session} was stopped: {step.detail}."
                )
            self._tell("asleep", step.detail)
            async with self._slot.given_up():
                wanted = await self._sleep()

    async def _sleep(self) -> bool:
        """Sleep is a safe point too. Returns whether it ended because a handoff is asked for."""
        wanted = False
        async with open_background() as nursery:

            async def until_wanted() -> None:
                nonlocal wanted
                await self._ctx.client.call(await_wanted(session=self._session))
                wanted = True
                nursery.cancel_scope.cancel()

            nursery.start_soon(until_wanted)
            await self._ctx.client.call(Sleep(session=self._session, epoch=self._epoch))
        return wanted

    async def _hand_off(self) -> None:
        await self._catch_up()
        await self._context.hand_off(self._messages, "it was asked for")

    async def _work(self, cut_off: list[ToolCall], wanted: bool) -> Step | None:
        """Take turns until there is no reply to make. Returns None if it is interrupted."""
        async with open_background() as nursery:
            nursery.start_soon(self._stop_when_interrupted, nursery.cancel_scope)
            if wanted:
                await self._hand_off()
            await self._run_calls(cut_off, resuming=True)
            while (step := await self._next_step()).move == "reply":
                await self._run_calls(await self._reply(step))
            return step
        return None

    async def _reply(self, step: Step) -> list[ToolCall]:
        if next(self._steps) > self._agent.max_steps:
            raise BudgetError(
                f"The agent has taken its {self._agent.max_steps:,} steps. Run it again to go on."
            )
        if self._parts == _MOST_PARTS:
            raise BudgetError(
                f"The output limit has cut off {_MOST_PARTS} replies in a row. Raise the model's "
                "max_output, or run the agent again to go on."
            )
        completion = await self._context.complete(self._messages, step)
        if completion is None:  # It has been paused, or its prompt must be made shorter.
            return []
        said = [self._tidy(completion.message)]
        self._parts = self._parts + 1 if completion.stop == "length" and not said[0].calls else 0
        if self._parts:
            said.append(Message("user", GO_ON, sender="runtime"))
        elif not said[0].calls and self._context.expects_a_plan(self._messages):
            said.append(CARRY_ON)
        if not await self._completer.record(said, completion.usage):
            return []
        self._add(said)
        return list(said[0].calls)

    async def _run_calls(self, calls: list[ToolCall], *, resuming: bool = False) -> None:
        if not calls:
            return
        position = next(n for n in reversed(range(len(self._messages))) if self._messages[n].calls)

        lanes = self._lanes(calls)
        origin, batch = self._context.origin_of(position), Batch(len(lanes))

        async def run(lane: list[ToolCall]) -> None:
            for call in lane:  # Each waits for the last one's result, so only the first had begun.
                await answer(call, may_have_begun=resuming and call is lane[0])
            batch.finish_one()

        async def answer(call: ToolCall, *, may_have_begun: bool) -> None:
            name = hash_of([*origin, call.id, call.name, call.arguments])
            policy = self._agent.policy
            if may_have_begun and not await self._may_run_again(call, name):
                reply = Reply(UNKNOWN, is_error=True)
            elif call.id in self._blanked:
                reply = Reply(_HELD_A_SECRET, is_error=True)
            else:
                with awaited_by(self._ctx.session):
                    reply = await call_tool(
                        self._ctx, call.name, call.arguments, policy, name, held=batch.held
                    )
            if resuming:
                await self._drop_approval(name)
            result = Message(
                "tool",
                reply.text,
                call_id=call.id,
                is_error=reply.is_error,
                parks=reply.parks,
                file=reply.file,
            )
            await self._completer.record([result])

        async with open_background() as watching:
            watching.start_soon(self._stop_for_a_handoff, batch, watching.cancel_scope)
            async with open_nursery() as nursery:
                for lane in lanes:
                    nursery.start_soon(run, lane)
            return
        await trio.lowlevel.checkpoint_if_cancelled()
        await self._hand_off()

    def _lanes(self, calls: list[ToolCall]) -> list[list[ToolCall]]:
        """A model that writes a file and then runs it means that order. Plain functions overlap."""
        lanes: dict[str | None, list[ToolCall]] = {}
        for call in calls:
            tool = self._ctx.tools.get(call.name)
            in_order = tool and (tool.set or tool.effect)
            lanes.setdefault(None if in_order else call.id, []).append(call)
        return list(lanes.values())

    async def _stop_for_a_handoff(self, batch: Batch, calls: trio.CancelScope) -> None:
        """A person may take hours, so waiting for one is a safe point too."""
        await batch.until_all_are_held()
        await self._ctx.client.call(await_wanted(session=self._session))
        await batch.until_all_are_held()
        calls.cancel()

    async def _drop_approval(self, name: str) -> None:
        """Under other permissions or tools, a resumed call may have ended without asking."""
        approval = await self._ctx.client.call(FindApproval(session=self._session, call=name))
        if approval and approval.status == "pending":
            with suppress(StaleError):
                await self._ctx.client.call(
                    decide_approval(approval=approval.id, allow=False, reason="its call has ended")
                )

    async def _may_run_again(self, call: ToolCall, name: str) -> bool:
        """Yes if that is safe, or if it never began because its approval was never spent."""
        if (tool := self._ctx.tools.get(call.name)) is None or tool.repeatable:
            return True
        approval = await self._ctx.client.call(FindApproval(session=self._session, call=name))
        return approval is not None and approval.status != "used"

    def _tidy(self, message: Message) -> Message:
        """Providers leave out ids and repeat them, and then refuse a transcript that does so."""
        calls, redact, taken = [], self._ctx.redact, set[str]()
        for call in message.calls:
            is_usable = call.id and not (call.id in taken or call.id in self._history.call_ids)
            id = redact(call.id) if is_usable else f"call_{os.urandom(8).hex()}"
            taken.add(id)
            calls.append(ToolCall(id, redact(call.name) or "unnamed", redact(call.arguments)))
            if calls[-1].arguments != call.arguments:
                self._blanked.add(id)
        # A provider takes its reasoning back whole or not at all.
        native = message.native if message.native == redact(message.native or "") else None
        return Message("assistant", redact(message.text), tuple(calls), native=native)

    async def _next_step(self) -> Step:
        """A typed answer is checked while its request is open, so a correction is resumed too."""
        step = await self._ask_owner(draft=self._answer is not None)
        if self._answer is None or step.move != "finish":
            return step
        if objection := self._answer.objection(step.detail):
            await self._completer.record([Message("user", objection, sender="runtime")])
        return await self._ask_owner(draft=False)

    # Keeping up with the journal

    async def _ask_owner(self, *, draft: bool) -> Step:
        asking = NextStep(
            session=self._session,
            epoch=self._epoch,
            have=len(self._messages),
            card=self._agent.card,
            draft=draft,
        )
        step = await self._ctx.client.call(asking)
        self._add(step.messages)
        if len(self._messages) < step.length:
            await self._catch_up()
        return step

    async def _catch_up(self) -> None:
        while page := await self._ctx.client.call(
            read_transcript(session=self._session, start=len(self._messages))
        ):
            self._history.extend(page)

    def _add(self, messages: list[Message]) -> None:
        self._history.extend(messages)
        for message in messages:
            self._tell("message", message.text, message)

    async def _stop_when_interrupted(self, work: trio.CancelScope) -> None:
        await self._ctx.client.call(AwaitInterrupt(session=self._session, epoch=self._epoch))
        work.cancel()

    def _tell(
        self, kind: Literal["message", "asleep"], text: str, message: Message | None = None
    ) -> None:
        if self._agent.observe:
            self._agent.observe(Happening(self._session, kind, text, message))


def _unanswered(messages: list[Message]) -> list[ToolCall]:
    answered = set()
    for message in reversed(messages):
        if message.role != "tool":
            return [call for call in message.calls if call.id not in answered]
        answered.add(message.call_id)
    return []
