"""An agent's turns, under any driver. It keeps nothing that the journal does not.

Before each turn it asks the owner for the next move, and the handoff actor for the context. The
driver's message is saved before any of its calls run. So kill it anywhere, and it resumes.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

import trio
from attrs import evolve

from callboard.agents.accounts.ops import choose_account
from callboard.agents.agent import Agent
from callboard.agents.answers import AnswerType
from callboard.agents.approvals.ops import is_page_open
from callboard.agents.blame import user_code
from callboard.agents.calls import ToolCalls
from callboard.agents.conversations.service import HandoffState
from callboard.agents.conversations.steps import Step, can_pay, next_step
from callboard.agents.conversations.values import Message
from callboard.agents.driver import Driver, DriverContext, Turn
from callboard.agents.loop import driver_for
from callboard.agents.models.model import ContextTooLongError, Model, RateLimitedError
from callboard.agents.repeats import Repeat, Repeats, StuckError
from callboard.agents.slots import Slot
from callboard.kernel.errors import BudgetError
from callboard.kernel.scopes import move_on_after_real

_MOST_REFUSALS = 8


class Handoff(Protocol):
    """The actor that keeps a context from filling. Handoff is the layer above, and supplies it."""

    state: HandoffState
    """As it was last heard."""

    @property
    def is_wanted(self) -> bool:
        """Whether a handoff of the head is asked for."""

    def wake(self) -> None: ...

    def hear(self, state: HandoffState, now: float) -> None: ...

    async def head(self, given: Agent) -> tuple[str, Agent]:
        """The id of the session at the head of the chain, and the agent as it has inherited it."""

    def origin_of(self, position: int) -> tuple[str, int]:
        """Where the message at `position` was first said."""

    async def prepare(
        self, context: DriverContext, driver: Driver, refusals: int, card: str
    ) -> Sequence[Message] | None:
        """The messages for the next turn, compacted if need be; or None, having handed off.

        `refusals` counts the prompts in a row that the provider has found too long.
        """

    async def is_due(self, context: DriverContext, driver: Driver) -> bool:
        """In the middle of a turn: whether `prepare` would do more than give the messages."""

    def largest_part(self, context: DriverContext, driver: Driver, card: str) -> str:
        """A sentence that names the most of what no compaction can remove."""

    async def hand_off(self, context: DriverContext, driver: Driver) -> None: ...

    async def fall_back(self, context: DriverContext, driver: Driver, model: Model) -> None:
        """Hand off to `model`, as the agent's own is at its usage limit."""


