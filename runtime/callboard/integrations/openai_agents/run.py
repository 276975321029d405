"""One run of the SDK's, through the agents that it hands off to and its pauses for approval.

The SDK tells no hook of a run's failure or pause. So a run stays open until it answers, until a
new one needs its session, or until its workflow ends; and a run that is resumed is known by the
calls that were left unanswered.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from agents import ItemHelpers, RunContextWrapper

from callboard.agents.conversations.values import Usage
from callboard.agents.models.listing import listing, prices_of
from callboard.integrations import AgentRun, Turn
from callboard.integrations.openai_agents import items
from callboard.integrations.openai_agents.history import ModelInput
from callboard.integrations.openai_agents.items import Item
from callboard.integrations.openai_agents.replies import Reply
from callboard.integrations.openai_agents.speaker import Speaker
from callboard.kernel.errors import CallboardError
from callboard.workflows.definition import current_flow

_by_context = WeakKeyDictionary[RunContextWrapper[Any], "Run"]()


class Run:
    def __init__(self, name: str, given: list[Item], speaker: Speaker) -> None:
        said = items.messages_of(given)
        prompt = said.pop().text if said and said[-1].role == "user" else ""
        self.options, self.speaker = speaker.options, speaker
        listed = _listing(speaker.name)
        self.core = AgentRun(
            name,
            prompt,
            self.options,
            earlier=said,
            model=speaker.name,
            window=listed and listed.context_window,
            prices=prices_of(listed),
            summarise=self._summarise,
        )
        self.history = ModelInput()
        self.history.follow(given)
        self.is_over = self._is_displaced = False
        self._opening, self._is_open = asyncio.Lock(), False
        self._turns = list[Turn]()
        self._reply = list[Item]()
        self._sent: list[Item] | None = None
        self._unanswered: Collection[str] = ()

    # Finding it

    @staticmethod
    def of(context: RunContextWrapper[Any]) -> "Run | None":
        if (run := _by_context.get(context)) and run._is_displaced:
            raise CallboardError(
                f"Another run of this workflow has taken the session {run.core.session}. Runs at "
                "the same time need a session each."
            )
        return run if run and not run.is_over else None

    @staticmethod
    async def find(
        context: RunContextWrapper[Any],
        agent: Any,
        given: str | list[Item],
        calls: Collection[str | None] = (),
    ) -> "Run":
        """The run of `context`, or the paused one that made any of these `calls`, or a new one."""
        runs = _runs_here()
        paused = (run for run in reversed(runs) if any(id in calls for id in run._unanswered))
        if (run := Run.of(context) or next(paused, None)) is None:
            run = Run(agent.name, ItemHelpers.input_to_new_input_list(given), agent.model.speaker())
            runs.append(run)
        _by_context[context] = run
        async with run._opening:  # Its guardrails come at once.
            if not run._is_open:
                await run._open()
        return run

    async def _open(self) -> None:
        try:
            await self.core.open()
        except BaseException:
            await self.aclose()
            raise
        for other in [run for run in _runs_here() if run._is_open]:
            if other.core.session == self.core.session:
                other._is_displaced = True
                await other.aclose()
        self._is_open = True

    async def aclose(self) -> None:
        if not self.is_over:
            self.is_over = True
            _runs_here().remove(self)
            await self.core.aclose()

    # A turn

    async def begin_turn(self, given: list[Item], speaker: Speaker) -> None:
        """It sleeps here, where the SDK neither counts a turn nor times a model call."""
        self.speaker, self._sent = speaker, None
        new = items.messages_of(self.history.new_in(given))
        said = (each for each in new if each.role != "assistant")
        self._turns.append(await self._closing_if_it_fails(self.core.next_turn(*said)))

    async def make_room(self) -> None:
        """The provider has found the prompt too long."""
        turn = await self._closing_if_it_fails(self.core.next_turn(too_long=True))
        self._sent = [*(self._sent or ()), *self.history.add(turn.news, replaces=turn.replaces)]

    def request(self, given: list[Item], *, server_has_rest: bool) -> tuple[list[Item], bool]:
        """What to send, and whether it follows what the server has. A retry gets the same."""
        history = self.history
        if self._sent is None:
            earlier = [*history.given, *self._reply] if server_has_rest and self._reply else []
            history.follow([*earlier, *given])
            self._sent = list(given)
            for turn in self._turns:
                self._sent += history.add(turn.news, replaces=turn.replaces)
            self._turns.clear()
        if server_has_rest and not history.is_replaced:
            return self._sent, True
        return history.shown, False

    async def call_model(self, function: Callable[[], Awaitable[Reply]]) -> Reply:
        async def call() -> Any:
            reply = await function()
            usage = items.usage_of(reply.get("usage") or {})
            return reply, items.reply_of(reply["output"]), usage

        reply: Reply = await self.core.call_model(call)
        return reply

    async def end_turn(self, output: list[Item], *, may_end: bool) -> bool:
        """Returns whether the model has answered, and must go on all the same."""
        reply, self._reply = items.reply_of(output), output
        self._unanswered = [call.id for call in reply.calls]
        asks = any(item.get("type") == "mcp_approval_request" for item in output)
        if reply.calls or asks or not (may_end and reply.text):
            return False
        if turn := await self._closing_if_it_fails(self.core.finish(reply.text)):
            self._turns.append(turn)
        else:
            await self.aclose()
        return bool(turn)

    async def end(self, answer: str) -> None:
        """As when a tool's result is the answer."""
        if not self.is_over:
            await self._closing_if_it_fails(self.core.finish(answer, last=True))
            await self.aclose()

    async def _closing_if_it_fails(self, work: Awaitable[Any]) -> Any:
        try:
            return await work
        except Exception:
            await self.aclose()
            raise

    async def _summarise(self, system: str, text: str, most: int) -> tuple[str, Usage | None]:
        return await self.speaker.summarise(system, text, most)


@lru_cache(maxsize=256)
def _listing(model: str) -> Any:
    """LiteLLM's names, and others, begin with the provider's."""
    maker, _, name = model.rpartition("/")
    return listing(name, maker or "openai", None)


def last_run_of(context: RunContextWrapper[Any]) -> Run | None:
    """Even if it has answered."""
    return _by_context.get(context)


def _runs_here() -> list[Run]:
    """The open runs of this workflow, which last as long as its `flow`."""
    runs: list[Run] = vars(current_flow()).setdefault(__name__, [])
    return runs
