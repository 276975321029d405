"""The real model of the agent that has the turn, as this run's configuration has chosen it."""

from typing import Any

from agents import Model, ModelSettings, ModelTracing
from attrs import frozen

from callboard.agents.conversations.values import Usage
from callboard.integrations import Options
from callboard.integrations.openai_agents import items, replies


@frozen
class Speaker:
    model: Model
    defaults: ModelSettings
    options: Options

    @property
    def name(self) -> str:
        name = getattr(self.model, "model", None)
        return name if isinstance(name, str) else type(self.model).__name__

    def with_defaults(self, request: dict[str, Any]) -> dict[str, Any]:
        return request | {"model_settings": self.defaults.resolve(request["model_settings"])}

    async def summarise(self, system: str, text: str, most: int) -> tuple[str, Usage | None]:
        request = named(
            system, text, ModelSettings(max_tokens=most), [], None, [], ModelTracing.DISABLED
        )
        reply = replies.dump(await self.model.get_response(**request))
        return items.reply_of(reply["output"]).text, items.usage_of(reply["usage"])


def named(*args: Any, **keywords: Any) -> dict[str, Any]:
    """The SDK passes them by name for a whole reply, and by place for a stream."""
    names = ("system_instructions", "input", "model_settings", "tools", "output_schema")
    by_place = dict(zip((*names, "handoffs", "tracing"), args, strict=False))
    return (
        dict.fromkeys(("previous_response_id", "conversation_id", "prompt")) | by_place | keywords
    )
