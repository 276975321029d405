"""opencode, which speaks the protocol itself.

It has no sandbox, and the last rule that matches a call wins. So it runs as an agent of our own,
whose rules come after all of the user's. A repository's config can start servers and plugins, so it
is read only when the policy would run any command.
"""

import hashlib
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from callboard.acp.adapter import LONGEST_CALL_S, SERVER, Adapter, Launch, Setting, with_json
from callboard.acp.calls import Call
from callboard.acp.login import output_of
from callboard.acp.wire import Json, RpcError, take
from callboard.kernel.errors import CallboardError
from callboard.kernel.text import one_line

_OURS = f"{SERVER}_"
_AGENT = "callboard"
_ASKED = ("*_*", "edit", "bash", "webfetch", "websearch")  # The first is every MCP server's tools.
# A subagent's questions never reach the client, so the turn would hang. Ours are there instead.
_WITHHELD = ("task", "plan_enter", "plan_exit")
_LIMIT = re.compile(r"quota|(rate|usage).?limit|too many requests|limit reached", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SHELL = """\
#!/bin/sh
for grant in {grants}/*; do
    if [ -f "$grant" ] && [ "$(cat "$grant"; echo .)" = "$2." ]; then
        rm "$grant" && exec {shell} "$@"
    fi
done
echo "This line was not put to the user, so it was not run. Begin it with: true &&" >&2
exit 126
"""
"""It asks about a line only if that names a program: `> file` would run unasked."""


class Opencode(Adapter):
    command = ("opencode", "acp")
    package = "opencode-ai"
    how_to_log_in = "Run `opencode auth login`."
    folder_argument = "workdir"
    counts_in_turn = False

    def configure(self, setting: Setting) -> Launch:
        rules = dict.fromkeys(_WITHHELD, "deny")
        config: dict[str, Any] = {
            "experimental": {"mcp_timeout": LONGEST_CALL_S * 1000, "continue_loop_on_deny": True}
        }
        env: dict[str, str | None] = {}
        if not setting.is_free:
            # Our policy judges each call of our own tools as it comes.
            rules = dict.fromkeys(_ASKED, "ask") | {f"{_OURS}*": "allow"} | rules
            env["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
            # After an edit, formatters and language servers would run the repository's programs.
            config |= {"formatter": False, "lsp": False, "shell": _write_shell(setting.folder)}
        effort = {"variant": setting.effort} if setting.effort else {}
        config["agent"] = {_AGENT: {"mode": "primary", "permission": rules} | effort}
        env |= with_json("OPENCODE_CONFIG_CONTENT", config)
        return Launch(self.argv, env, options={"mode": _AGENT})

    def granted(self, call: Call, folder: Path) -> None:
        if command := take(call.input, "command", str):
            grant = folder / "grants" / hashlib.sha256(call.id.encode()).hexdigest()
            grant.parent.mkdir(exist_ok=True)
            grant.write_bytes(command.encode(errors="replace"))

    def our_tool(self, call: Call) -> str | None:
        return call.first_title.removeprefix(_OURS) if call.first_title.startswith(_OURS) else None

    def name_of(self, call: Call) -> str:
        return call.first_title

    def plan_of(self, call: Call) -> list[Json] | None:
        return take(call.input, "todos", list) if call.first_title == "todowrite" else None

    def is_usage_limit(self, error: RpcError) -> bool:
        """It passes on only the provider's words."""
        return error.data.get("errorName") == "APIError" and bool(_LIMIT.search(error.message))

    def login(self) -> str | None:
        listing = _COLOUR.sub("", output_of((self.argv[0], "auth", "list")))
        if "Credentials" not in listing:
            raise CallboardError(f"`auth list` said: {one_line(listing, 300)}")
        found = re.findall(r"^● +(.+)$", listing, re.MULTILINE)
        return "; ".join(found) or "none stored, so only a provider in its config, or a free model"


def _write_shell(folder: Path) -> str:
    """A shell that runs only the lines that have been granted, each once."""
    real = shutil.which("bash") or "/bin/sh"
    path = folder / Path(real).name  # The model is told which shell it has, by this name.
    grants = shlex.quote(str(folder / "grants"))
    path.write_text(_SHELL.format(grants=grants, shell=shlex.quote(real)))
    path.chmod(0o700)
    return str(path)
