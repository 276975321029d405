"""The actor of a session's agent, in the process that has its model.

    session
    ├── agent: this one, whose subscription fills its mailbox
    ├── turn: from each wake-up until the agent sleeps or answers
    ├── handoff
    └── the sessions of its subagents

1. It reaches the owner only through operations, so it works attached, and when the owner changes.
2. It never waits while it handles a message. It starts, wakes or cancels the others.
3. A crash may lose a message. So a restart subscribes afresh and takes a turn, which ask the owner
   how things stand, and the others go on meanwhile.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, assert_never

from attrs import frozen

from callboard.agents.conversations.notices import listen
from callboard.agents.conversations.service import HandoffState
from callboard.agents.conversations.steps import Step
from callboard.agents.ending import BUDGET, Ending
from callboard.agents.slots import Slot
from callboard.agents.subagents.ops import Assignment
from callboard.agents.turns import Handoff, Turns
from callboard.client.client import TrioClient
from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.errors import CLOSED, CallboardError
from callboard.kernel.ids import number_of
from callboard.sessions.actor import session_actor


@frozen
class Interrupted:
    pass


@frozen
class Woken:
    pass


@frozen
class Assigned:
    subagents: list[Assignment]


@frozen
class HandoffChanged:
    state: HandoffState
    now: float


@frozen
class TurnsEnded:
    step: Step


AgentMessage = Interrupted | Woken | Assigned | HandoffChanged | TurnsEnded


@frozen
class OwnTurns:
    """What an agent needs to take its own turns."""

    epoch: int
    turns: Turns
    handoff: Handoff
    slot: Slot


class AgentActor(Actor[AgentMessage]):
    """With no `work`, the session's own loop is elsewhere, and this only runs its subagents."""

    kind = "agent"
    budget = BUDGET

    def __init__(
        self,
        supervisor: Supervisor,
        client: TrioClient,
        session: str,
        ending: Ending,
        run_subagent: Callable[[Assignment], Awaitable[None]],
        work: OwnTurns | None,
    ) -> None:
        super().__init__(supervisor, session_actor(supervisor.root, session), session)
        self._client, self._ending = client, ending
        self._run_subagent, self._work = run_subagent, work
        self._subscription: Actor[Any] | None = None
        self._is_taking_turns = False
        self._last_subagent = 0  # Its job's number.

    def has_work(self) -> bool:
        return True

    def gave_up(self, error: Exception) -> None:
        self._ending.fail(error)

    def retired(self) -> None:
        self._ending.fail(CallboardError(CLOSED))

    async def run(self) -> None:
        self._subscribe(asleep=False)
        if self._work:
            self._work.handoff.wake()
            self._take_turns(self._work)

    async def handle(self, message: AgentMessage) -> None:
        with self._ending.reporting_errors():
            if isinstance(message, Assigned):
                self._start_subagents(message.subagents)
            elif self._work:
                self._react(self._work, message)

    def _react(
        self, work: OwnTurns, message: Interrupted | Woken | HandoffChanged | TurnsEnded
    ) -> None:
        match message:
            case Interrupted():
                self._ending.finish(None)
            case Woken():
                self._take_turns(work)
            case HandoffChanged(state, now):
                work.handoff.hear(state, now)
                self._offer_handoff(work)
            case TurnsEnded(step) if step.move == "sleep":
                self._is_taking_turns = False
                work.turns.context.tell("asleep", step.detail)
                work.slot.leave()
                self._subscribe(asleep=True)
                self._offer_handoff(work)
            case TurnsEnded(step):
                self._ending.finish(step)
            case _:
                assert_never(message)

    def _offer_handoff(self, work: OwnTurns) -> None:
        """A sleeping agent can hand off at once, as it has no call in progress."""
        if work.handoff.is_wanted:
            work.turns.offer_handoff()
            self._take_turns(work)

    def _take_turns(self, work: OwnTurns) -> None:
        async def take() -> None:
            self.tell(TurnsEnded(await work.turns.take()))

        if not self._is_taking_turns:
            self._is_taking_turns = True
            self._start("turn", take, self.parent)

    def _start_subagents(self, assigned: list[Assignment]) -> None:
        for each in assigned:
            if (number := number_of(each.job)) > self._last_subagent:
                session = session_actor(self.supervisor.root, each.session)
                self._start("subagent", partial(self._run_subagent, each), session)
                self._last_subagent = number

    def _subscribe(self, *, asleep: bool) -> None:
        if self._subscription:
            self._subscription.cancel()
        self._subscription = self._start("subscription", partial(self._listen, asleep), self)

    async def _listen(self, asleep: bool) -> None:
        after = self._last_subagent
        epoch, state = (self._work.epoch, self._work.handoff.state) if self._work else (None, None)
        while True:
            notices = await self._client.call(
                listen(session=self.name, epoch=epoch, asleep=asleep, after=after, handoff=state)
            )
            if notices.interrupted:
                self.tell(Interrupted())
                return
            if notices.assigned:
                after = number_of(notices.assigned[-1].job)
                self.tell(Assigned(notices.assigned))
            if notices.handoff:
                state = notices.handoff
                self.tell(HandoffChanged(state, notices.now))
            if notices.woken:
                asleep = False
                self.tell(Woken())

    def _start(
        self, kind: str, work: Callable[[], Awaitable[None]], under: Actor[Any] | None
    ) -> Actor[Any]:
        async def run() -> None:
            with self._ending.reporting_errors():
                await work()

        assert under
        return self.supervisor.start(
            kind, run, name=under.name, under=under, budget=BUDGET, on_give_up=self._ending.fail
        )
