"""The `mcpServers` JSON that MCP clients share.

It may have comments, and may say `servers` for `mcpServers`. A variable that it names and that is
not set is refused. The value of a variable or header with a secret's name is blanked in what the
model reads.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from callboard.kernel import extras, secrets
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.oserrors import explained
from callboard.mcp.setup.document import MalformedError
from callboard.mcp.setup.jsonc import Jsonc

_MOST_BYTES = 16 << 20
_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_][\w:-]*?)(?::-([^}]*))?\}")


def _expanded(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name not in os.environ and default is None:
            raise ValueError(f"the variable {name} is not set")
        return os.environ.get(name) or default or ""

    return _VARIABLE.sub(value, text)


def _as_text(given: object) -> object:
    if isinstance(given, bool):
        return str(given).lower()
    return str(given) if isinstance(given, int | float | Path) else given


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it has a NUL")
    return text


def _variables_name(text: str) -> str:
    if "=" in text:
        raise ValueError("a variable's name cannot have `=`")
    return _without_nul(text)


def _one_line(text: str) -> str:
    """The HTTP library would refuse it later, in words that quote it with any token."""
    if not text.strip().isprintable():
        raise ValueError("it has a line break or another control character")
    return text.strip()


_Text = Annotated[
    str, BeforeValidator(_as_text), AfterValidator(_expanded), AfterValidator(_without_nul)
]
_Variable = Annotated[str, AfterValidator(_variables_name)]
_Line = Annotated[_Text, AfterValidator(_one_line)]
_Seconds = Annotated[float, Field(gt=0, le=86400)]


class Server(BaseModel):
    """Each client adds keys of its own, so others are passed over, `autoApprove` among them."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    command: _Text | None = None
    args: list[_Text] = Field(default=[], repr=False)
    env: dict[_Variable, _Text] = Field(default={}, repr=False)
    cwd: _Text = "."
    url: _Line | None = Field(
        default=None, validation_alias=AliasChoices("url", "httpUrl", "serverUrl"), repr=False
    )
    headers: dict[_Line, _Line] = Field(default={}, repr=False)
    included: list[str] | None = Field(default=None, validation_alias="includeTools")
    excluded: list[str] = Field(
        default=[], validation_alias=AliasChoices("excludeTools", "disabledTools")
    )
    startup_timeout_sec: _Seconds = 60
    tool_timeout_sec: _Seconds = 300

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("it needs either a `command` or a `url`")
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise ValueError("its `url` must begin with http:// or https://")
        return self

    def offers(self, tool: str) -> bool:
        return tool not in self.excluded and (self.included is None or tool in self.included)


Servers = str | os.PathLike[str] | Mapping[str, Any]
"""A file's path, JSON, or the same as a dict. The outer `mcpServers` may be left out."""


def servers_in(given: Servers) -> dict[str, Server]:
    if isinstance(given, str | os.PathLike):
        given = _load(os.fspath(given))
    if isinstance(given, Mapping):
        outer = (key for key in ("mcpServers", "servers") if _holds_servers(given.get(key)))
        given = given[key] if (key := next(outer, None)) else given
    if not isinstance(given, Mapping):
        raise InvalidInputError(
            'MCP servers are a path, or a table such as {"NAME": {"command": "PROGRAM"}}; '
            f"not a {type(given).__name__}."
        )
    servers = {str(name): _server(name, entry) for name, entry in given.items() if _is_on(entry)}
    if servers:
        extras.require("mcp")
    return servers


def _holds_servers(value: object) -> bool:
    """Unlike the entry of a server that happens to have such a name."""
    return isinstance(value, Mapping) and not {"command", "url"} & value.keys()


def _is_on(entry: object) -> bool:
    if not isinstance(entry, Mapping):
        return True
    return not entry.get("disabled", False) and bool(entry.get("enabled", True))


def _load(source: str) -> dict[str, Any]:
    text, name = source, "The JSON of MCP servers"
    try:
        if not source.lstrip().startswith("{") and "\0" not in source:  # No path has a NUL.
            with explained(f"read {source}", InvalidInputError), open(source, "rb") as file:
                name, data = source, file.read(_MOST_BYTES + 1)
            if len(data) > _MOST_BYTES:
                raise InvalidInputError(f"{source} is over {_MOST_BYTES >> 20} MiB.")
            text = data.decode("utf-8-sig")
        return Jsonc(text).value
    except UnicodeError:
        raise InvalidInputError(f"{name} is not UTF-8.") from None
    except MalformedError as error:
        raise InvalidInputError(f"{name} is not valid JSON: {error}.") from None


def _server(name: str, entry: object) -> Server:
    if isinstance(entry, Server):
        return entry
    try:
        server = Server.model_validate(entry)
    except ValidationError as error:  # Its own text would quote the entry, with any token in it.
        problem = error.errors()[0]
        place = f"`{'.'.join(map(str, problem['loc']))}`: " * bool(problem["loc"])
        why = problem["msg"].removeprefix("Value error, ").removesuffix(" or instance of Server")
        raise InvalidInputError(f"The MCP server {name!r} is not valid: {place}{why}.") from None
    tokens = {header: value.rpartition(" ")[2] for header, value in server.headers.items()}
    secrets.learn([*secrets.of(server.env), *secrets.of(tokens)])
    return server
