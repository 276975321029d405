"""The handoff actor, which lives as long as a session's agent is at work.

Before each turn it has the owner judge the context by the usage so far, and follows that advice:
it asks a person, compacts, or writes the brief and opens the successor. Each of those ends in one
commit, before which nothing has changed. So after a crash it is simply asked again.
"""

import math
from collections.abc import Sequence
from contextlib import aclosing, suppress

import trio
from attrs import evolve, frozen

from callboard.agents.agent import Agent
from callboard.agents.blame import user_code
from callboard.agents.conversations.context import BYTES_A_TOKEN
from callboard.agents.conversations.leases import Lease
from callboard.agents.conversations.ops import get_agent
from callboard.agents.conversations.service import HandoffState
from callboard.agents.conversations.values import Message, Settings
from callboard.agents.driver import Driver, DriverContext
from callboard.agents.ending import BUDGET, Ending
from callboard.agents.history import TranscriptCopy
from callboard.agents.loop import driver_for
from callboard.agents.models.model import Model, size_of
from callboard.agents.runner import AgentRunner
from callboard.agents.slots import Slot
from callboard.client.client import TrioClient
from callboard.handoff import planning
from callboard.handoff.compacting import newest_turns, view
from callboard.handoff.crowding import Crowding, fixed_parts, largest
from callboard.handoff.deciding import Advice, advise, answer_handoff, note_window, want_handoff
from callboard.handoff.moving import Situation, compact_context, get_situation, origin_of
from callboard.handoff.narrative import narrate
from callboard.handoff.settings import USUAL_WINDOW
from callboard.handoff.state import AHEAD_OF_COMPACTION
from callboard.handoff.successor import as_successor, check_kept, open_successor
from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.errors import CallboardError, StaleError
from callboard.kernel.scopes import open_background
from callboard.sessions.actor import session_actor
from callboard.sessions.ops import SessionInfo

_ENOUGH = 0.5  # The share of the window under which trimming will do.


@frozen
class SafePoint:
    """No model call or tool is in progress, and none begins until this is answered."""

    context: DriverContext
    driver: Driver
    refusals: int = 0
    card: str = ""
    must_hand_off: str = ""
    """Why, if that is already decided."""

    @property
    def messages(self) -> Sequence[Message]:
        return self.context.history.messages

    def tokens(self, messages: Sequence[Message]) -> int:
        return self.driver.overhead + int(sum(map(size_of, messages)) / BYTES_A_TOKEN)


