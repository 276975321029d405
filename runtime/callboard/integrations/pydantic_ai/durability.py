"""The capability, whose hooks tie a run of Pydantic AI's to an `AgentRun`."""

from collections.abc import Mapping
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import Any, Unpack

from pydantic_ai import Agent, DeferredToolRequests, ModelRequestNode, RunContext
from pydantic_ai.agent import EventStreamHandler
from pydantic_ai.durable_exec import conversation_id_from_run_id, replay_scope
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.output import PendingModelResponse
from pydantic_ai.run import AgentRunResult
from pydantic_ai.toolsets import AbstractToolset
from pydantic_graph import End

from callboard.agents.conversations.values import Prices
from callboard.agents.models.facts import Facts
from callboard.agents.models.model import ContextTooLongError
from callboard.agents.models.refusals import meaning
from callboard.integrations.options import OptionArguments, Options
from callboard.integrations.places import async_flow
from callboard.integrations.pydantic_ai.backend import Engine
from callboard.integrations.pydantic_ai.runs import Run, runs_here
from callboard.integrations.pydantic_ai.toolsets import AsSteps, our_tools


class CallboardDurability(Engine):
    """Makes an agent's runs durable inside a workflow. Outside one, it changes nothing.

    A tool's result is stored as JSON, which is what hooks then see. A prompt that is too long is
    compacted and sent again. After a handoff, `result.all_messages()` begins with the brief, and
    system prompts and instructions stay. In `run_sync`, tools run one at a time.

    Args:
        name: Tells the agent from others in one workflow. By default, the agent's own.
        models: Other model objects that a run may choose, by a name for each.
        event_stream_handler: Gets a model's events as they come, inside its step.
        **options: As for `callboard.integrations.Options`.

    Raises:
        InvalidInputError: An option is not valid.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        models: Mapping[str, Model] | None = None,
        event_stream_handler: EventStreamHandler[Any] | None = None,
        **options: Unpack[OptionArguments],
    ) -> None:
        super().__init__(name=name, models=models, event_stream_handler=event_stream_handler)
        self._options = Options(**options)
        self._our_tools = our_tools(self._options)
        self._facts: dict[str, Facts] = {}

    # What it adds

    def get_instructions(self) -> str | None:
        return self._options.instructions or None

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        if not self.in_durable_context:
            return None
        return AsSteps(toolset, self._our_tools, self._options)

    # What a replay must find the same

    def get_default_run_id(self) -> str | None:
        return runs_here().new_id() if self.in_durable_context else None

    def get_default_conversation_id(self, run_id: str) -> str | None:
        return conversation_id_from_run_id(run_id) if self.in_durable_context else None

    async def get_run_start_time(self, run_id: str) -> datetime | None:
        if not self.in_durable_context:
            return None
        return datetime.fromtimestamp(await async_flow().now(key=f"{run_id}/start"), UTC)

    # A run

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> AgentRunResult[Any]:
        if not (self.in_durable_context and isinstance(ctx.model, Model)):
            self._options.check_outside(f"The agent {self.name!r}")
            return await super().wrap_run(ctx, handler=handler)
        runs = runs_here().open
        run = runs[ctx.run_id] = Run(
            self.name, self._options, ctx, ctx.model, self._prices(ctx.model)
        )
        in_turn = Agent.parallel_tool_call_execution_mode("sequential")
        try:
            async with run.core:
                with replay_scope(), in_turn if run.blocks else nullcontext():
                    return await super().wrap_run(ctx, handler=handler)
        finally:
            del runs[ctx.run_id]

    def _prices(self, model: Model) -> Prices | None:
        if isinstance(model, FallbackModel):
            return None  # They depend on which one answers.
        if (facts := self._facts.get(model.model_id)) is None:
            facts = self._facts[model.model_id] = Facts(model)
        return facts.prices()

    def _run_of(self, ctx: RunContext[Any]) -> Run | None:
        return runs_here().open.get(ctx.run_id) if self.in_durable_context else None

    async def process_history(
        self, ctx: RunContext[Any], messages: list[ModelMessage]
    ) -> list[ModelMessage]:
        run = self._run_of(ctx)  # A history that ends with a response is that of a suspended one.
        is_a_turn = bool(messages) and isinstance(messages[-1], ModelRequest)
        return await run.next_turn(messages) if run and is_a_turn else messages

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        run = self._run_of(ctx)
        if not (run and isinstance(meaning(error, "", None, ()), ContextTooLongError)):
            raise error
        ctx.messages[:] = await run.next_turn(list(ctx.messages), too_long=True)
        raise RetryModelRequest

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if (run := self._run_of(ctx)) and run.was_shortened:
            request_context.messages = list(ctx.messages)
        return await super().prepare_model_request(ctx, request_context)

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        if not (isinstance(result, End) and (run := self._run_of(ctx))):
            return result
        output = result.data.output
        can_go_on = Agent.is_call_tools_node(node)  # `run_stream` has given its output away.
        is_a_pause = isinstance(output, DeferredToolRequests | PendingModelResponse)
        if is_a_pause or (can_go_on and ctx.pending_messages):
            return result
        request = await run.finish(output, ctx.messages, last=not can_go_on)
        return ModelRequestNode[Any, Any](request) if request else result
