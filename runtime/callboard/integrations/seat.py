"""A loop's place in its session: a driver whose turns are taken by a workflow's code.

The driver hands each turn over, and stays in it until the next is asked for. So all that happens
between the turns of our own loop happens between these. Everything here runs on Trio's thread.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import trio
from attrs import evolve, frozen

from callboard.agents.agent import Agent, Happening
from callboard.agents.conversations.values import Message, Prices, Usage
from callboard.agents.driver import DrivenModel, Driver, DriverContext, Turn
from callboard.agents.loop import driver_for
from callboard.agents.models.model import ContextTooLongError, Model, Prompt
from callboard.client.client import TrioClient
from callboard.client.hosts.future import Future
from callboard.handoff.actor import agent_runner
from callboard.integrations.options import Options
from callboard.kernel.errors import InvalidInputError
from callboard.sessions.ops import open_session
from callboard.workflows.handles.requests import outlast_faults

_NO_LIMIT = 1 << 62
"""On steps. A framework has its own."""


@frozen
class Request:
    """What the session is asked, and what is known of the model that answers."""

    prompt: str
    earlier: Sequence[Message]
    model: str
    window: int | None
    prices: Prices | None
    summarise: Callable[[str, str, int], Any] | None
    parks: bool


class Seat:
    context: DriverContext
    """That of the session at the head of the chain, once it is `taken`."""

    def __init__(
        self,
        client: TrioClient,
        session: str,
        options: Options,
        request: Request,
        key: str,
        workflow: str,
    ) -> None:
        self.session, self.options, self.request = session, options, request
        self._client, self._key, self._workflow = client, key, workflow
        self.taken = Future[None]()
        """Set also if that has failed."""
        self.is_over = False
        self.error: Exception | None = None
        self.stops: set[Callable[[], object]] = set()
        """Called if it fails, as it does at an interrupt."""
        self._wish: Literal["turn", "shorter"] | None = None
        self.turn: Turn | None = None
        """The one that is being taken. None between turns, and once the request is answered."""
        self._has_fallen_asleep = False
        self._changed = trio.lowlevel.ParkingLot()

    async def occupy(self) -> None:
        """Until the request is answered. Cancelling leaves it open."""
        runner, model = self._client.resource(agent_runner), _Theirs(self)
        try:
            ask = partial(runner.ask, self.session, self._agent(model), self.request.prompt, None)
            await outlast_faults(partial(self._client.call, open_session(session=self.session)))
            await outlast_faults(partial(ask, key=self._key, workflow=self._workflow))
        except Exception as error:
            self.error = error
            for stop in list(self.stops):
                stop()
        finally:
            runner.forget(model)
            self.is_over = True
            self.taken.set()
            self._changed.unpark_all()

    def _agent(self, model: Model) -> Agent:
        options, other = self.options, self.options.subagent_model
        return Agent(
            model,
            tools=options.tools,
            agents_md=False,
            policy=options.policy,
            queues=options.queues,
            budget=options.budget,
            cwd=options.cwd,
            models={other.name: other} if other else {},
            card=options.card,
            max_steps=_NO_LIMIT,
            observe=self._observe if self.request.parks else None,
        )

    def _observe(self, happening: Happening) -> None:
        if (happening.session, happening.kind) == (self.session, "asleep"):
            self._has_fallen_asleep = True
            self._changed.unpark_all()

    async def end_turn(self, *, too_long: bool) -> bool:
        """Ask for another, and then do as `await_turn`."""
        self.turn, self._wish = None, "shorter" if too_long else "turn"
        self._changed.unpark_all()
        return await self.await_turn()

    async def await_turn(self) -> bool:
        """Wait for a `turn` or the request's end. False if one that parks falls asleep first."""
        while not (self.turn or self.is_over or self._has_fallen_asleep):
            await self._changed.park()
        self._has_fallen_asleep = False
        if self.error:
            raise self.error
        return bool(self.turn or self.is_over)

    async def hand_over(self, context: DriverContext, turn: Turn | None) -> None:
        """Returns when the next turn is asked for."""
        self.context = context
        if turn:
            self.turn, self._wish = turn, None
            self._changed.unpark_all()
        self.taken.set()
        while self._wish is None:
            await self._changed.park()
        if turn and self._wish == "shorter":
            raise ContextTooLongError("The provider refused the prompt for its length.")


class _Theirs(DrivenModel):
    def __init__(self, seat: Seat) -> None:
        self._seat, request = seat, seat.request
        self.name, self.window, self.prices = request.model, request.window, request.prices

    def named(self, name: str) -> Model:
        return self  # The loop chooses its own.

    def driver(self, context: DriverContext) -> Driver:
        if context.session == self._seat.session:
            return _Handover(self._seat, context)
        if (model := self._seat.options.subagent_model) is None:
            raise InvalidInputError("It has no model. Give its parent a `subagent_model`.")
        context.agent = evolve(context.agent, model=model)
        return driver_for(context)


class _Handover(Driver):
    runs_calls = True
    keeps_turns = False

    def __init__(self, seat: Seat, context: DriverContext) -> None:
        self._seat, self._context = seat, context

    async def resume(self) -> None:
        """The loop may have stopped in the middle of a turn, which it must finish first."""
        if (earlier := self._seat.request.earlier) and not self._context.history.messages:
            await self._context.save(self._context.as_saved(earlier, keep_ids=True))
        await self._seat.hand_over(self._context, None)

    async def take_turn(self, turn: Turn) -> None:
        await self._seat.hand_over(self._context, turn)

    async def summarise(self, prompt: Prompt) -> str:
        if (summarise := self._seat.request.summarise) is None:
            return ""
        context, usage = self._context, None
        most = await context.reserve(0, prompt.max_output or 1)
        try:
            record = "\n\n".join(each.text for each in prompt.messages)
            text, usage = await context.tools.invoke(summarise, prompt.system, record, most)
        finally:  # This frees the reservation.
            await context.spend(usage or Usage())
        return str(text or "")