class HandoffActor(Actor[SafePoint]):
    kind = "handoff"
    budget = BUDGET
    _situation: Situation

    def __init__(
        self, supervisor: Supervisor, client: TrioClient, session: str, ending: Ending, slot: Slot
    ) -> None:
        super().__init__(supervisor, session_actor(supervisor.root, session), session)
        self._client, self._ending, self._slot = client, ending, slot
        self.state = HandoffState()
        self._deadline = math.inf  # That of `state`, on Trio's clock.
        self._heard = trio.lowlevel.ParkingLot()
        self._window: int | None = None  # What we aim for while prompts are refused.
        self._is_window_noted = False
        self._crowding = Crowding()

    # For the agent

    @property
    def is_wanted(self) -> bool:
        return self.state.retiring == self._situation.session

    def hear(self, state: HandoffState, now: float) -> None:
        self.state = state
        self._deadline = trio.current_time() + (state.deadline or math.inf) - now + 1e-3
        self._heard.unpark_all()

    async def head(self, given: Agent) -> tuple[str, Agent]:
        self._situation = situation = await self._client.call(get_situation(session=self.name))
        agent = as_successor(given, situation.overrides)
        check_kept(situation.overrides.tools or (), agent, self.name)
        with user_code():
            await agent.model.load()
        self._window, self._is_window_noted = None, False
        return situation.session, agent

    def origin_of(self, position: int) -> tuple[str, int]:
        return origin_of(self._situation.session, position, self._situation.carried_from)

    async def prepare(
        self, context: DriverContext, driver: Driver, refusals: int, card: str
    ) -> Sequence[Message] | None:
        if await self._offer(point := SafePoint(context, driver, refusals, card)):
            return None
        self._crowding.steps += not refusals
        carried = self._situation.carried_from is not None
        is_planning = planning.is_due(point.messages, carried=carried)
        context.follow_up = planning.CARRY_ON if is_planning else None
        return view(point.messages, self._situation)

    async def is_due(self, context: DriverContext, driver: Driver) -> bool:
        has_worked = any(each.role == "tool" for each in reversed(context.history.messages))
        advice = await self._advise(SafePoint(context, driver), has_worked=has_worked)
        self._crowding.steps += advice.action == "continue"
        return advice.action != "continue"

    def largest_part(self, context: DriverContext, driver: Driver, card: str) -> str:
        seen = view(context.history.messages, self._situation)
        return largest(fixed_parts(context, card, seen, driver.overhead))

    async def hand_off(self, context: DriverContext, driver: Driver) -> None:
        await self._offer(SafePoint(context, driver, must_hand_off="it was asked for"))

    async def fall_back(self, context: DriverContext, driver: Driver, model: Model) -> None:
        why = f"{context.agent.model.name} is at its usage limit, so {model.name} takes over"
        wish = want_handoff(session=self.name, reason=why, successor=Settings(model=model.name))
        await self._client.call(wish)
        await self._offer(SafePoint(context, driver, must_hand_off=why))

    async def _offer(self, point: SafePoint) -> bool:
        """Returns whether the session has been retired."""
        while True:
            with suppress(CallboardError):  # It has crashed. A refusal would end the request.
                return bool(await self.ask(point))

    # Its life

    def has_work(self) -> bool:
        return True

    def gave_up(self, error: Exception) -> None:
        self._ending.fail(error)

    async def handle(self, point: SafePoint) -> bool:
        with self._ending.reporting_errors():
            return await self._make_room(point)
        return False

    async def _make_room(self, point: SafePoint) -> bool:
        if self.restarts:  # It may have crashed after its commit.
            situation = await self._client.call(get_situation(session=self.name))
            if situation.session != self._situation.session:
                return True
            self._situation = situation
        if point.must_hand_off:
            await self._move(point, point.must_hand_off)
            return True
        advice = await self._advice(point)
        if advice.action != "continue" and point.refusals <= 1:
            await self._check_crowding(point, advice)
        self._window = self._smaller_window(point, advice) if point.refusals else None
        if advice.action == "handoff":
            await self._move(point, advice.reason)
        elif advice.action == "compact":
            await self._compact(point, advice)
        return advice.action == "handoff"

    async def _check_crowding(self, point: SafePoint, advice: Advice) -> None:
        """A provider that refuses a prompt shows where the context is full, whatever is set."""
        situation = await self._client.call(get_situation(session=self.name))
        health, seen = advice.health, view(point.messages, situation)
        full_at = (health.window or math.inf) * situation.settings.compact_percent / 100
        if point.refusals:
            full_at = min(full_at, max(health.tokens, point.tokens(seen)))
        if point.refusals or health.tokens >= AHEAD_OF_COMPACTION * full_at:
            overhead = point.driver.overhead
            fixed = fixed_parts(point.context, point.card, seen, overhead, health.tokens)
            self._crowding.check(fixed, int(full_at), is_guess=point.driver.keeps_context)

    def _smaller_window(self, point: SafePoint, advice: Advice) -> int:
        """The window is smaller than we were told, or than the prompt that was refused."""
        refused = max(advice.health.tokens, point.tokens(view(point.messages, self._situation)))
        ceiling = self._window or advice.health.window or refused
        return max(1000, int(0.7 * min(refused, ceiling)))

    # Asking

    async def _advice(self, point: SafePoint) -> Advice:
        if not (self._is_window_noted or point.driver.keeps_context):  # That reports its own.
            await self._client.call(
                note_window(point.context.agent.model.window, session=self.name)
            )
            self._is_window_noted = True
        while (advice := await self._advise(point)).action == "ask":
            async with open_background() as nursery:
                nursery.start_soon(self._put_to_a_person, point.context, advice)
                await self._until_answered(advice.proposal or 0)
        return advice

    async def _advise(self, point: SafePoint, *, has_worked: bool = True) -> Advice:
        asking = advise(
            session=self.name,
            overhead_tokens=point.driver.overhead,
            too_long=point.refusals > 0,
            attended=point.context.agent.confirm_handoff is not None,
            can_compact=not point.driver.keeps_context,
            has_worked=has_worked,
        )
        advice = await self._client.call(asking)
        point.context.tell("context", advice.notice or "")
        return advice

    async def _until_answered(self, proposal: int) -> None:
        """Or until its time is up. Word of the proposal may come later than the advice did."""
        while self.state.proposal < proposal:
            await self._heard.park()
        with trio.move_on_at(self._deadline):
            while self.state.proposal == proposal and self.state.deadline is not None:
                await self._heard.park()

    async def _put_to_a_person(self, context: DriverContext, advice: Advice) -> None:
        if confirm := context.agent.confirm_handoff:
            choice = await context.tools.invoke(confirm, self.name, advice)
            answer = answer_handoff(session=self.name, choice=choice, proposal=advice.proposal)
            with suppress(StaleError):  # The page was quicker, or the time is up.
                await self._client.call(answer)

    # Making room

    async def _move(self, point: SafePoint, reason: str) -> None:
        retiring = self._situation.session
        head = await open_successor(
            point.context,
            point.driver,
            retiring,
            by_its_loop=True,
            window=self._window,
            slot=self._slot,
        )
        point.context.tell("context", f"Handed off from {retiring} to {head.id}: {reason}.")

    async def _compact(self, point: SafePoint, advice: Advice) -> None:
        """Trim old tool results. If that is not enough, summarise all but the newest turns."""
        situation = await self._client.call(get_situation(session=self.name))
        messages, window = point.messages, self._window or advice.health.window or USUAL_WINDOW
        newest = newest_turns(messages, situation.cut, window - point.driver.overhead)
        newest = newest if point.driver.keeps_turns else len(messages)
        trimmed = evolve(situation, trimmed=max(newest, situation.trimmed), summary=None)
        cut, kept, narrative = situation.cut, point.tokens(view(messages, trimmed)), ""
        with_summary = kept + len(situation.summary or "") / BYTES_A_TOKEN
        if point.refusals > 1 or with_summary > _ENOUGH * window or newest == len(messages):
            cut = len(messages) if point.refusals > 2 else newest
            kept, older = point.tokens(messages[cut:]), view(messages[:cut], situation)
            if older and cut > situation.cut:
                narrative = await narrate(
                    point.context, point.driver, older, situation.settings, window
                )
        compacting = compact_context(
            session=self.name,
            cut=cut,
            trimmed=max(cut, trimmed.trimmed),
            kept_tokens=kept,
            narrative=narrative,
            window=window,
        )
        self._situation = await self._client.call(compacting, shield="once_sent")
        with user_code():
            point.driver.compacted()
        if point.context.agents_md:
            point.context.agents_md.forget()
        point.context.tell("context", f"Compacted the context: {advice.reason}.")


def agent_runner(client: TrioClient) -> AgentRunner:
    """One whose agents hand off."""
    return AgentRunner(client, HandoffActor)


async def hand_off_idle(
    client: TrioClient, session: str, retiring: str, model: Model
) -> SessionInfo:
    """For a session with no agent at work: `model` writes the narrative."""
    agent = Agent(model, tools=())
    tools = client.resource(agent_runner).tool_context(session, agent)
    lease = Lease(0, (await client.call(get_agent(session=session))).settings.effort, 1, session)
    context = DriverContext(agent, tools, lease, TranscriptCopy(), hosted=False)
    await context.catch_up()
    async with aclosing(driver_for(context)) as driver:
        return await open_successor(context, driver, retiring, by_its_loop=False)
