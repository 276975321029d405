"""An `AgentRun` for each of Pydantic AI's runs, and the history that it keeps in step."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from attrs import Factory, define
from pydantic_ai import RunContext
from pydantic_ai import messages as library
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model

from callboard.agents.conversations.values import Message, Prices, Usage
from callboard.client.hosts.twins import drive
from callboard.integrations.news import Turn
from callboard.integrations.options import Options
from callboard.integrations.places import execution_here, is_plain
from callboard.integrations.pydantic_ai import messages
from callboard.integrations.run import AgentRun
from callboard.workflows.events import Step
from callboard.workflows.host.calls import Call
from callboard.workflows.host.execution import Execution

T = TypeVar("T")
Messages = list[library.ModelMessage]


class Run:
    def __init__(
        self, name: str, options: Options, ctx: RunContext[Any], model: Model, prices: Prices | None
    ) -> None:
        self.blocks = is_plain(execution_here())
        """Its workflow is a plain `def`, so each recorded call holds up the run's event loop."""
        summarise: Callable[..., Any] = partial(_summarise, model)
        if self.blocks:
            summarise = partial(_on_loop, asyncio.get_running_loop(), summarise)
        self.core = AgentRun(
            name,
            messages.text_of(ctx.prompt),
            options,
            conversation=ctx.conversation_id,
            earlier=list(messages.transcript_of(ctx.messages)),
            model=model.model_name,
            window=model.context_window,
            prices=prices,
            summarise=summarise,
        )
        self.was_shortened = False
        """Whether the history was replaced after this step's request had been put together."""
        self._is_first = True
        self._told: list[library.ModelRequestPart] = []
        self._onward: Turn | None = None

    async def next_turn(self, history: Messages, *, too_long: bool = False) -> Messages:
        """The history with the session's news, or the brief in its place."""
        onward, self._onward, self.was_shortened = self._onward, None, too_long
        said = self._newly_said(history)
        if onward and onward.replaces:
            history = messages.after(onward, history)
        turn = await self._unblocked(self.core.next_turn(*said, too_long=too_long))
        history = messages.after(turn, history) if turn.news else history
        self._is_first, self._told = False, _since_last_response(history)
        return history

    async def finish(
        self, output: object, history: Messages, *, last: bool
    ) -> library.ModelRequest | None:
        """The request with which to go on, unless the run is over."""
        answer, said = messages.result_text(output), self._newly_said(history)
        self._onward = await self._unblocked(self.core.finish(answer, *said, last=last))
        if self._onward is None:
            return None
        request = library.ModelRequest(messages.parts_of(self._onward))
        self._told = [*_since_last_response(history), *request.parts]
        return request

    def _newly_said(self, history: Messages) -> list[Message]:
        told = set(map(id, self._told))
        said = messages.said_in(p for p in _since_last_response(history) if id(p) not in told)
        return [each for each in said if each.role == "tool" or not self._is_first]

    async def _unblocked(self, call: Awaitable[T]) -> T:
        """A summary needs the run's loop meanwhile."""
        return await (asyncio.to_thread(drive, call) if self.blocks else call)


def _since_last_response(history: Messages) -> list[library.ModelRequestPart]:
    parts: list[library.ModelRequestPart] = []
    for message in reversed(history):
        if not isinstance(message, library.ModelRequest):
            break
        parts[:0] = message.parts
    return parts


async def _summarise(model: Model, system: str, text: str, most: int) -> tuple[str, Usage]:
    request = library.ModelRequest([library.UserPromptPart(text)], instructions=system)
    response = await model_request(model, [request], model_settings={"max_tokens": most})
    return response.text or "", messages.usage_of(response.usage)


def _on_loop(loop: asyncio.AbstractEventLoop, function: Callable[..., Any], *args: Any) -> Any:
    return asyncio.run_coroutine_threadsafe(function(*args), loop).result()


@define
class Runs:
    """Those of one hold of a workflow."""

    open: dict[str | None, Run] = Factory(dict)
    """By their ids."""
    _counts: Counter[str] = Factory(Counter)

    def count(self, what: str) -> int:
        self._counts[what] += 1
        return self._counts[what]

    def new_id(self) -> str:
        """The same at each replay, and no other workflow's."""
        step = Step(f"pydantic_ai run {self.count('runs')}", "", 0)
        return execution_here().token(Call(step, None, None))


_runs: WeakKeyDictionary[Execution, Runs] = WeakKeyDictionary()


def runs_here() -> Runs:
    execution = execution_here()
    return _runs.get(execution) or _runs.setdefault(execution, Runs())
