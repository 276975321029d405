"""A server's tools as ours: their names, what a person is asked, and what the model reads."""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from attrs import field, frozen
from mcp import types
from pydantic import BaseModel, ConfigDict

from callboard.agents.approvals.text import visible
from callboard.agents.conversations.values import MOST_IMAGES, Image
from callboard.agents.models.model import ToolSchema
from callboard.agents.policy import Effect
from callboard.agents.tools.servers.connection import Connection
from callboard.agents.tools.tool import Reply, Tool, ToolContext
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import shorten
from callboard.waits.plan import hash_of

_LONGEST_NAME = 64
_MOST_PROSE = 4000


class _Unchecked(BaseModel):
    """The server checks its own arguments."""

    model_config = ConfigDict(extra="allow")


@frozen
class _ServerTool(Tool[_Unchecked]):
    parameters: dict[str, Any] = field(kw_only=True)

    @property
    def schema(self) -> ToolSchema:
        return ToolSchema(self.name, self.description, {"properties": {}, **self.parameters})


def tools_of(connections: Sequence[Connection], taken: Iterable[str]) -> list[Tool[Any]]:
    """Every name that clashes gets a suffix, so that a rule for one cannot come to mean another."""
    offered = {
        (each.name, listed.name): (each, listed)
        for each in connections
        for listed in each.tools
        if each.server.offers(listed.name)
    }
    names = {key: _usable("__".join(("mcp", *key))) for key in offered}
    uses = Counter([*names.values(), *taken])
    for key, name in names.items():
        if uses[name] > 1 or len(name) > _LONGEST_NAME:
            names[key] = f"{name[: _LONGEST_NAME - 9]}_{hash_of(ascii(key))[:8]}"
    return [_tool(names[key], *offered[key]) for key in offered]


def instructions_of(connections: Sequence[Connection]) -> list[str]:
    return [
        f"The MCP server {each.name} says of its tools:\n{shorten(each.instructions, _MOST_PROSE)}"
        for each in connections
        if each.instructions.strip()
    ]


def _usable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _tool(name: str, connection: Connection, listed: types.Tool) -> Tool[Any]:
    """Its annotations are only the server's word. None makes it free, or safe to repeat."""

    async def run(ctx: ToolContext, args: _Unchecked) -> Reply:
        return _reply(await connection.call(listed.name, args.model_extra or {}))

    def effect(ctx: ToolContext, args: _Unchecked) -> Effect:
        given = json.dumps(args.model_extra, ensure_ascii=False, indent=2).split("\n")
        rows = [f"Call {listed.name} on the MCP server {connection.name}, with:", *given]
        return Effect("command", "\n".join(map(visible, rows)))

    return _ServerTool(
        name,
        shorten(listed.description or listed.name, _MOST_PROSE),
        _Unchecked,
        run,
        set=_usable(f"mcp__{connection.name}"),
        effect=effect,
        parameters=listed.input_schema,
    )


def _reply(result: types.CallToolResult) -> Reply:
    parts = [part for block in result.content for part in _parts_of(block)]
    texts = [part for part in parts if isinstance(part, str)]
    images = [part for part in parts if isinstance(part, Image)]
    if not texts and result.structured_content is not None:
        texts = [json.dumps(result.structured_content, ensure_ascii=False)]
    if images[MOST_IMAGES:]:
        texts.append(f"[Only the first {MOST_IMAGES} of {len(images)} images are shown.]")
    return Reply("\n".join(texts), is_error=result.is_error, images=tuple(images[:MOST_IMAGES]))


def _parts_of(block: types.ContentBlock) -> Iterator[str | Image]:
    match block:
        case types.TextContent(text=text):
            yield text
        case types.ImageContent() | types.AudioContent():
            yield _image(block.data, block.mime_type)
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            yield f"{resource.uri}:\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            yield f"{resource.uri}:"
            yield _image(resource.blob, resource.mime_type)
        case types.ResourceLink():
            yield f"{block.name}: {block.uri}"


def _image(data: str, media_type: str | None) -> Image | str:
    """A provider would refuse a false image, and with it every later request of the session."""
    try:
        return Image.from_bytes(base64.b64decode(data))
    except InvalidInputError as error:
        return f"[Content of type {media_type} is left out. {error}]"
    except ValueError:
        return f"[Content of type {media_type} is left out. It is not base64.]"
