"""Claude Code's hooks. They run often, so they work on JSON values and import no runtime.

A clear is recorded as a handoff, and a compaction counts towards the handoff policy. Each wait or
message wakes the agent once, and a newer stop hook replaces the one that is asleep. The host's
window replaces the session's `window` setting. No hook makes a store.
"""

import shlex
import time
from collections.abc import Sequence
from typing import Any

import orjson

from callboard.mcp import parents
from callboard.mcp.hook_call import HookCall, is_headless

START, STOP, STATUS = "session-start", "stop", "status-line"
_START_TIMEOUT_S = 30
_SLEEP_TIMEOUT_S = 7 * 86400
_MOST_UNITS = 10_000
_CUT = "\n[The rest is left out: see todo_list, job_list and wait_list.]"
_MOST_RECONNECTIONS = 20
_HEAD_START_S = 0.25
_PROMPT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def claude_settings(
    command: list[str], status_line: str | None, flags: Sequence[str] = ()
) -> dict[str, Any]:
    """`flags` are the server's own --store, --project and --session, if it has any."""

    def run(event: str, *more: str) -> dict[str, Any]:
        return {"type": "command", "command": shlex.join([*command, "hook", event, *flags, *more])}

    start = {**run(START), "timeout": _START_TIMEOUT_S}
    stop = {**run(STOP), "timeout": _SLEEP_TIMEOUT_S, "asyncRewake": True}
    return {
        "hooks": {"SessionStart": [{"hooks": [start]}], "Stop": [{"hooks": [stop]}]},
        "statusLine": run(STATUS, *(["--wrap", status_line] if status_line else [])),
    }


def start(call: HookCall) -> str:
    """The card and the brief, in the form that the host adds to its model's context."""
    if not call.has_store:
        return ""
    if not call.has_owner:
        call.await_owner()
    if not (session := call.lineage(reserve=True)):
        return ""
    cause = call.input.get("source")
    cause = cause if cause in ("startup", "clear", "compact") else "resume"
    from callboard.kernel import secrets

    if not (text := call.ask("handoff.restore", session=session, cause=cause, hidden=secrets.of())):
        return ""
    output = {"hookEventName": "SessionStart", "additionalContext": _fitted(text)}
    return orjson.dumps({"hookSpecificOutput": output}).decode()


def _fitted(text: str) -> str:
    """The host counts UTF-16 units, and shows only a preview of more. Pins are first, and fit."""
    if len(units := text.encode("utf-16-le")) <= 2 * _MOST_UNITS:
        return text
    kept = units[: 2 * (_MOST_UNITS - len(_CUT))].decode("utf-16-le", errors="ignore")
    return kept.rpartition("\n")[0] + _CUT


def stop(call: HookCall) -> str:
    """Sleeps until there is something to wake the agent with. Empty if there will not be."""
    if not (call.has_owner and (session := call.lineage())):
        return ""
    if is_headless():  # It runs this hook in the foreground, and could not exit while we slept.
        return _announce(call, session)
    parents.exit_with(call.host_pid)
    for _ in range(_MOST_RECONNECTIONS):
        try:
            while call.ask("handoff.await_fresh_news", session=session, patience_s=None):
                # A tool call that is being held takes the news first, and then no push is needed.
                time.sleep(_HEAD_START_S)
                if call.lineage() != session:
                    return ""
                if news := _announce(call, session):
                    return news
            break
        except ConnectionError:
            call.await_owner()
    return ""


def _announce(call: HookCall, session: str) -> str:
    news = call.ask("handoff.announce", session=session)
    return f"Callboard: {news}. Its next tool reply has the news: call job_list." if news else ""


def status(call: HookCall) -> str:
    """Reports context use. Returns a few words for the person, if the policy has any."""
    context = call.input.get("context_window") or {}
    usage, window = context.get("current_usage"), context.get("context_window_size")
    if not (usage and window and call.has_owner and (session := call.lineage())):
        return ""
    tokens = sum(usage.get(name) or 0 for name in _PROMPT_TOKENS)
    advised = call.ask("handoff.measure", session=session, tokens=tokens, window=window)
    return "Callboard advises /clear" if advised else ""
