"""Codex, through `codex-acp`.

Its `workspace-write` mode runs any command unasked, and writes to /tmp. So below `full` it is kept
`read-only`: commands run in a sandbox with no writes and no network, and it asks to do more.
"""

import os
from pathlib import Path
from typing import Any

from callboard.acp import effects
from callboard.acp.adapter import LONGEST_CALL_S, SERVER, Adapter, Launch, Setting, with_json
from callboard.acp.adapters.codex_rules import check_rules
from callboard.acp.calls import Call
from callboard.acp.wire import Json, take
from callboard.agents.policy import Effect

_OUTSIDE_THE_SANDBOX = ("hooks", "apps", "browser_use", "computer_use", "image_generation")
_UNNAMED = {"execute": "exec_command", "edit": "apply_patch"}
"""It leaves the name out of a call that it asks about."""


class Codex(Adapter):
    command = ("codex-acp",)
    package = "@agentclientprotocol/codex-acp"
    how_to_log_in = "Run `codex-acp cli login`."
    # It tells of a command that it runs unasked only a moment after that has begun.
    after_a_pause = (
        f"{Adapter.after_a_pause} A command that was aborted may have begun, so check before you "
        "repeat it."
    )

    def configure(self, setting: Setting) -> Launch:
        program, *arguments = setting.server
        # The server of `session/new` can have no time limit of its own, and gives way to any of the
        # same name in the config, such as `callboard install` writes. So this one takes its place.
        server = {
            "command": program,
            "args": arguments,
            "enabled": True,
            "required": True,
            "startup_timeout_sec": 120,
            "tool_timeout_sec": LONGEST_CALL_S,
            "default_tools_approval_mode": "approve",  # Our policy judges each call as it comes.
        }
        config: dict[str, Any] = {
            "mcp_servers": {SERVER: server},
            "tools": {"update_plan": {"enabled": True}},
        }
        if setting.effort:
            config["model_reasoning_effort"] = setting.effort
        if not setting.is_free:
            check_rules(
                Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex"), setting.policy
            )
            # A trusted project's rules, hooks and servers run outside the sandbox.
            cwd = setting.cwd.resolve()
            distrust = {str(each): {"trust_level": "untrusted"} for each in (cwd, *cwd.parents)}
            config |= {"projects": distrust, "web_search": "disabled"}
            config["features"] = dict.fromkeys(_OUTSIDE_THE_SANDBOX, False)
        mode = "agent-full-access" if setting.is_free else "read-only"
        env = with_json("CODEX_CONFIG", config) | {
            "INITIAL_AGENT_MODE": mode,
            "DISABLE_MCP_CONFIG_FILTERING": None,
        }
        return Launch(self.argv, env, mode=mode)

    def our_tool(self, call: Call) -> str | None:
        return take(call.input, "tool", str) if _server_of(call) == SERVER else None

    def name_of(self, call: Call) -> str:
        if server := _server_of(call):
            return f"mcp__{server}__{call.input.get('tool')}"
        return call.name or _UNNAMED.get(call.kind, call.kind)

    def arguments_of(self, call: Call) -> Json:
        if _server_of(call):
            return take(call.input, "arguments", dict)
        return super().arguments_of(call)

    def effect_of(self, call: Call, cwd: Path) -> Effect:
        """It asks only to leave its sandbox, and out there what seems a read may do anything."""
        return super().effect_of(call, cwd) or effects.calling(call, self.name_of(call))

    def result_of(self, call: Call) -> str:
        blocks = take(take(call.output, "result", dict), "content", list)
        return "\n".join(take(each, "text", str) for each in blocks) or super().result_of(call)

    def announces_failure(self, update: Json) -> bool:
        """Of a provider's errors, only a usage limit and a refused login fail the prompt."""
        status = take(take(update.get("_meta"), "codex", dict), "threadStatus", dict)
        return status.get("type") == "systemError"


def _server_of(call: Call) -> str:
    return take(call.input, "server", str) if call.meta.get("is_mcp_tool_call") else ""