class Turns:
    """One for each request. `open_head` gives the context of the session that is now the head."""

    context: DriverContext
    _driver: Driver

    def __init__(
        self,
        open_head: Callable[[], Awaitable[DriverContext]],
        handoff: Handoff,
        slot: Slot,
        answer: AnswerType | None,
    ) -> None:
        self._open_head, self._handoff, self._slot, self._answer = open_head, handoff, slot, answer
        self._is_open = False
        self._calls: ToolCalls | None = None
        self._taken = self._refusals = 0
        self._repeats = Repeats()

    async def take(self) -> Step:
        """Take turns, through any handoffs, until there is no reply to make."""
        try:
            if self._is_open and self._handoff.is_wanted:
                await self._hand_off()
            while True:
                await self._slot.take()
                if not self._is_open:
                    await self._open()
                    async with self._meeting_limits():
                        with user_code():
                            await self._driver.resume()
                    await self._run_calls(resuming=True)
                elif (step := await self._next_step()).move != "reply":
                    return step
                elif repeat := self._repeats.due(self.context.history.messages):
                    await self._object_to(repeat)
                elif await self._has_account():
                    async with self._meeting_limits():
                        await self._take_one(step)
        except Exception:
            self._repeats = Repeats()
            await self.close()  # A restart begins from the journal.
            raise

    def offer_handoff(self) -> None:
        """One has been asked for, and need not wait for calls that only wait for a person."""
        if self._calls:
            self._calls.stop_when_safe()
        elif self._is_open and (wanted := self.context.tools.handoff_wanted) is not None:
            wanted.set()

    async def last_step(self) -> Step:
        """After an interrupt: why it came, having shown what it did to the transcript."""
        if not self._is_open:
            await self._open()
        return await self._ask_owner(draft=False)

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            with move_on_after_real(5, shield=True), user_code():
                await self._driver.aclose()

    async def _open(self) -> None:
        self.context = await self._open_head()
        await self.context.catch_up()
        with user_code():
            self._driver = driver_for(self.context)
        self._is_open, self._refusals = True, 0
        self._repeats.begin(self.context.history.messages)
        self.context.is_stop_due = self._is_stop_due
        if self._driver.keeps_context:
            self.context.tools = evolve(self.context.tools, handoff_wanted=trio.Event())
        if self._handoff.is_wanted:
            self.offer_handoff()

    async def _is_stop_due(self) -> bool:
        context = self.context
        asking = can_pay(session=context.session, account=context.agent.model.account)
        if not await context.tools.client.call(asking):
            return True
        return await self._handoff.is_due(context, self._driver)

    async def _has_account(self) -> bool:
        """False if its account is at its usage limit. It has then been paused, or handed off."""
        context, agent = self.context, self.context.agent
        if agent.model.account is None:
            return True
        models = (agent.model, *agent.fallback)
        choosing = choose_account(session=context.session, accounts=[m.account for m in models])
        if chosen := await context.tools.client.call(choosing):
            await self._handoff.fall_back(context, self._driver, models[chosen])
            await self.close()
        return chosen == 0

    @asynccontextmanager
    async def _meeting_limits(self) -> AsyncIterator[None]:
        try:
            yield
        except RateLimitedError as error:
            if self.context.agent.model.account is None:
                raise
            await self.context.reach_limit(error)
            await self.context.break_off()

    async def _object_to(self, repeat: Repeat) -> None:
        """Tell the model, or stop it. Where nobody is known to be watching, the stop is raised."""
        context = self.context
        if not await context.save([repeat.message]):
            return
        if not repeat.must_stop:
            context.tell("notice", f"The agent is told that {repeat.reason}.")
            return
        await context.pause(f"{repeat.reason}; tell it what to do", None)
        may_wait = context.hosted or context.agent.policy.wait
        if may_wait or await context.tools.client.call(is_page_open()):
            return
        if (await self._next_step()).move == "sleep":  # Or a person has written already.
            raise StuckError(
                f"The agent in {context.session} was stopped: {repeat.reason}. Tell it what to do."
            )

    async def _take_one(self, step: Step) -> None:
        context, driver = self.context, self._driver
        self._taken += 1
        if self._taken > (most := context.agent.max_steps):
            raise BudgetError(f"The agent has taken its {most:,} steps. Run it again to go on.")
        messages = await self._handoff.prepare(context, driver, self._refusals, step.card)
        if messages is None:
            await self.close()
            return
        if step.metered and not driver.reserves:
            await context.reserve(0, 1)
        try:
            with user_code():  # Our own loop too, since it may have paid for its call.
                await driver.take_turn(Turn(messages, step.card, step.metered))
        except ContextTooLongError as error:
            self._refusals += 1
            if self._refusals > _MOST_REFUSALS:
                largest = self._handoff.largest_part(context, driver, step.card)
                raise ContextTooLongError(
                    f"The prompt is too long even when compacted to a brief. {largest} Shorten "
                    f"that, or use a model with a larger window. {context.tools.redact(str(error))}"
                ) from None
        else:
            self._refusals = 0
            await self._run_calls(resuming=False)

    async def _run_calls(self, *, resuming: bool) -> None:
        if self._driver.runs_calls or not self.context.history.unanswered():
            return
        messages = self.context.history.messages
        position = next(n for n in reversed(range(len(messages))) if messages[n].calls)
        self._calls = ToolCalls(self.context, self._handoff.origin_of(position), resuming=resuming)
        if self._handoff.is_wanted:
            self.offer_handoff()
        try:
            finished = await self._calls.run()
        finally:
            self._calls = None
        if not finished:
            await self._hand_off()

    async def _hand_off(self) -> None:
        await self._slot.take()
        await self.context.catch_up()
        await self._handoff.hand_off(self.context, self._driver)
        await self.close()

    async def _next_step(self) -> Step:
        """A typed answer is checked while its request is open, so a correction is resumed too."""
        step = await self._ask_owner(draft=self._answer is not None)
        if self._answer is None or step.move != "finish":
            return step
        if objection := self._answer.objection(step.detail):
            await self.context.save([Message("user", objection, sender="runtime")])
        return await self._ask_owner(draft=False)

    async def _ask_owner(self, *, draft: bool) -> Step:
        context, messages = self.context, self.context.history.messages
        asking = next_step(
            session=context.session,
            epoch=context.epoch,
            have=len(messages),
            card=context.agent.card,
            draft=draft,
        )
        step = await context.tools.client.call(asking)
        context.add(step.messages)
        if len(messages) < step.length:
            await context.catch_up()
        return step
