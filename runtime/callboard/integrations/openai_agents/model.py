"""The agent's model, with each call a step of the workflow."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

import agents
from agents import Model, ModelResponse, ModelSettings, RunContextWrapper
from agents.models import get_default_model_settings

from callboard.agents.models.model import says_too_long
from callboard.integrations import Options
from callboard.integrations.openai_agents import replies
from callboard.integrations.openai_agents.launch import current_launch, launch_here
from callboard.integrations.openai_agents.replies import Reply
from callboard.integrations.openai_agents.run import Run
from callboard.integrations.openai_agents.speaker import Speaker, named
from callboard.workflows.definition import current_flow

context_here = ContextVar[RunContextWrapper[Any]]("callboard.openai_agents.context")
"""Of the run whose turn this is. The SDK gives it to hooks, and not to the model."""

_FAILED = ("response.failed", "response.incomplete", "response.error", "error")


class DurableModel(Model):
    def __init__(
        self, given: str | Model | None, options: Options, *, has_defaults: bool = False
    ) -> None:
        self.given, self.options, self._has_defaults = given, options, has_defaults

    @property
    def _inner(self) -> Model:
        return current_launch().model_for(self.given)

    def speaker(self) -> Speaker:
        chosen = current_launch().model or self.given
        defaults = default_settings(chosen) if self._has_defaults else ModelSettings()
        return Speaker(self._inner, defaults, self.options)

    def __getattr__(self, name: str) -> Any:
        """The SDK asks a model for more than its interface has, such as whether it caches."""
        if name.startswith("__") or name == "_inner" or launch_here.get() is None:
            raise AttributeError(name)
        return getattr(self._inner, name)

    def get_retry_advice(self, request: agents.ModelRetryAdviceRequest) -> Any:
        return self._inner.get_retry_advice(request)

    def get_live_input_mode(self) -> Any:
        return self._inner.get_live_input_mode()

    async def close(self) -> None:
        if isinstance(self.given, Model):  # A provider closes those that it has made.
            await self.given.close()

    async def get_response(self, *args: Any, **keywords: Any) -> ModelResponse:
        if current_flow() is None:
            return await self._inner.get_response(
                **self.speaker().with_defaults(named(*args, **keywords))
            )

        async def ask(request: dict[str, Any]) -> Reply:
            return replies.dump(await self._inner.get_response(**request))

        return replies.load(await self._reply(ask, named(*args, **keywords)))

    def stream_response(self, *args: Any, **keywords: Any) -> AsyncIterator[Any]:
        if current_flow() is None:
            return self._inner.stream_response(
                **self.speaker().with_defaults(named(*args, **keywords))
            )
        return self._stream(named(*args, **keywords))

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
        request = run.speaker.with_defaults(request)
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


def default_settings(model: str | Model | None) -> ModelSettings:
    return ModelSettings() if isinstance(model, Model) else get_default_model_settings(model)
