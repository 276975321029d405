"""A tool, who calls it, and what it replies."""

import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

import orjson
import trio
from attrs import Factory, frozen
from pydantic import BaseModel, ConfigDict, Field, create_model

from callboard.agents.blame import user_code
from callboard.agents.conversations.showing import get_fingerprints, show_text
from callboard.agents.conversations.values import Image
from callboard.agents.models.model import ToolSchema
from callboard.agents.policy import Effect
from callboard.client.client import TrioClient
from callboard.jobs.commands import environment, fingerprints
from callboard.kernel import api_keys, secrets
from callboard.kernel.codec import to_wire
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Operation
from callboard.kernel.text import encodable

A = TypeVar("A", bound=BaseModel)

Harm = Literal["none", "adds", "destroys"]
Foreseen = Effect | Awaitable[Effect | None] | None

Filled = Annotated[str, Field(min_length=1)]
"""For an optional argument, where an empty string then counts as leaving it out."""

REPLY_BYTES = 7800
PAGE_BYTES = REPLY_BYTES - 1400
"""Leaves room for a heading, and for how to get the rest."""


@frozen
class ToolContext:
    client: TrioClient
    session: str
    cwd: Path
    secrets: Collection[str] = ()
    models: Collection[str] = ()
    """The names that it may give a subagent's `model`."""
    tools: Mapping[str, "Tool[Any]"] = Factory(dict)
    call_id: str = ""
    """The id that the transcript has for the call, if it is in one."""
    is_id_unique: bool = False
    """`call_id` is not the transcript's, and no other call will ever have it."""
    in_threads: list[str] = Factory(list)
    """The tools whose plain functions are running now. A cancel does not stop those."""
    hold_s: float | None = None
    """How long a call may wait for jobs before it parks. With None, as long as it was asked to."""
    brings_news: bool = False
    """Whether the host follows each reply with the news, unread mail included."""
    handoff_wanted: trio.Event | None = None
    """For an agent whose calls cannot move to its successor. Once it is set, they stop waiting for
    approval, and each approval stands for the successor's same call."""
    pass_keys: Collection[str] = ()
    """The variables with providers' keys that a person has let its commands inherit."""
    detached: Callable[[str | None], Mapping[str, Any]] | None = None
    """For a host that runs no model: from a model's name, how to run a subagent elsewhere."""

    @property
    def is_handing_off(self) -> bool:
        return self.handoff_wanted is not None and self.handoff_wanted.is_set()

    def environment(self) -> bytes:
        """What its commands inherit."""
        return api_keys.without(environment.capture(), self.secrets, but=self.pass_keys)

    async def invoke(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function of the user's: `async def` on the host's loop, and `def` in a thread."""
        bound = partial(function, *args, **kwargs)
        with user_code():
            if inspect.iscoroutinefunction(function):
                value = bound()
            else:
                value = await trio.to_thread.run_sync(bound, abandon_on_cancel=True)
            if not inspect.isawaitable(value):
                return value
            return await (self.client.on_host(lambda: value) if self.client.on_host else value)

    def redact(self, text: str) -> str:
        """Blank the keys and secrets that this process knows."""
        secrets.learn([*self.secrets, *secrets.had_so_far()])
        return encodable(secrets.blank(api_keys.redact(text, self.secrets)))

    async def show(self, text: str) -> str:
        """As `redact`, with those of jobs and other processes too."""
        return await self.client.call(show_text(text=self.redact(text)), shield="once_sent")

    async def blanking(self) -> Callable[[str], str]:
        """A function, for any thread, that does as `show`. Search only what it has blanked."""
        self.redact("")  # This learns the process's own.
        owners = [await self.client.call(get_fingerprints())]
        return lambda text: secrets.blank(
            api_keys.redact(fingerprints.blank(owners, text), self.secrets)
        )


@frozen
class Reply:
    text: str
    """What the model reads."""
    data: dict[str, Any] = Factory(dict)
    """The same facts as JSON values, for programs."""
    is_error: bool = False
    parks: bool = False
    whole: bool = False
    """Its text keeps its own bound, and must not be cut."""
    file: tuple[Literal["read", "wrote"], str] | None = None
    images: tuple[Image, ...] = ()
    """The model sees them after the text."""
    failed_job: str = ""
    """If it waited for jobs and some failed, a line about the first."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


@frozen
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    run: Callable[[ToolContext, A], Awaitable[Reply]]
    set: str = ""
    repeatable: bool = False
    """Safe to run again when a crash has left its outcome unknown."""
    effect: Callable[[ToolContext, A], Foreseen] | None = None
    """With none, or for a call of which it says None, no approval is needed."""
    harm: Harm = "destroys"
    """The worst that a call can do, for hosts that decide by it what to ask their user."""
    is_built_in: bool = False

    @cached_property
    def schema(self) -> ToolSchema:
        noise = _NOISE + _BOUNDS if self.is_built_in else _NOISE
        return ToolSchema(self.name, self.description, self._parameters_without(noise))

    @property
    def bounded_parameters(self) -> dict[str, Any]:
        """With the bounds that a model is not sent."""
        return self._parameters_without(_NOISE)

    def _parameters_without(self, noise: tuple[str, ...]) -> dict[str, Any]:
        whole = self.arguments.model_json_schema()
        flat = _flatten(whole, whole.get("$defs", {}), (), noise)
        flat.pop("description", None)
        return {"properties": {}, **flat}


def _flatten(
    node: dict[str, Any], definitions: dict[str, Any], path: tuple[str, ...], noise: tuple[str, ...]
) -> dict[str, Any]:
    """Without references, titles and nulls: some clients refuse them, and all pay for them."""
    node = dict(node)
    if name := node.pop("$ref", "").rpartition("/")[2]:
        inner = {"type": "object"} if name in path else definitions[name]
        return _flatten(inner | node, definitions, (*path, name), noise)
    options = [each for each in node.get("anyOf", ()) if each.get("type") != "null"]
    if len(options) == 1 and node.get("default", "") is None:
        del node["anyOf"]
        return _flatten(options[0] | node, definitions, path, noise)
    flatten = partial(_flatten, definitions=definitions, path=path, noise=noise)
    for key, value in list(node.items()):
        if key in noise or (key == "default" and value in (None, "", False, [])):
            del node[key]
        elif key == "properties":
            node[key] = {field: flatten(each) for field, each in value.items()}
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            node[key] = flatten(value)
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems"):
            node[key] = [flatten(each) for each in value]
    return node


_NOISE = ("$defs", "title", "minLength", "maxLength", "discriminator")
_BOUNDS = ("minimum", "maximum", "exclusiveMaximum", "minItems", "maxItems", "additionalProperties")
"""Every request would pay for those of our own tools. A call that breaks one is told which."""


def built_in(
    set: str,
    harm: Harm,
    *,
    repeatable: bool = False,
    effect: Callable[[ToolContext, Any], Foreseen] | None = None,
    like: Operation[..., Any, Any] | None = None,
) -> Callable[[Callable[[ToolContext, A], Awaitable[Reply]]], Tool[A]]:
    """Makes a tool of a function, with its name, its docstring and its type of arguments.

    With `like`, it takes that operation's arguments, less the session.
    """

    def make(run: Callable[[ToolContext, A], Awaitable[Reply]]) -> Tool[A]:
        _, arguments = inspect.signature(run).parameters.values()
        description = " ".join((run.__doc__ or "").split())
        name, model = run.__name__, _arguments_of(like) if like else arguments.annotation
        return Tool(name, description, model, run, set, repeatable, effect, harm, is_built_in=True)

    return make


def _arguments_of(operation: Operation[..., Any, Any]) -> Any:
    fields: dict[str, Any] = {
        each.name: (each.annotation, Field(each.default, description=each.description))
        for each in operation.parameters
        if each.name != "session"
    }
    return create_model(operation.name, __base__=Arguments, **fields)


def fitting(lines: Iterable[str], room: int = PAGE_BYTES) -> list[str]:
    """As many of the first lines as fit, and at least one."""
    shown = list[str]()
    for line in lines:
        if (room := room - len(line.encode()) - 1) < 0 and shown:
            break
        shown.append(line)
    return shown


def page_of(lines: Sequence[str], cursor: int, tool: str) -> str:
    """The lines from `cursor` on that fit in a reply, and how to get the rest."""
    shown = fitting(_from_cursor(lines, cursor))
    end = cursor + len(shown)
    return "\n".join([*shown, more(tool, end)] if end < len(lines) else shown)


def text_page(text: str, cursor: int, width: int, room: int = PAGE_BYTES) -> tuple[str, int | None]:
    """A page, and the cursor of the next. A line over `width` counts as several."""
    pieces = pieces_of(text, width)
    shown = fitting(_from_cursor(pieces, cursor), room)
    end = cursor + len(shown)
    return "".join(shown), end if end < len(pieces) else None


def pieces_of(text: str, width: int) -> list[str]:
    return re.findall(rf".{{0,{width}}}\n|.{{1,{width}}}", text)


def broken_off(page: str) -> str:
    return page if page.endswith("\n") else f"{page}\n[that line goes on] "


def _from_cursor(lines: Sequence[str], cursor: int) -> Sequence[str]:
    if cursor and cursor >= len(lines):
        raise InvalidInputError(f"cursor={cursor} is past the end, which is at {len(lines)}.")
    return lines[cursor:]


def more(tool: str, cursor: int) -> str:
    return f"[more: repeat this {tool} call with cursor={cursor}]"


def as_data(value: object) -> Any:
    return orjson.loads(to_wire(value))
