"""All that may differ from one outside agent to another. The base goes by the protocol alone."""

import json
import re
from pathlib import Path
from typing import Literal

from attrs import Factory, frozen

from callboard.acp import effects
from callboard.acp.calls import Call
from callboard.acp.wire import Json, RpcError, take
from callboard.agents.models.model import KeyRefusedError, ModelError, RateLimitedError
from callboard.agents.policy import Effect, Policy

_OURS = re.compile(r"mcp__callboard__(\w+)")
_NO_LOGIN, _USAGE_LIMIT = -32000, -32003


@frozen
class Setting:
    """What an agent is started for."""

    policy: Policy
    cwd: Path
    effort: str | None
    server: tuple[str, ...]
    """The argv of our MCP server."""
    folder: Path
    """Private, and the same for all of a session's processes. It is emptied when one ends."""


@frozen
class Launch:
    """How to start it. A process that was started otherwise is replaced."""

    argv: tuple[str, ...]
    env: dict[str, str | None] = Factory(dict)
    """Changes to the caller's environment."""
    meta: Json = Factory(dict)
    """The `_meta` with which a session is made or reloaded."""
    mode: str | None = None
    options: dict[str, str] = Factory(dict)
    capabilities: Json = Factory(dict)
    names_server: bool = False
    """Whether these already give it our MCP server."""
    tools_wait_s: float = 0
    """How long to wait for it to list our tools, before its first prompt."""


class Adapter:
    def __init__(self, argv: tuple[str, ...]) -> None:
        self.argv = argv

    def launch(self, setting: Setting) -> Launch:
        """Raises CallboardError to refuse."""
        return Launch(self.argv)

    def our_tool(self, call: Call) -> str | None:
        """Which of our tools it calls, if any. A command's title is the model's to choose."""
        named = _OURS.fullmatch(call.name or call.first_title * (call.kind == "other"))
        return named[1] if named else None

    def name_of(self, call: Call) -> str:
        """For the transcript, for approvals, and for `tool:NAME` rules."""
        return call.name or call.kind

    def effect_of(self, call: Call, cwd: Path) -> Effect | None:
        """What a call that asks for permission would do. With None, it runs."""
        if call.kind == "execute" and (command := take(call.input, "command", str)):
            return effects.running(command, take(call.input, "cwd", str), cwd)
        if call.kind in effects.WRITING:
            change = "\n".join(take(each, "newText", str) for each in call.diffs)
            return effects.writing(call, change, cwd)
        return None if effects.only_reads(call, cwd) else effects.calling(call, self.name_of(call))

    def granted(self, call: Call, folder: Path) -> None:
        """The agent is about to be told that `call` may run."""

    def result_of(self, call: Call) -> str:
        texts = (take(each.get("content"), "text", str) for each in call.content)
        output = call.output if isinstance(call.output, str | None) else json.dumps(call.output)
        return "\n".join(filter(None, texts)) or call.printed or output or call.status

    def file_of(self, call: Call) -> tuple[Literal["read", "wrote"], str] | None:
        if call.paths and call.kind in ("read", *effects.WRITING):
            return "read" if call.kind == "read" else "wrote", call.paths[0]
        return None

    def error_of(self, error: RpcError, quota: Json) -> ModelError:
        """`quota` is what the agent last said of its usage limits."""
        kinds: dict[int, type[ModelError]] = {
            _NO_LOGIN: KeyRefusedError,
            _USAGE_LIMIT: RateLimitedError,
        }
        return kinds.get(error.code, ModelError)(error.message)
