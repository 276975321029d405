"""What crosses between the loop and the owner. Dataclasses, because requests carry them too."""

import base64
import difflib
import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self, get_args

from pydantic import ConfigDict, Field

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import shorten

Count = Annotated[int, Field(ge=0, lt=1 << 53)]
Price = Annotated[float, Field(ge=0, le=1e9)]
Text = Annotated[str, Field(max_length=16 << 20)]
Permissions = Literal["read-only", "ask", "workspace-write", "full"]
"""From least to most."""
MediaType = Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
MOST_IMAGES = 8
"""In one message."""
MOST_IMAGE_BYTES = 3_750_000
"""As base64 that is 5 MB, the least that a large provider allows."""
IMAGE_CHARS = 6000
"""Text of about as many tokens as an image, which providers scale down to about 1,600."""
_MOST_DIFF_CHARS = 1 << 16
_MOST_COMPARED_LINES = 5000  # The time to compare them can grow with the square of this.
_SIGNATURES: dict[MediaType, bytes] = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
_BASE64 = r"^([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}([A-Za-z0-9+/]{2}|[A-Za-z0-9+/]=|==)$"


def least_of(permissions: Permissions, wanted: Permissions | None) -> Permissions:
    return min(permissions, wanted or permissions, key=get_args(Permissions).index)


class _Checked:
    """pydantic would trust an instance that comes in a request, though nothing has checked it."""

    __slots__ = ()
    __pydantic_config__ = ConfigDict(revalidate_instances="always")


@dataclass(frozen=True, slots=True)
class ToolCall(_Checked):
    """A model's request to run a tool. The result is the message whose `call_id` is its `id`."""

    id: Text
    name: Text
    arguments: Text = "{}"
    """JSON as the model wrote it, which may not parse."""


@dataclass(frozen=True, slots=True)
class Image(_Checked):
    """A picture in a user's message or a tool's result."""

    media_type: MediaType
    data: Annotated[str, Field(max_length=MOST_IMAGE_BYTES // 3 * 4, pattern=_BASE64)]
    """The file's bytes, as base64."""

    @property
    def url(self) -> str:
        """The image as a `data:` URL."""
        return f"data:{self.media_type};base64,{self.data}"

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """The image in a file's `content`, which also tells its type.

        Raises:
            InvalidInputError: It is not PNG, JPEG, GIF or WebP, or has over 3,750,000 bytes.
        """
        if len(content) > MOST_IMAGE_BYTES:
            raise InvalidInputError(
                f"An image has at most {MOST_IMAGE_BYTES:,} bytes, and this has {len(content):,}. "
                "Scale it down."
            )
        for media_type, signature in _SIGNATURES.items():
            if re.match(signature, content, re.DOTALL):
                return cls(media_type, base64.b64encode(content).decode())
        raise InvalidInputError("An image must be a PNG, JPEG, GIF or WebP file.")

    def __repr__(self) -> str:
        return f"<Image {self.media_type} of about {len(self.data) * 3 // 4:,} bytes>"


@dataclass(frozen=True, slots=True)
class Edit(_Checked):
    """A change to a file, which an agent has made with a tool of its own."""

    path: Text
    diff: Text = ""
    """The hunks of a unified diff. Empty if the texts are unknown, or too long to compare."""

    @classmethod
    def between(cls, path: str, old: str | None, new: str) -> Self:
        """The edit of `path` that puts the text `new` in place of `old`. A long diff is cut.

        Blank any secrets first, as one of several lines is not recognised in a diff.
        """
        before, after = (old or "").splitlines(), new.splitlines()
        if len(before) * len(after) > _MOST_COMPARED_LINES**2:
            return cls(path)
        lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
        return cls(path, shorten("\n".join(lines), _MOST_DIFF_CHARS, "\n[cut]"))


@dataclass(frozen=True, slots=True)
class PlanEntry(_Checked):
    """A step of the plan that an agent keeps for itself, apart from its todos."""

    text: Text
    status: Literal["pending", "in_progress", "completed"] = "pending"


@dataclass(frozen=True, slots=True)
class Message(_Checked):
    """One entry of a transcript: what a user, the model or a tool said."""

    role: Literal["user", "assistant", "tool"]
    text: Text = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: Text | None = None
    """Of the call that a tool message answers."""
    is_error: bool = False
    parks: bool = False
    """On a tool message: the agent now sleeps until something wakes it."""
    file: tuple[Literal["read", "wrote"], Text] | None = None
    """On a tool message: the file that the call touched, for briefs."""
    sender: Text | None = None
    """Of a user message that is not a person's: `runtime`, `handoff`, or `session:NAME`."""
    native: Text | None = None
    """JSON that the provider wants back with an assistant message, such as its reasoning."""
    images: Annotated[tuple[Image, ...], Field(max_length=MOST_IMAGES)] = ()
    """Of a user or tool message. The model sees them after the text."""
    card: Text = ""
    """On an assistant message: a changed context card, which the model was shown just before."""
    failed_job: Text = ""
    """On a tool's or the runtime's message that reports failed jobs: a line about the first."""
    edits: tuple[Edit, ...] = ()
    """On a tool message: what the call changed, for briefs and for people. No model is sent it."""


@dataclass(frozen=True, slots=True)
class Usage(_Checked):
    """The tokens of one model call, or with `+`, of several."""

    input_tokens: Count = 0
    """The whole prompt, with what was read from a cache or written to one."""
    output_tokens: Count = 0
    cached_tokens: Count = 0
    cache_write_tokens: Count = 0

    @property
    def total(self) -> int:
        """Input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


@dataclass(frozen=True, slots=True)
class Prices:
    """For a million tokens. The two cache prices default to the price of input."""

    input: Price
    output: Price
    cached: Price | None = None
    cache_write: Price | None = None
    above: "tuple[int, Prices] | None" = None
    """Other prices, for a whole call whose prompt has more than so many tokens."""

    def of(self, usage: Usage) -> float:
        """What the `usage` of one call costs, in the currency of the prices."""
        if self.above and usage.input_tokens > self.above[0]:
            return self.above[1].of(usage)
        cost = usage.input_tokens * self.input + usage.output_tokens * self.output
        for tokens, price in (
            (usage.cached_tokens, self.cached),
            (usage.cache_write_tokens, self.cache_write),
        ):
            cost += 0 if price is None else tokens * (price - self.input)
        return cost / 1e6


@dataclass(frozen=True, slots=True)
class Budget(_Checked):
    """Limits for a session and all below it, over its whole life.

    Args:
        tokens: Input and output tokens together. With None, there is no limit.
        depth: How many levels of subagents there may be below it.
        subagents: How many subagents may be started in all.
        concurrency: Subagents at work at once. One that is parked does not count.
    """

    tokens: Count | None = None
    depth: Annotated[int, Field(ge=0, le=16)] = 3
    subagents: Count = 1000
    concurrency: Annotated[int, Field(ge=1, le=10_000)] = 16


@dataclass(frozen=True, slots=True)
class Settings(_Checked):
    model: Text | None = None
    effort: Text | None = None
    permissions: Permissions | None = None
    tools: tuple[Text, ...] | None = None
    cwd: Text | None = None
