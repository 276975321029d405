"""What the loop needs of a model."""

import copy
import json
import os
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal

from attrs import Factory, frozen

from callboard.agents.conversations.values import IMAGE_CHARS, Message, Prices, Usage
from callboard.kernel import api_keys
from callboard.kernel.errors import CallboardError

NO_CARD = "<context-card>\nThe earlier cards no longer apply.\n</context-card>"
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) (is )?too long|too many input tokens"
    r"|maximum prompt length|model token limit|range of input length|prompt exceeds max length"
    r"|more than max tokens allowed|input token count.*exceeds"
    # OpenAI's 429 for a prompt larger than a whole minute's allowance, which no pause mends.
    r"|request too large",
    re.I,
)


def says_too_long(refusal: str) -> bool:
    """Whether these words of a provider's are about the length of the prompt."""
    return bool(_TOO_LONG.search(refusal))


@frozen
class ToolSchema:
    name: str
    description: str
    parameters: dict[str, Any]

    def as_openai(self) -> dict[str, Any]:
        return {
            "type": "function",
            "function": {
                "name": self.name,
                "description": self.description,
                "parameters": self.parameters,
            },
        }

    def as_anthropic(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "input_schema": self.parameters}


@frozen
class Prompt:
    """What a model is sent. All but the card only grows at its end, so that a cache hits."""

    session: str
    system: str
    tools: Sequence[ToolSchema]
    messages: Sequence[Message]
    """Each call is followed by its result, though results may be in any order."""
    card: str = ""
    """The present state, for the model to see after the messages, of which it is not one."""
    effort: str | None = None
    max_output: int | None = None
    purpose: Literal["turn", "summary"] = "turn"


@frozen
class Completion:
    """A model's reply, its tokens, and why it stopped."""

    message: Message
    usage: Usage = Factory(Usage)
    stop: Literal["end", "length", "refusal"] = "end"


class ModelError(CallboardError):
    """A model call failed. The transcript is whole, and running the session again resumes it."""


class TransientModelError(ModelError):
    """Worth trying again soon: no connection, a server error, or a stream that was cut off."""


class KeyRefusedError(ModelError):
    """The key is missing, wrong or out of credit. Only a person can mend that."""


class ContextTooLongError(ModelError):
    """The prompt does not fit the model's window."""


class EffortRefusedError(ModelError):
    """The model does not take the prompt's `effort`."""


class RateLimitedError(ModelError):
    """The provider wants a pause: of `retry_after_s` seconds, if it has said how long."""

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Model:
    """Subclass it, and write `complete`. It runs on Trio, and many sessions may call it at once.

    Set `window`, by which handoff is judged, and `prices`, without which no cost is shown.
    """

    name: str = "model"
    prices: Prices | None = None
    max_output: int | None = 8192
    """The most tokens in one reply, if that is known. A budget reserves them before a call."""
    window: int | None = None
    """The most tokens in its context, if that is known."""
    account: str | None = None
    """Names the usage limit that it shares. Its driver meets that by raising RateLimitedError."""

    @property
    def secrets(self) -> Collection[str]:
        """Text that must reach neither the journal nor a job."""
        return ()

    async def load(self) -> None:
        """Do what is slow in finding its `window`, `max_output` and `prices`. Safe to repeat."""

    async def complete(self, prompt: Prompt, stream: Callable[[str], None]) -> Completion:
        """Make one call to the model. It saves nothing, and cancelling it drops the reply.

        Args:
            prompt: The system prompt, tools and messages to send.
            stream: To be given the reply's text as it comes.

        Raises:
            ModelError: The call failed. Do not retry: its subclass tells the agent what to do.
        """
        raise NotImplementedError

    def named(self, name: str) -> "Model":
        """The same provider's model called `name`, whose prices and window are its own."""
        other = copy.copy(self)
        other.name, other.prices, other.window = name, None, None
        return other

    async def aclose(self) -> None:
        """Close any connections. A later `complete` opens them again."""


def size_of(message: Message) -> int:
    """About how many characters a message adds to a prompt."""
    size = 16 + len(message.text) + len(message.card) + IMAGE_CHARS * len(message.images)
    for call in message.calls:
        size += 32 + len(call.name) + len(call.arguments)
    return size


def size_of_tools(prompt: Prompt) -> int:
    return len(json.dumps([tool.as_openai() for tool in prompt.tools]))


def secrets_of(*models: Model) -> list[str]:
    found = {*api_keys.of(os.environ), *(s for m in models for s in m.secrets)}
    return sorted((each for each in found if len(each) >= api_keys.SHORTEST), key=len, reverse=True)
