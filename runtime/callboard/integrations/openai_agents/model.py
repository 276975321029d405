"""The agent's model, with each call a step of the workflow."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import agents
from agents import Model, ModelProvider, ModelResponse, ModelSettings, RunContextWrapper

from callboard.agents.conversations.values import Usage
from callboard.agents.models.model import says_too_long
from callboard.integrations import Options
from callboard.integrations.openai_agents import items, replies
from callboard.integrations.openai_agents.replies import Reply
from callboard.integrations.openai_agents.run import Run
from callboard.workflows.definition import current_flow

context_here = ContextVar[RunContextWrapper[Any]]("callboard.openai_agents.context")
"""Of the run whose turn this is. The SDK gives it to hooks, and not to the model."""

_FAILED = ("response.failed", "response.incomplete", "response.error", "error")


class DurableModel(Model):
    def __init__(
        self, given: str | Model | None, provider: ModelProvider | None, options: Options
    ) -> None:
        self._given, self._provider, self.options = given, provider, options
        self.assumes_provider = provider is None and not isinstance(given, Model)

    @cached_property
    def _inner(self) -> Model:
        """Not before it is needed, since making it needs the provider's key."""
        if isinstance(self._given, Model):
            return self._given
        return (self._provider or agents.MultiProvider()).get_model(self._given)

    @property
    def name(self) -> str:
        name = getattr(self._inner, "model", None)
        return name if isinstance(name, str) else type(self._inner).__name__

    def __getattr__(self, name: str) -> Any:
        """The SDK asks a model for more than its interface has, such as whether it caches."""
        if name.startswith("__") or name == "_inner":
            raise AttributeError(name)
        return getattr(self._inner, name)

    def get_retry_advice(self, request: agents.ModelRetryAdviceRequest) -> Any:
        return self._inner.get_retry_advice(request)

    def get_live_input_mode(self) -> Any:
        return self._inner.get_live_input_mode()

    async def close(self) -> None:
        await self._inner.close()

    async def get_response(self, *args: Any, **keywords: Any) -> ModelResponse:
        if current_flow() is None:
            return await self._inner.get_response(*args, **keywords)

        async def ask(request: dict[str, Any]) -> Reply:
            return replies.dump(await self._inner.get_response(**request))

        return replies.load(await self._reply(ask, _named(*args, **keywords)))

    def stream_response(self, *args: Any, **keywords: Any) -> AsyncIterator[Any]:
        if current_flow() is None:
            return self._inner.stream_response(*args, **keywords)
        return self._stream(_named(*args, **keywords))

    async def _stream(self, request: dict[str, Any]) -> AsyncIterator[Any]:
        """The last event, on which the SDK acts, comes only once the reply is saved."""
        if (settings := request["model_settings"]).include_usage is None:
            # The SDK asks only OpenAI's own address for it, and budgets and handoff need it.
            request["model_settings"] = replace(settings, include_usage=True)
        live, count = asyncio.Queue[Any](), 0
        step = asyncio.create_task(self._reply(partial(self._relay, live.put_nowait), request))
        step.add_done_callback(lambda _: live.put_nowait(None))
        try:
            while (event := await live.get()) is not None:
                count += 1
                yield event
        finally:
            step.cancel()
            await asyncio.gather(step, return_exceptions=True)
        reply = step.result()
        for event in () if count else replies.events_of(reply):
            count += 1
            yield event
        yield replies.last_event_of(reply, count)

    async def _relay(self, forward: Callable[[Any], None], request: dict[str, Any]) -> Reply:
        whole, done, why = None, [], "it ended early"
        async for event in self._inner.stream_response(**request):
            if event.type == "response.completed":
                whole = event.response
            elif event.type in _FAILED:
                why = getattr(event, "message", event.type)
            else:
                done += [event.item] if event.type == "response.output_item.done" else []
                forward(event)
        if whole is None:
            raise agents.ModelBehaviorError(f"The model's stream has no final response: {why}.")
        return replies.dump_streamed(whole, done)

    async def _reply(self, ask: Callable[[dict[str, Any]], Any], request: dict[str, Any]) -> Reply:
        run = Run.of(context_here.get())
        assert run, "The hook before a model call has found it."
        given = agents.ItemHelpers.input_to_new_input_list(request["input"])
        server = {name: request[name] for name in ("previous_response_id", "conversation_id")}
        system = "\n\n".join(
            filter(None, (request["system_instructions"], run.options.instructions))
        )
        request["system_instructions"] = system or None
        while True:
            request["input"], follows = run.request(given, server_has_rest=any(server.values()))
            request |= server if follows else dict.fromkeys(server)
            try:
                return await run.call_model(partial(ask, request))
            except Exception as error:
                if not says_too_long(str(error)):
                    raise
            await run.make_room()

    async def summarise(self, system: str, text: str, most: int) -> tuple[str, Usage | None]:
        settings, tracing = ModelSettings(max_tokens=most), agents.ModelTracing.DISABLED
        request = _named(system, text, settings, [], None, [], tracing)
        reply = replies.dump(await self._inner.get_response(**request))
        return items.reply_of(reply["output"]).text, items.usage_of(reply["usage"])


def _named(*args: Any, **keywords: Any) -> dict[str, Any]:
    """The SDK passes them by name for a whole reply, and by place for a stream."""
    names = ("system_instructions", "input", "model_settings", "tools", "output_schema")
    by_place = dict(zip((*names, "handoffs", "tracing"), args, strict=False))
    return (
        dict.fromkeys(("previous_response_id", "conversation_id", "prompt")) | by_place | keywords
    )
