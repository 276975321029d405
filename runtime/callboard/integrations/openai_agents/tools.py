"""Copies of the agent's tools and guardrails whose calls are recorded, and our own tools."""

import copy
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar

import agents
from agents import FunctionTool, RunContextWrapper, Tool, ToolOriginType
from agents.tool import get_function_tool_origin
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from callboard.integrations import Options
from callboard.integrations.openai_agents import items, replies
from callboard.integrations.openai_agents.effects import ContextEffect, storable
from callboard.integrations.openai_agents.run import Run, last_run_of
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.workflows.definition import OutcomeUnknownError, current_flow

G = TypeVar("G", bound=Any)
FindRun = Callable[[str], Awaitable[Run]]
"""The run that has made the call with this id."""

RECORDS_ITSELF = "callboard_records_itself"
"""An attribute of a tool that is a durable agent, each of whose own calls is a step."""

_ANY_CALL = ResponseFunctionToolCall(type="function_call", call_id="", name="", arguments="")


def ours(options: Options, find: FindRun) -> list[Tool]:
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        run = await find(context.tool_call_id)
        result = await run.core.call(context.tool_call_id, context.tool_name, arguments)
        return items.output_of(result)

    return [
        FunctionTool(each.name, each.description, each.parameters, invoke, strict_json_schema=False)
        for each in options.schemas
    ]


def recorded(tool: Tool, find: FindRun, context: Any) -> Tool:
    """A tool that the provider runs needs no record of its own: it is a part of the reply."""

    def record(function: Callable[..., Any], id_of: Callable[[Any], str]) -> Any:
        async def call(first: Any, *rest: Any) -> Any:
            effect, id = ContextEffect(context, partial(function, first, *rest)), id_of(first)
            return await _call(await find(id), id, tool.name, effect, str)

        return call

    copied: Any = copy.copy(tool) if not isinstance(tool, agents.ComputerTool) else tool
    match tool:
        case FunctionTool():
            if not hasattr(tool, RECORDS_ITSELF):
                copied.on_invoke_tool = _Invoker(tool, find)
            for name in ("tool_input_guardrails", "tool_output_guardrails"):
                guardrails = getattr(tool, name) or ()
                setattr(copied, name, [_for_a_tool(each, find, name) for each in guardrails])
        case agents.CustomTool():
            copied.on_invoke_tool = record(tool.on_invoke_tool, lambda it: it.tool_call_id)
        case agents.ShellTool() | agents.LocalShellTool() if tool.executor:
            copied.executor = record(tool.executor, lambda it: it.data.call_id)
        case agents.ApplyPatchTool():
            edits = {
                name: record(getattr(tool.editor, name), lambda it: it.call_id)
                for name in ("create_file", "update_file", "delete_file")
            }
            copied.editor = SimpleNamespace(**edits)
        case agents.ComputerTool():
            raise InvalidInputError(
                "A durable agent cannot have a ComputerTool, since a replay would click again. "
                "Give it to another agent, and give this one that agent's `as_tool()`."
            )
    recorded: Tool = copied
    return recorded


class _Invoker:
    """Stands in for a tool's `on_invoke_tool`, and passes for it.

    The SDK asks its own invoker whether an approval rule saw the arguments that the tool will get.
    With a plain function in its place, it would skip that check.
    """

    def __init__(self, tool: FunctionTool, find: FindRun) -> None:
        self._tool, self._find = tool, find

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        invoker = type(self._tool.on_invoke_tool)
        return invoker if invoker.__module__.startswith("agents.") else _Invoker

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._tool.on_invoke_tool, name)

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        tool, id = self._tool, context.tool_call_id
        run = await self._find(id)
        effect = ContextEffect(context.context, partial(tool.on_invoke_tool, context, arguments))
        origin = get_function_tool_origin(tool)
        if origin and origin.type is ToolOriginType.AGENT_AS_TOOL:
            return await _call_agent(run, context, effect)
        return await _call(run, id, tool.name, effect, _text_of)


