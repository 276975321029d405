"""`CallboardMiddleware`: the hooks of LangChain's `create_agent`, in their sync and async forms."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn, NotRequired, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.config import get_config

from callboard.client.hosts.twins import drive
from callboard.integrations.langgraph.agent import RUN, GraphAgent
from callboard.integrations.langgraph.progress import own_part, progress_here
from callboard.integrations.langgraph.saver import CallboardSaver
from callboard.integrations.options import OptionArguments, Options, name_clash
from callboard.integrations.places import is_plain
from callboard.kernel.errors import CallboardError, InvalidInputError


class CallboardState(AgentState[Any]):
    callboard_run: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    callboard_prompt: NotRequired[Annotated[str, PrivateStateAttr]]


class CallboardMiddleware(AgentMiddleware[CallboardState, Any, Any]):
    """In a workflow, gives an agent recovery, Callboard's tools, free waits, handoff and a session.

    Each model call and each tool call is a step. Outside a workflow it does nothing. Put it last
    among the middleware, so that a step holds only the call itself.

    News from the session joins `messages` as `HumanMessage`s, and at a handoff the brief replaces
    all but the system messages. It adds the private keys `callboard_run` and `callboard_prompt` to
    the state. The window comes from the model's `profile`, unless `configure_handoff` gives one.

    Args:
        **options: Those of `callboard.integrations.Options`, such as `tools` and `repeatable`.

    Raises:
        InvalidInputError: An option is not valid.
    """

    state_schema = CallboardState

    def __init__(self, **options: Unpack[OptionArguments]) -> None:
        self._options = Options(**options)
        self.tools = [
            StructuredTool(
                name=each.name,
                description=each.description,
                args_schema=each.parameters,
                func=_without_the_middleware,
            )
            for each in self._options.schemas
        ]

    @contextmanager
    def _agent(self, *, is_async: bool) -> Iterator[GraphAgent | None]:
        progress = progress_here()
        if progress is None or (node := progress.node()) is None:
            self._options.check_outside("An agent with CallboardMiddleware")
            yield None
            return
        execution, graph = progress.execution, node.graph
        if is_async == is_plain(execution):
            raise CallboardError(
                "Run this agent with ainvoke() or astream() in an `async def` workflow, and with "
                "invoke() or stream() in a plain `def` one."
            )
        if graph.agent is None:
            _check_checkpointer()
        with execution.lock:
            graph.agent = graph.agent or GraphAgent(progress, graph, self._options)
        reset = own_part.set(graph.part)
        try:
            yield graph.agent
        finally:
            own_part.reset(reset)

    def _check_names(self, request: Any) -> None:
        """LangChain keeps only the agent's tool of that name, and ours would be run for it."""
        own = (
            each.name
            for each in request.tools
            if isinstance(each, BaseTool)
            and getattr(each, "func", None) is not _without_the_middleware
        )
        if clash := name_clash(self._options, own):
            raise InvalidInputError(clash)

    def before_agent(self, state: CallboardState, runtime: Any) -> dict[str, Any] | None:
        """New input begins a new run. An answer to an interrupt does not pass through here."""
        saved = state.get("callboard_run")
        return {RUN: saved | {"progress": None}} if saved else None

    async def abefore_agent(self, state: CallboardState, runtime: Any) -> dict[str, Any] | None:
        """As `before_agent`."""
        return self.before_agent(state, runtime)

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        """Sleep if a tool has begun a wait, add the session's news, and make the call a step."""
        with self._agent(is_async=False) as agent:
            if agent is None:
                return handler(request)
            self._check_names(request)
            return drive(agent.call_model(request, _awaitable(handler)))

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        """As `wrap_model_call`."""
        with self._agent(is_async=True) as agent:
            if agent is None:
                return await handler(request)
            self._check_names(request)
            return await agent.call_model(request, handler)

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        """Make the call a step. One of Callboard's tools runs in the session, under the policy."""
        with self._agent(is_async=False) as agent:
            if agent is None:
                return handler(request)
            return drive(agent.call_tool(request, _awaitable(handler)))

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        """As `wrap_tool_call`."""
        with self._agent(is_async=True) as agent:
            return await (agent.call_tool(request, handler) if agent else handler(request))

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: CallboardState, runtime: Any) -> dict[str, Any] | None:
        """Sleep while a wait is open, and go back to the model if there is news."""
        with self._agent(is_async=False) as agent:
            return drive(agent.finish(state)) if agent else None

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: CallboardState, runtime: Any) -> dict[str, Any] | None:
        """As `after_agent`."""
        with self._agent(is_async=True) as agent:
            return await agent.finish(state) if agent else None


def _check_checkpointer() -> None:
    for each in get_config()["configurable"].values():
        if isinstance(each, BaseCheckpointSaver) and not isinstance(each, CallboardSaver):
            raise InvalidInputError(
                f"With {type(each).__name__}, a replay of this workflow would add the agent's "
                "input to its thread again. Use `checkpointer=CallboardSaver()`, or none."
            )


def _awaitable(handler: Callable[[Any], Any]) -> Callable[[Any], Awaitable[Any]]:
    async def call(request: Any) -> Any:
        return handler(request)

    return call


def _without_the_middleware(**_: object) -> NoReturn:
    raise CallboardError("Callboard's tools run only in an agent that has CallboardMiddleware.")
