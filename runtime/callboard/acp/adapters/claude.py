"""Claude Code, through `claude-agent-acp`.

An `ask` rule outranks every `allow` rule and every mode, so each tool that can write or reach the
network has one, and our policy decides. A repository's settings can also run hooks and set
variables, so they are read only when the policy would run any command.
"""

from typing import Any

from callboard.acp.adapter import LONGEST_CALL_S, Adapter, Launch, Setting
from callboard.acp.calls import Call
from callboard.acp.wire import RpcError

_FOR_A_PERSON = ("authentication_failed", "billing_error")
_ASKED = (
    *("Bash", "PowerShell", "Monitor", "Workflow", "Edit", "Write", "NotebookEdit"),
    *("EnterWorktree", "ExitWorktree", "Agent(isolation:*)", "WebFetch", "WebSearch"),
    *("Artifact", "Projects", "RemoteTrigger", "PushNotification", "SendFeedback", "mcp__*"),
)
# These change its mode, or set timers in a process that we end when it is idle.
_WITHHELD = ("EnterPlanMode", "ExitPlanMode", "ScheduleWakeup", "CronCreate")
# It has these only if they are named. Without them it would search by commands, and keep no plan.
_ADDED = ("Grep", "Glob", "TaskCreate")


class Claude(Adapter):
    command = ("claude-agent-acp",)
    package = "@agentclientprotocol/claude-agent-acp"
    how_to_log_in = "Run `claude-agent-acp --cli auth login`, or set ANTHROPIC_API_KEY."

    def configure(self, setting: Setting) -> Launch:
        options: dict[str, Any] = {
            "allowDangerouslySkipPermissions": False,
            "allowedTools": _ADDED,
            "disallowedTools": _WITHHELD,
            "settings": {"permissions": {"ask": _ASKED}},
        }
        meta: dict[str, Any] = {"claudeCode": {"options": options}}
        if setting.effort:
            options["effort"] = setting.effort
        if not setting.is_free:
            options["settingSources"] = ["user"]
            options["settings"] |= {
                "sandbox": {"autoAllowBashIfSandboxed": False},
                "disableAllHooks": True,  # A hook could answer a question in our place.
                "disableSkillShellExecution": True,
            }
            if (setting.cwd / "CLAUDE.md").is_file():  # It is loaded only with the settings.
                meta["systemPrompt"] = {"append": "Read CLAUDE.md before you begin, and follow it."}
        env: dict[str, str | None] = {
            # A rule allows a command in the working directory, not wherever the last one went.
            "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "30000",
            # A call of ours may wait for a person, and must be neither left behind nor given up.
            "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
            "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
            "MCP_TOOL_TIMEOUT": str(LONGEST_CALL_S * 1000),
        }
        return Launch(self.argv, env, meta, mode="default")

    def result_of(self, call: Call) -> str:
        """Its content is the same, dressed as Markdown."""
        return call.output if isinstance(call.output, str) else super().result_of(call)

    def is_usage_limit(self, error: RpcError) -> bool:
        return super().is_usage_limit(error) or error.data.get("errorKind") == "rate_limit"

    def is_login_refused(self, error: RpcError) -> bool:
        return super().is_login_refused(error) or error.data.get("errorKind") in _FOR_A_PERSON
