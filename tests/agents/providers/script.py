"""What a script can have a provider say."""

from dataclasses import dataclass, field

from callboard.models import Usage


@dataclass
class Say:
    text: str = ""
    calls: tuple = ()
    thinking: str = ""
    usage: Usage | None = None
    length: bool = False
    """It stopped at the output limit."""
    refusal: str = ""
    """It declined, for this reason."""
    reason: str | None = None
    """Why it stopped, in the provider's word."""
    hidden_reasoning: int = 0
    """Tokens that Chat Completions leaves out of `completion_tokens`, as xAI does."""
    cut: int | None = None
    """Send only so many events, and then do as `then` says."""
    then: str = "end"
    """`end` the body, `drop` the connection, `hang`, or send an `error` event."""
    omit: tuple = ()
    """Any of `usage`, `index`, `id` and `stream`."""


@dataclass
class Fail(Exception):  # noqa: N818
    status: int
    message: str = "It failed."
    code: str | None = None
    headers: dict = field(default_factory=dict)
    kind: str | None = None
    """The error's `type` in OpenAI's shapes, if its status does not imply that."""