async def _call(
    run: Run, id: str, name: str, effect: ContextEffect, text_of: Callable[[Any], str]
) -> Any:
    async def call() -> tuple[Any, str]:
        output, changes = await effect.run()
        return [storable(output), changes], text_of(output)

    try:
        output, changes = await run.core.call_tool(id, name, call)
    except OutcomeUnknownError as error:
        return str(error)
    effect.restore(changes)
    return output


async def _call_agent(run: Run, context: ToolContext[Any], effect: ContextEffect) -> Any:
    """Its model calls count in the run's usage. It gives None if it pauses for an approval."""

    async def call() -> tuple[Any, str | None]:
        try:
            output, changes = await effect.run()
        finally:
            if spent := items.usage_of(replies.dump_usage(context.usage)):
                run.core.spend(spent)
        record = [storable(output), changes, replies.dump_usage(context.usage)]
        return record, None if output is None else _text_of(output)

    whole, context.usage = context.usage, agents.Usage()
    try:
        output, changes, usage = await run.core.call_tool(
            context.tool_call_id, context.tool_name, call
        )
    except OutcomeUnknownError as error:
        return str(error)
    finally:
        context.usage = whole
    if output is None and not effect.has_run:
        raise CallboardError(
            f"The agent behind {context.tool_name!r} had paused for an approval, which a replay "
            "cannot repeat. Make the tool with `durable(agent).as_tool(...)`."
        )
    whole.add(replies.load_usage(usage))
    effect.restore(changes)
    return output


def _text_of(output: Any) -> str:
    return items.text_of(agents.ItemHelpers.tool_call_output_item(_ANY_CALL, output)["output"])


def guarding_input(guardrails: list[Any]) -> list[Any]:
    """In a race with the model, a replay could not tell how far that had come."""
    return [replace(_guarding(each, Run.find), run_in_parallel=False) for each in guardrails]


def guarding_output(guardrails: list[Any]) -> list[Any]:
    return [_guarding(each, _answered) for each in guardrails]


async def _answered(context: RunContextWrapper[Any], agent: Any, _: object) -> Run:
    return last_run_of(context) or await Run.find(context, agent, context.turn_input)


def _guarding(guardrail: G, find: Callable[..., Awaitable[Run]]) -> G:
    """A guardrail often asks a model, which might not say the same again."""

    async def check(context: RunContextWrapper[Any], agent: Any, checked: Any) -> Any:
        function = partial(guardrail.guardrail_function, context, agent, checked)
        if current_flow() is None:
            return (await ContextEffect(None, function).run())[0]
        run = await find(context, agent, checked)
        verdict = await _verdict(run, name, ContextEffect(context.context, function))
        if verdict.tripwire_triggered:
            await run.aclose()
        return verdict

    name = f"{type(guardrail).__name__} {guardrail.get_name()}"
    copied: G = replace(guardrail, guardrail_function=check, name=guardrail.get_name())
    return copied


def _for_a_tool(guardrail: G, find: FindRun, kind: str) -> G:
    async def check(data: agents.ToolInputGuardrailData) -> Any:
        effect = ContextEffect(data.context.context, partial(guardrail.guardrail_function, data))
        id = data.context.tool_call_id
        return await _verdict(await find(id), f"{kind} {guardrail.get_name()} {id}", effect)

    copied: G = replace(guardrail, guardrail_function=check, name=guardrail.get_name())
    return copied


async def _verdict(run: Run, name: str, effect: ContextEffect) -> Any:
    async def judge() -> Any:
        verdict, changes = await effect.run()
        return [replace(verdict, output_info=storable(verdict.output_info)), changes]

    # Not a step of the run's, which is closed by the time that its answer is checked.
    key = f"{run.core.session} {name}"[-1000:]
    verdict, changes = await current_flow().step(judge, name=name[:200], key=key)
    effect.restore(changes)
    return verdict
