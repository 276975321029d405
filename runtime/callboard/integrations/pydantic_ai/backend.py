"""Pydantic AI's durable operations as steps of a workflow."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, ClassVar

from attrs import define
from pydantic import JsonValue, TypeAdapter
from pydantic_ai import durable_exec as library
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RunUsage

from callboard.agents.conversations.values import Message, Usage
from callboard.integrations.places import async_flow
from callboard.integrations.pydantic_ai import messages
from callboard.integrations.pydantic_ai.runs import runs_here
from callboard.integrations.run import AgentRun
from callboard.workflows.definition import current_flow


@define
class ToolCalled:
    """The call of one of the agent's own tools that is being made."""

    call: Callable[..., Any]
    text: str | None = None
    """Its result for the transcript, if it has returned one."""
    spent: RunUsage | None = None
    """What it has added to `ctx.usage`, as an agent nested in it does."""


tool_called: ContextVar[ToolCalled] = ContextVar("callboard.tool_called")


def spec_wrapping(*kinds: library.ToolsetKind) -> library.DurabilityEngineSpec:
    return library.DurabilityEngineSpec(
        engine_name="Callboard",
        durable_unit_noun="step",
        durable_container_noun="workflow",
        codec=library.JSON_CODEC,
        wrapped_toolset_kinds=frozenset(kinds),
    )


class Engine(library.BaseDurabilityCapability[Any]):
    engine_spec: ClassVar[library.DurabilityEngineSpec] = spec_wrapping()

    @property
    def in_durable_context(self) -> bool:
        return current_flow() is not None

    def get_durable_operation_backend(self) -> library.DurableOperationBackend[Any]:
        return _BACKEND

    async def durable_sleep(self, seconds: float) -> None:
        await async_flow().sleep(max(seconds, 0))

    def external_event_waiter(self) -> library.ExternalEventWaiter:
        return _Signals()


class _Signals(library.ExternalEventWaiter):
    """A token is the workflow's id, a colon and a UUID. It is the name of the message too."""

    async def wait(
        self, name: str, *, ask: Callable[[str], Any], timeout: timedelta | None
    ) -> JsonValue:
        flow = async_flow()
        token = f"{flow.id}:{await flow.uuid(key=f'token {name}')}"

        async def asking() -> JsonValue:
            with library.durable_unit_scope():
                answer: JsonValue = await ask(token)
            return answer

        if (answer := await flow.step(asking, name=f"ask {name}", key=token)) is not None:
            return answer
        seconds = None if timeout is None else timeout.total_seconds()
        try:
            payload: JsonValue = await flow.receive(token, timeout=seconds)
        except TimeoutError:
            raise library.ExternalEventError(f"No answer came within {timeout}.") from None
        return payload


class _Backend(library.DurableOperationBackend[None]):
    def bind(self, operation: library.DurableOperation[Any, Any, Any]) -> "_Bound":
        return _Bound(operation)

    def config_for_tool(self, operation: Any, *, tool: object | None, tool_name: str) -> None:
        return None

    def registrations(self) -> Sequence[Callable[..., object]]:
        return ()


_USAGE = TypeAdapter(RunUsage)
_BACKEND, _NAMER = _Backend(), library.JournalOperationNamer("")


class _Bound(library.BoundDurableOperation[Any, Any, Any]):
    def __init__(self, operation: library.DurableOperation[Any, Any, Any]) -> None:
        self._operation = operation

    @property
    def operation(self) -> library.DurableOperation[Any, Any, Any]:
        return self._operation

    async def __call__(self, params: Any, *, config: object | None = None) -> Any:
        operation, results = self._operation, list[Any]()
        ctx = getattr(params, "ctx", None) or params.run_context
        run = runs_here().open.get(ctx and ctx.run_id)

        async def stored() -> Any:
            with library.durable_unit_scope():
                results.append(await operation.handler(params))
            return operation.result_codec.dump(results[0])

        async def model() -> tuple[Any, Message, Usage]:
            value, (result,) = await stored(), results
            response = result if isinstance(result, ModelResponse) else result.response
            return value, messages.reply_of(response), messages.usage_of(response.usage)

        id = operation.operation_id
        try:
            if run and isinstance(id, library.ModelRequestId):
                value = await run.core.call_model(model)
            elif run and isinstance(id, library.ToolsetCallToolId):
                value = await _call_tool(run.core, ctx, params.name, stored)
            else:
                name = _NAMER.operation_name(id).lstrip("_")
                name += f" {ctx.tool_call_id}" if ctx and ctx.tool_call_id else ""
                value = await (run.core.step(name, stored) if run else _outside(name, ctx, stored))
        finally:
            library.record_durable_unit(executed=bool(results))
        return operation.result_codec.load(value)


async def _call_tool(core: AgentRun, ctx: Any, name: str, stored: Callable[[], Any]) -> Any:
    """What the tool has spent joins the run's usage from its record, so a replay counts it too."""
    called = tool_called.get()

    async def tool() -> tuple[Any, str | None]:
        try:
            value = await stored()
        finally:
            if called.spent:
                core.spend(messages.usage_of(called.spent))
        return [value, called.spent and _USAGE.dump_python(called.spent, mode="json")], called.text

    value, spent = await core.call_tool(ctx.tool_call_id or "", name, tool)
    if spent:
        ctx.usage.incr(_USAGE.validate_python(spent))
    return value


async def _outside(name: str, ctx: Any, function: Callable[[], Any]) -> Any:
    """For the hook of a capability that wraps the whole run."""
    key = f"{ctx and ctx.run_id}/{name}"
    return await async_flow().step(function, name=name, key=f"{key}/{runs_here().count(key)}")
