"""One mock server for the three agents, and how a script calls their tools and ours."""

import json
import time
import traceback
from dataclasses import replace
from pathlib import Path

from callboard.models import ToolCall, Usage
from tests.agents.providers import KEY, Fail, Provider, Say
from tests.real_agents.repository import put

AGENTS = ("claude", "codex", "opencode")
WINDOW = 200_000
_BY_SHAPE = {"anthropic": "claude", "responses": "codex", "openai": "opencode"}


class Models(Provider):
    """`work` has the requests that went to the script. The others are for titles."""

    def __init__(self):
        super().__init__(self._reply)
        self.plays, self.work = None, []

    def answer(self, request):
        """An agent would take a broken connection for bad luck, and try again for minutes."""
        try:
            return super().answer(request)
        except Fail:
            raise
        except Exception:
            self.refused.append(f"{traceback.format_exc()}after: {str(request.body)[-2000:]}")
            raise Fail(400, "The script failed.") from None

    def _reply(self, request):
        if not request.body.get("tools"):
            return '{"title": "Work"}'
        self.work.append(request)
        return self.plays(request)

    def play(self, *lines):
        """Each is a line, or a function of the request that gives one. Then it says "Done."."""
        left = list(lines)

        def next_line(request):
            line = left.pop(0) if left else "Done."
            return line(request) if callable(line) else line

        self.plays = next_line

    def check_request(self, request):
        """Vendors' own clients send a little that their SDKs' types do not have."""
        if not request.body.get("tools"):
            return
        body = {name: value for name, value in request.body.items() if name != "client_metadata"}
        if request.shape == "anthropic":
            body["messages"] = [each for each in body["messages"] if each["role"] != "system"]
        super().check_request(replace(request, body=body))


def point_agents_at(provider, home, monkeypatch):
    variables = {
        "ANTHROPIC_BASE_URL": provider.url("anthropic"),
        "CLAUDE_CODE_OAUTH_TOKEN": KEY,  # Only a subscription has usage limits.
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_1M_CONTEXT": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    put(
        home / ".codex/config.toml",
        f'model = "mock"\nmodel_provider = "mock"\nmodel_context_window = {WINDOW}\n'
        "analytics.enabled = false\n"
        f'[model_providers.mock]\nname = "mock"\nbase_url = "{provider.url("responses")}"\n',
    )
    mock = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": provider.url(), "apiKey": KEY},
        "models": {"mock": {"limit": {"context": WINDOW, "output": 8000}}},
    }
    put(home / ".config/opencode/config.json", {"model": "mock/mock", "provider": {"mock": mock}})


def agent_of(request):
    return _BY_SHAPE[request.shape]


def last_prompt(request):
    """What has been said to the model since it last spoke."""
    said = []
    for item in request.items:
        said = [*said, item.text] if item.kind in ("user", "result") else []
    return "\n".join(said)


def _call(name, **arguments):
    return ToolCall("", name, json.dumps(arguments))


def ours(agent, tool, **arguments):
    return _call(
        f"{'callboard_' if agent == 'opencode' else 'mcp__callboard__'}{tool}", **arguments
    )


def shell(agent, command, *, sandboxed=True):
    if agent != "codex":
        return _call("Bash" if agent == "claude" else "bash", command=command, description="Run")
    more = {} if sandboxed else {"sandbox_permissions": "require_escalated", "justification": "Run"}
    return _call("exec_command", cmd=command, yield_time_ms=30_000, **more)


def write(agent, path, line):
    path = str(Path(path).absolute())
    if agent == "codex":
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
        return shell(agent, f"apply_patch <<'END'\n{patch}\nEND")
    if agent == "claude":
        return _call("Write", file_path=path, content=f"{line}\n")
    return _call("write", filePath=path, content=f"{line}\n")


def fetch(agent, url):
    if agent == "codex":
        return shell(agent, f"git ls-remote {url}")
    if agent == "claude":
        return _call("WebFetch", url=url, prompt="Read it")
    return _call("webfetch", url=url)


def delegate(agent, prompt):
    """To a subagent of its own."""
    if agent == "codex":
        return _call("multi_agent_v1__spawn_agent", message=prompt)
    if agent == "claude":
        return _call("Agent", description="Help", prompt=prompt, run_in_background=False)
    return _call("task", description="Help", prompt=prompt, subagent_type="general")


def plan(agent, step):
    if agent == "codex":
        return _call("update_plan", plan=[{"step": step, "status": "pending"}])
    if agent == "claude":
        return _call("TaskCreate", subject=step, description=step)
    return _call("todowrite", todos=[{"content": step, "status": "pending", "priority": "high"}])


def filling(line, share):
    """Text or a call, in a reply that counts so much of the window as used."""
    usage = Usage(int(WINDOW * share), 10)
    return Say(line, usage=usage) if isinstance(line, str) else Say(calls=[line], usage=usage)


def usage_limit(agent, seconds):
    """As the agent's vendor refuses a subscription that is used up."""
    until = int(time.time() + seconds)
    if agent == "claude":
        facts = {"status": "rejected", "reset": until, "representative-claim": "five_hour"}
        return Fail(429, headers={f"anthropic-ratelimit-unified-{k}": v for k, v in facts.items()})
    if agent == "codex":
        facts = {"used-percent": 100, "window-minutes": 300, "reset-at": until}
        headers = {f"x-codex-primary-{k}": v for k, v in facts.items()}
        return Fail(429, headers=headers, kind="usage_limit_reached")
    return Fail(429, "You exceeded your current quota.", "insufficient_quota", {"retry-after": 0})
