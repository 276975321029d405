"""All that may differ from one outside agent to another. The base goes by the protocol alone."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import ClassVar, Literal

from attrs import Factory, frozen

from callboard.acp import effects
from callboard.acp.calls import Call
from callboard.acp.login import login_by_protocol
from callboard.acp.quota import seconds_to_reset
from callboard.acp.wire import Json, RpcError, take
from callboard.agents.driver import BROKEN_OFF
from callboard.agents.models.model import KeyRefusedError, ModelError, RateLimitedError
from callboard.agents.policy import Effect, Policy
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import some_of

SERVER = "callboard"
LONGEST_CALL_S = 24 * 86400
"""A call of ours may wait for a person. JavaScript's timers take no more than this."""
_OURS = re.compile(rf"mcp__{SERVER}__(\w+)")
_ASKING_MODES = ("default", "manual", "approve", "ask", "read-only")
_NO_LOGIN, _USAGE_LIMIT = -32000, -32003
_THE_NAMES = (
    "The agents' names are acp:claude, acp:codex, acp:opencode and acp:gemini. "
    "Anything else after 'acp:' is a command line."
)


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

    @property
    def is_free(self) -> bool:
        """Whether the policy would run any command, so that the agent need not be held back."""
        return self.policy.permissions == "full"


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


class Adapter:
    command: ClassVar[tuple[str, ...]] = ()
    package: ClassVar[str] = ""
    """On npm."""
    how_to_log_in: ClassVar[str] = "Log in with the agent's own command."
    folder_argument: ClassVar[str] = "cwd"
    """The one with which its shell tool is told where to run."""
    after_a_pause: ClassVar[str] = BROKEN_OFF
    """What it is told when we have ended its turn, with no tool known to be running."""
    counts_in_turn: ClassVar[bool] = True
    """Whether it reports its context before a turn has ended."""

    def __init__(self, argv: tuple[str, ...]) -> None:
        self.argv = argv

    def launch(self, setting: Setting) -> Launch:
        """Raises CallboardError to refuse."""
        self.check_installed()
        return self.configure(setting)

    def configure(self, setting: Setting) -> Launch:
        """Hold it to the policy."""
        return Launch(self.argv)

    def mode_among(self, modes: Json, setting: Setting) -> str | None:
        """The mode to set, if `launch` named none. An agent that has no modes is trusted to ask.

        Raises InvalidInputError if it has modes, and none is known to ask.
        """
        offered = [take(each, "id", str) for each in take(modes, "availableModes", list)]
        if setting.is_free or not offered:
            return None
        if asking := [each for each in _ASKING_MODES if each in offered]:
            return asking[0]
        raise InvalidInputError(
            f"{self.argv[0]} cannot be held to the permissions {setting.policy.permissions!r}, "
            f"since none of its modes is known to ask before it acts: {some_of(offered, 10)}. "
            "It runs only with 'full', as by --yes."
        )

    def check_installed(self) -> None:
        """A path is left to the start, since it may be relative to the session's folder."""
        if "/" not in self.argv[0] and not self.is_installed:
            advice = self.how_to_install if self.command[:1] == self.argv[:1] else _THE_NAMES
            raise InvalidInputError(f"{self.argv[0]} is not on PATH. {advice}")

    @property
    def is_installed(self) -> bool:
        return shutil.which(self.argv[0]) is not None

    @property
    def how_to_install(self) -> str:
        return f"Run `npm install --global {self.package}`, with Node 22 or later."

    def login(self) -> str | None:
        """Start the agent, to ask which login it would use. None if it lacks one."""
        return login_by_protocol(self.argv)

    def our_tool(self, call: Call) -> str | None:
        """Which of our tools it calls, if any. A command's title is the model's to choose."""
        named = _OURS.fullmatch(call.name or call.first_title * (call.kind == "other"))
        return named[1] if named else None

    def name_of(self, call: Call) -> str:
        """For the transcript, for approvals, and for `tool:NAME` rules."""
        return call.name or call.kind

    def arguments_of(self, call: Call) -> Json:
        """For the transcript."""
        return call.input or {"title": call.title}

    def plan_of(self, call: Call) -> list[Json] | None:
        """The entries of a `plan` update, from an agent that tells of its plan only by a call."""
        return None

    def effect_of(self, call: Call, cwd: Path) -> Effect | None:
        """What a call that asks for permission would do. With None, it runs."""
        if call.kind == "execute" and (command := take(call.input, "command", str)):
            return effects.running(command, take(call.input, self.folder_argument, str), cwd)
        if call.kind in effects.WRITING:
            return effects.writing(call, cwd)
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

    def announces_failure(self, update: Json) -> bool:
        """Whether its next words are an error, though the turn will end as if it had answered."""
        return False

    def error_of(self, error: RpcError, quota: Json) -> ModelError:
        """`quota` is what the agent last said of its usage limits."""
        said = error.message.removeprefix("Internal error: ")
        if self.is_usage_limit(error):
            return RateLimitedError(said, seconds_to_reset(error.data, quota))
        if self.is_login_refused(error):
            return KeyRefusedError(f"{said.rstrip('.')}. {self.how_to_log_in}")
        return ModelError(said)

    def is_usage_limit(self, error: RpcError) -> bool:
        return error.code == _USAGE_LIMIT

    def is_login_refused(self, error: RpcError) -> bool:
        return error.code == _NO_LOGIN


def with_json(variable: str, ours: Json) -> dict[str, str | None]:
    """Our settings on top of any that the user has put in that variable."""
    try:
        theirs = json.loads(os.environ.get(variable) or "{}")
    except ValueError as error:
        raise InvalidInputError(f"${variable} is not JSON: {error}.") from None
    return {variable: json.dumps(_merged(theirs, ours))}


def _merged(under: object, over: object) -> object:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {name: _merged(under.get(name), value) for name, value in over.items()}
