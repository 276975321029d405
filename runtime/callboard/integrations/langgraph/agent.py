"""One run of a `create_agent` graph in a workflow, as an `AgentRun`.

A replay skips the nodes that had finished, so the run's progress is kept in the graph's state. It
is written by the same node as the messages that it tells of.
"""

import threading
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from attrs import evolve
from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph import errors
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from callboard.agents.conversations.values import Message, Usage
from callboard.client.hosts.future import Future
from callboard.client.hosts.twins import drive
from callboard.integrations.langgraph import messages
from callboard.integrations.langgraph.progress import Graph, Progress
from callboard.integrations.options import Options
from callboard.integrations.places import is_plain, places_of
from callboard.integrations.run import AgentRun
from callboard.workflows.definition import OutcomeUnknownError

T = TypeVar("T")
State = Mapping[str, Any]

RUN, PROMPT = "callboard_run", "callboard_prompt"
"""Keys of the graph's state. The prompt is apart so that it is stored once."""
_SIGNALS = (errors.GraphInterrupt, errors.ParentCommand, errors.GraphDrained)


class GraphAgent:
    _run: AgentRun

    def __init__(self, progress: Progress, graph: Graph, options: Options) -> None:
        self._progress, self._graph, self._options = progress, graph, options
        self._execution = execution = progress.execution
        self._is_async = not is_plain(execution)
        self._opened: Future[None] | None = None
        self._lock = threading.Lock()
        self._model: BaseChatModel | None = None
        self._facts: dict[str, Any] = {}
        self._prompt, self._prompt_id = "", ""
        self._turn: tuple[int, list[Any]] | None = None
        """The last step that asked for news, and what it is to write before the model's reply."""

    # The run

    async def _open(self, state: State) -> None:
        """Parallel tools may be the first to need it."""
        with self._lock:
            is_first = self._opened is None
            opened = self._opened = self._opened or Future[None]()
        if not is_first:
            if not opened.done:
                await self._execution.loop.wait(opened)
            opened.result()
            return
        try:
            await self._begin(state)
        except BaseException as error:
            opened.set(error=error)
            raise
        self._graph.endings.append(self._run.aclose)
        opened.set()

    async def _begin(self, state: State) -> None:
        saved, options = state.get(RUN) or {}, self._options
        self._facts = _facts_of(self._model) if self._model else saved.get("facts", {})
        is_own = saved.get("job") == self._execution.job
        if is_own and saved["progress"]:
            self._prompt = state[PROMPT]
            self._run = self._new_run(options, [])
            self._run.go_on(saved["progress"])
            return
        if is_own and options.session is None:  # A later prompt on the same thread.
            options = evolve(options, session=saved["session"])
        history = state["messages"]
        if history and isinstance(last := history[-1], HumanMessage):
            history, self._prompt, self._prompt_id = history[:-1], str(last.text), last.id or ""
        if self._progress.has_skipped:  # Runs that this replay has not seen may have sessions.
            places_of(self._execution).expect()
        self._run = self._new_run(options, messages.ours(history))
        await self._run.open()

    def _new_run(self, options: Options, earlier: list[Message]) -> AgentRun:
        name = get_config()["metadata"].get("lc_agent_name") or "agent"
        summarise = self._as_function(self._summarise)
        return AgentRun(
            name, self._prompt, options, earlier=earlier, summarise=summarise, **self._facts
        )

    def _saved(self) -> dict[str, Any]:
        run, job = self._run, self._execution.job
        saved = {"job": job, "session": run.session, "facts": self._facts}
        return {RUN: saved | {"progress": run.progress()}, PROMPT: self._prompt}

    def _said(self, state: State) -> list[Message]:
        return messages.said_since(state["messages"], self._prompt_id or None)

    def _as_function(self, function: Callable[..., Awaitable[T]]) -> Callable[..., Any]:
        """In a plain `def` workflow, these coroutines block and never suspend."""
        return function if self._is_async else lambda *args: drive(function(*args))

    # Models

    async def call_model(
        self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[ModelResponse[Any]]]
    ) -> ExtendedModelResponse[Any]:
        self._model, step = request.model, get_config()["metadata"]["langgraph_step"]
        await self._open(request.state)
        if self._turn is None or self._turn[0] != step:  # Other middleware may try a call again.
            turn = await self._run.next_turn(*self._said(request.state))
            self._turn = (step, messages.update_for(turn, request.messages))
        update = self._turn[1]
        request = request.override(system_message=self._instructed(request.system_message))
        while True:
            sent = request.override(messages=messages.after(update, request.messages))
            try:
                function = self._as_function(partial(_ask, handler, sent))
                stored, structured = await self._run.call_model(function)
                break
            except ContextOverflowError:
                turn = await self._run.next_turn(too_long=True)
                more = messages.update_for(turn, request.messages)
                update[:] = more if turn.replaces else update + more
        response = ModelResponse([*update, *messages.load(stored)], structured)
        return ExtendedModelResponse(response, Command(update=self._saved()))

    def _instructed(self, system: SystemMessage | None) -> SystemMessage | None:
        if not (ours := self._options.instructions):
            return system
        if system is None:
            return SystemMessage(ours)
        theirs = system.content
        content = (
            f"{theirs}\n\n{ours}"
            if isinstance(theirs, str)
            else [*theirs, {"type": "text", "text": ours}]
        )
        return system.model_copy(update={"content": content})

    async def _summarise(self, system: str, text: str, most: int) -> tuple[str, Usage | None]:
        if (model := self._model) is None:  # The graph went on after its last call of the model.
            return "", None
        if "max_tokens" in type(model).model_fields:
            model = model.model_copy(update={"max_tokens": most})
        prompt = [SystemMessage(system), HumanMessage(text)]
        reply = await model.ainvoke(prompt) if self._is_async else model.invoke(prompt)
        return str(reply.text), messages.usage_of(reply)

    # Tools

    async def call_tool(
        self, request: ToolCallRequest, handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        await self._open(request.state)
        id, name = request.tool_call["id"] or "", request.tool_call["name"]
        result = partial(ToolMessage, tool_call_id=id, name=name)
        if self._options.has(name):
            said = await self._run.call(id, name, request.tool_call["args"])
            return result(messages.content_of(said), status="error" if said.is_error else "success")
        try:
            function = self._as_function(partial(_use, handler, request, id))
            signal, stored = await self._run.call_tool(id, name, function)
        except OutcomeUnknownError as error:
            return result(str(error), status="error")
        if signal:
            raise next(each for each in _SIGNALS if each.__name__ == signal)(messages.load(stored))
        return messages.load(stored)

    # Its end

    async def finish(self, state: State) -> dict[str, Any] | None:
        await self._open(state)
        answer = str(state["messages"][-1].text) if state["messages"] else ""
        if (turn := await self._run.finish(answer, *self._said(state))) is None:
            return None
        update = messages.update_for(turn, state["messages"])
        return self._saved() | {"messages": update, "jump_to": "model"}


async def _ask(
    handler: Callable[[Any], Awaitable[ModelResponse[Any]]], request: ModelRequest[Any]
) -> tuple[list[Any], Message, Usage | None]:
    try:
        response = await handler(request)
    except ContextOverflowError as error:  # A provider's own class may not be one to rebuild.
        raise ContextOverflowError(str(error)) from error
    replies = (each for each in reversed(response.result) if isinstance(each, AIMessage))
    reply = next(replies, AIMessage(""))
    value = [messages.dump(response.result), response.structured_response]
    return value, messages.ours([reply])[0], messages.usage_of(reply)


async def _use(
    handler: Callable[[Any], Awaitable[Any]], request: ToolCallRequest, id: str
) -> tuple[list[str | None], Message | None]:
    """An interrupt is no failure, so it is stored as a value."""
    try:
        outcome = await handler(request)
    except _SIGNALS as signal:
        kind = next(each for each in _SIGNALS if isinstance(signal, each))
        argument = signal.reason if isinstance(signal, errors.GraphDrained) else signal.args[0]
        return [kind.__name__, messages.dump(argument)], None
    return [None, messages.dump(outcome)], messages.result_in(outcome, id)


def _facts_of(model: BaseChatModel) -> dict[str, Any]:
    name = getattr(model, "model_name", None) or getattr(model, "model", None)
    return {
        "model": name if isinstance(name, str) else type(model).__name__,
        "window": (getattr(model, "profile", None) or {}).get("max_input_tokens"),
    }
