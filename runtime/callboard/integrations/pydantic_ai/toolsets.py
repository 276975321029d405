"""Callboard's tools for an agent, and the agent's own tools as steps.

Pydantic AI records only those toolsets that have an `id` and are there when the agent is made. So
every call goes through one such toolset of ours, whatever it belongs to. That way the library still
records what a tool enqueues, emits or defers.
"""

from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from pydantic_ai import Agent, FunctionToolset, RunContext, Tool, ToolsetTool
from pydantic_ai.exceptions import ToolFailed, UserError
from pydantic_ai.messages import ToolReturn
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import AbstractToolset, WrapperToolset

from callboard.integrations.options import Options, name_clash
from callboard.integrations.pydantic_ai import messages
from callboard.integrations.pydantic_ai.backend import (
    Engine,
    ToolCalled,
    spec_wrapping,
    tool_called,
)
from callboard.integrations.pydantic_ai.runs import runs_here
from callboard.workflows.definition import OutcomeUnknownError


def our_tools(options: Options) -> FunctionToolset[Any]:
    def calling(name: str) -> Any:
        async def call(ctx: RunContext[Any], /, **arguments: Any) -> Any:
            run = runs_here().open[ctx.run_id]
            result = await run.core.call(ctx.tool_call_id or "", name, arguments)
            if result.is_error:
                raise ToolFailed(result.text)
            images = messages.images_of(result)
            return ToolReturn(result.text, content=images) if images else result.text

        return call

    make = partial(Tool.from_schema, takes_ctx=True, sequential=True, strict=False)
    tools = [make(calling(s.name), s.name, s.description, s.parameters) for s in options.schemas]
    return FunctionToolset(tools, id="callboard")


@dataclass
class AsSteps(WrapperToolset[Any]):
    ours: FunctionToolset[Any]
    options: Options

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        theirs = await self.wrapped.get_tools(ctx)
        if clash := name_clash(self.options, theirs):
            raise UserError(clash)
        return theirs | await self.ours.get_tools(ctx) if self.ours.tools else theirs

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if name in self.ours.tools:
            return await self.ours.call_tool(name, tool_args, ctx, tool)
        if tool.tool_def.durable is False:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        token = tool_called.set(ToolCalled(self.wrapped.call_tool))
        try:
            return await _recorded().call_tool(name, tool_args, ctx, tool)
        except OutcomeUnknownError as error:
            raise ToolFailed(str(error)) from None
        finally:
            tool_called.reset(token)


class _Relay(FunctionToolset[Any]):
    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        called, before = tool_called.get(), copy(ctx.usage)
        ctx.usage = copy(before)  # The context is this step's own. Other tools run meanwhile.
        try:
            result = await called.call(name, tool_args, ctx, tool)
        finally:
            called.spent = None if ctx.usage == before else ctx.usage - before
        called.text = messages.result_text(result)
        return result


class _RelayEngine(Engine):
    engine_spec = spec_wrapping("function")


@cache
def _recorded() -> AbstractToolset[Any]:
    relay = _Relay(id="relay")
    owner = Agent(TestModel(), name="relay", toolsets=[relay], capabilities=[_RelayEngine()])
    engine = _RelayEngine.from_agent(owner)
    recorded = engine and engine.get_wrapper_toolset(relay)
    assert recorded
    return recorded
