"""`durable`, which makes a twin of an agent and of each that it can hand off to."""

import copy
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar, Unpack

import agents
from agents import Agent, FunctionTool, Handoff, ModelSettings, RunContextWrapper, Tool

from callboard.integrations import OptionArguments, Options
from callboard.integrations.openai_agents import runner, tools
from callboard.integrations.openai_agents.hooks import Hooks
from callboard.integrations.openai_agents.model import DurableModel, context_here, default_settings
from callboard.integrations.openai_agents.run import Run
from callboard.integrations.options import name_clash
from callboard.kernel.errors import InvalidInputError
from callboard.workflows.definition import current_flow

A = TypeVar("A", bound=Agent[Any])


def durable(agent: A, **options: Unpack[OptionArguments]) -> A:
    """A copy of `agent` whose runs in a workflow go on after a crash, each in a session.

    It covers the agents that it hands off to. Outside a workflow it runs as `agent` does. Many
    runs may share it, and `agent` is not changed.

    A tool's result that cannot be stored is kept as its text. A wait counts neither towards
    `max_turns` nor towards the model's `timeout`. A `RunConfig`'s model and provider are used. In
    `run_streamed`, a replay gives each saved text in one piece.

    Args:
        agent: An agent of the OpenAI Agents SDK, with its handoffs in place.
        **options: Callboard's tools for it, their policy, its session, and the rest of `Options`.

    Raises:
        InvalidInputError: It is not the SDK's agent or is durable already, or an option is wrong.
    """
    if not isinstance(agent, Agent):
        raise InvalidInputError(
            f"durable() takes an `agents.Agent`, not a {type(agent).__module__}."
            f"{type(agent).__name__}."
        )
    if isinstance(agent, _Durable):
        raise InvalidInputError(f"The agent {agent.name!r} is durable already.")
    runner.install()
    return _Twins(Options(**options)).of(agent)


class _Twins:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._made: dict[int, tuple[Agent[Any], Any]] = {}
        """By id, with the original, so that the id stays its own."""

    def of(self, agent: A) -> A:
        if isinstance(agent, _Durable):
            return agent
        if id(agent) not in self._made:
            self._made[id(agent)] = agent, copy.copy(agent)  # First, since handoffs form cycles.
            self._equip(self._made[id(agent)][1])
        twin: A = self._made[id(agent)][1]
        return twin

    def _equip(self, twin: Agent[Any]) -> None:
        base: type = type(twin)
        twin.__class__ = _durable_class(base)
        # The SDK gives default settings only to a model's name, so ours must apply them.
        has_defaults = twin.model_settings == default_settings(twin.model)
        twin.model = DurableModel(twin.model, self._options, has_defaults=has_defaults)
        twin.model_settings = ModelSettings() if has_defaults else replace(twin.model_settings)
        twin.hooks = Hooks(twin.hooks)
        twin.tools = list(twin.tools)
        twin.input_guardrails = tools.guarding_input(twin.input_guardrails)
        twin.output_guardrails = tools.guarding_output(twin.output_guardrails)
        twin.handoffs = [
            self._handoff(twin, each) if isinstance(each, Handoff) else self.of(each)
            for each in twin.handoffs
        ]

    def _handoff(self, source: Agent[Any], given: Handoff[Any, Any]) -> Handoff[Any, Any]:
        """Its target is known only once it is invoked."""

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            target: Agent[Any] = self.of(await given.on_invoke_handoff(context, arguments))
            # A saved `RunState` finds its agent only through a handoff that `handoff()` has made.
            linked = agents.handoff(target)
            for name in (each.name for each in fields(Handoff) if not each.name.startswith("_")):
                setattr(linked, name, getattr(unlinked, name))
            source.handoffs = [linked if each is unlinked else each for each in source.handoffs]
            return target

        unlinked = replace(given, on_invoke_handoff=invoke)
        return unlinked


class _Durable(Agent[Any]):
    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        """The SDK asks at each turn, and only here are the tools of MCP servers to be had."""
        if not (isinstance(self.model, DurableModel) and isinstance(self.hooks, Hooks)):
            raise InvalidInputError(
                f"The model or the hooks of the durable agent {self.name!r} were replaced. Change "
                "the agent first, and then call durable()."
            )
        theirs, options = await super().get_all_tools(run_context), self.model.options
        if current_flow() is None:
            options.check_outside(f"The agent {self.name!r}")
            return theirs
        context_here.set(run_context)
        options = run.options if (run := Run.of(run_context)) else options
        if clash := name_clash(options, (each.name for each in theirs)):
            raise InvalidInputError(clash)

        async def find(call_id: str) -> Run:
            return await Run.find(run_context, self, run_context.turn_input, [call_id])

        recorded = (tools.recorded(each, find, run_context.context) for each in theirs)
        return [*recorded, *tools.ours(options, find)]

    def as_tool(self, *args: Any, **keywords: Any) -> FunctionTool:
        tool = super().as_tool(*args, **keywords)
        setattr(tool, tools.RECORDS_ITSELF, True)
        return tool


@cache
def _durable_class(base: type) -> Any:
    return type(base.__name__, (_Durable, base), {})
